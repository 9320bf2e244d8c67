// Asks a Cluster's nodes in turn for the slots, and believes none that has missed a promotion.
#include <algorithm>

#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/topology/cluster_view.h"
#include "proxy/protocol/redis/topology/watch.h"
#include "routing/core/log.h"

namespace sluice::redis {
namespace {

constexpr Duration between_cluster_answers = 400ms;
// An epoch that no node has repeated for this long belonged to a node, or a Cluster, that is gone.
constexpr Duration life_of_an_epoch = 5s;

class ClusterWatch final : public Watch {
 public:
  ClusterWatch(routing::Host& host, const config::Pool& its_pool, Report its_report)
      : Watch(host, its_pool, std::move(its_report)), turn_(host.loop.random()) {
    choose_informants({});
  }

 private:
  // Until a believable answer comes, each tick asks one more node.
  void tick(bool doubted) override {
    if (!doubted && now() < believed_at_ + between_cluster_answers) return;
    for (std::size_t left = informants_.size(); left != 0; --left) {
      const auto informant = informants_[++turn_ % informants_.size()];
      if (informant->free_at > now()) continue;
      consult(informant);
      return;
    }
  }

  Job consult(std::shared_ptr<Informant> informant) {
    const auto self = shared_from_this();
    routing::Request request{
        .bytes = Bytes::join({encode_command({"CLUSTER", "SLOTS"}), encode_command({"CLUSTER", "NODES"})}),
        .replies = 2};
    const bool answered = co_await ask(*informant, request, pool().auth);
    if (answered && !weigh(*informant, request.reply.bytes)) informant->free_at = now() + 1s;
  }

  // False when the node has nothing of use to say.
  bool weigh(Informant& informant, std::string_view replies) {
    Reader reader(replies);
    const std::string_view slots = reader.value();
    if (slots.starts_with('-') || reader.type() == '-') {
      const std::string_view error = slots.starts_with('-') ? Reader(slots).text() : reader.text();
      complain(informant, "does not answer CLUSTER SLOTS and CLUSTER NODES: " + log::printable(error));
      return false;
    }
    ClusterView view = read_cluster_view(slots, reader.text(), informant.address.host);
    if (view.membership.slots.empty()) {
      complain(informant, "knows of no slots, so it is not part of a working Cluster");
      return false;
    }
    if (view.epoch < epoch_ && now() < believed_at_ + life_of_an_epoch) return true;
    epoch_ = view.epoch;
    believed_at_ = now();
    choose_informants(view.membership);
    report(std::move(view.membership));
    return true;
  }

  // The seeds stay, for a Cluster whose every node comes back at a new address.
  void choose_informants(const routing::Membership& membership) {
    std::map<std::string, std::shared_ptr<Informant>> known;
    for (const auto& informant : informants_) known[informant->address.text()] = informant;
    std::map<std::string, config::Address> wanted;
    for (const auto& seed : pool().cluster) wanted[seed.text()] = seed;
    for (const auto& member : membership.members) wanted[member.address.text()] = member.address;
    for (const auto& replica : membership.replicas) wanted[replica.address.text()] = replica.address;
    informants_.clear();
    for (const auto& [text, address] : wanted) {
      informants_.push_back(known.contains(text) ? known[text] : std::make_shared<Informant>(address));
    }
  }

  std::vector<std::shared_ptr<Informant>> informants_;
  std::size_t turn_;
  std::int64_t epoch_ = 0;
  TimePoint believed_at_ = TimePoint::min();
};

}  // namespace

std::shared_ptr<Watch> make_cluster_watch(routing::Host& host, const config::Pool& pool,
                                          Watch::Report report) {
  return std::make_shared<ClusterWatch>(host, pool, std::move(report));
}

}  // namespace sluice::redis
