#include "proxy/protocol/redis/topology/cluster_view.h"

#include <algorithm>
#include <map>

#include "proxy/protocol/redis/resp.h"
#include "proxy/protocol/redis/topology/bounce.h"
#include "proxy/protocol/redis/topology/watch.h"

namespace sluice::redis {
namespace {

struct ListedPrimary {
  config::Address address;
  std::vector<routing::SlotRange> slots;
  std::map<std::string, config::Address> replicas;
};

// Keyed by address, so that every node's answer gives the same order.
class ClusterListing {
 public:
  explicit ClusterListing(const std::string& own_host) : own_host_(own_host) {}

  // First slot, last slot, the primary, then its replicas.
  void add_range(Reader range) {
    const std::size_t values = range.enter();
    const std::int64_t first = range.integer();
    const std::int64_t last = range.integer();
    const auto owner = endpoint(Reader(range.value()));
    if (!owner || first < 0 || first > last || last >= routing::slot_count) return;
    ListedPrimary& primary = add_primary(*owner);
    primary.slots.push_back({static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(last), 0});
    for (std::size_t index = 3; index < values && !range.done(); ++index) {
      if (const auto replica = endpoint(Reader(range.value()))) primary.replicas[replica->text()] = *replica;
    }
  }

  // Each line is "ID IP:PORT@BUS[,NAME] FLAGS PRIMARY PING PONG EPOCH LINK SLOT...". Returns the highest
  // epoch.
  std::int64_t add_primaries_without_slots(std::string_view nodes) {
    constexpr std::size_t fixed_fields = 8;
    std::int64_t epoch = 0;
    bool goes_by_names = false;
    std::vector<std::pair<config::Address, std::string>> newcomers;
    for (const std::string_view line : pieces_of(nodes, '\n')) {
      const auto fields = pieces_of(line, ' ');
      if (fields.size() < fixed_fields || !has_any_flag(fields[2], {"master"})) continue;
      epoch = std::max(epoch, to_integer(fields[6]).value_or(0));
      const auto address = node_address(fields[1].substr(0, fields[1].find('@')));
      if (!address) continue;
      const auto labels = pieces_of(fields[1], ',');
      const std::string name(labels.size() > 1 ? labels[1] : "");
      goes_by_names = goes_by_names || primaries_.contains(config::Address{name, address->port, {}}.text());
      // A slot in brackets is one that is being imported.
      const bool has_slots = fields.size() > fixed_fields && !fields[fixed_fields].starts_with('[');
      if (!has_slots && !has_any_flag(fields[2], {"fail", "fail?", "handshake", "noaddr"})) {
        newcomers.emplace_back(*address, name);
      }
    }
    for (auto& [address, name] : newcomers) {
      if (goes_by_names && !name.empty()) address.host = name;
      if (!address.host.empty()) add_primary(address);
    }
    return epoch;
  }

  [[nodiscard]] routing::Membership membership() const {
    routing::Membership result;
    for (const auto& [text, primary] : primaries_) {
      const auto member = static_cast<std::uint32_t>(result.members.size());
      result.members.push_back({.address = primary.address});
      for (const auto& range : primary.slots) result.slots.push_back({range.first, range.last, member});
      for (const auto& replica : primary.replicas) result.replicas.push_back({replica.second, member});
    }
    std::ranges::sort(result.slots, {}, &routing::SlotRange::first);
    return result;
  }

 private:
  ListedPrimary& add_primary(const config::Address& address) {
    return primaries_.try_emplace(address.text(), ListedPrimary{address, {}, {}}).first->second;
  }

  // No host means the one that was asked.
  [[nodiscard]] std::optional<config::Address> endpoint(Reader node) const {
    node.enter();
    const std::string_view host = node.text();
    return node_address(host.empty() ? own_host_ : host, node.text());
  }

  std::string_view own_host_;
  std::map<std::string, ListedPrimary> primaries_;
};

}  // namespace

ClusterView read_cluster_view(std::string_view slots, std::string_view nodes, const std::string& own_host) {
  ClusterListing listing(own_host);
  Reader ranges(slots);
  for (std::size_t left = ranges.enter(); left != 0 && !ranges.done(); --left) {
    listing.add_range(Reader(ranges.value()));
  }
  const std::int64_t epoch = listing.add_primaries_without_slots(nodes);
  return {listing.membership(), epoch};
}

}  // namespace sluice::redis
