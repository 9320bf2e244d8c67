#include "proxy/net/topology_source.h"

#include "proxy/protocol/redis/topology/watch.h"

namespace sluice::net {
namespace {

class TopologySource final : public MemberSource {
 public:
  TopologySource(routing::Loop& control, routing::Host& worker, const config::Pool& pool, Report report)
      : worker_(worker), report_(std::make_shared<Report>(std::move(report))) {
    const auto pass_on = [&control, listener = std::weak_ptr(report_)](routing::Membership membership) {
      control.post([listener, learnt = std::move(membership)] {
        if (const auto alive = listener.lock()) (*alive)(learnt);
      });
    };
    worker.loop.post(
        [&worker, watch = watch_, pool, pass_on] { *watch = redis::Watch::start(worker, pool, pass_on); });
  }

  ~TopologySource() override {
    worker_.loop.post([watch = watch_] {
      if (const auto alive = watch->lock()) alive->stop();
    });
  }

  void configure(const config::Pool& pool) override {
    worker_.loop.post([watch = watch_, pool] {
      if (const auto alive = watch->lock()) alive->configure(pool);
    });
  }

 private:
  routing::Host& worker_;
  std::shared_ptr<Report> report_;
  // Only the worker's thread looks inside.
  std::shared_ptr<std::weak_ptr<redis::Watch>> watch_ = std::make_shared<std::weak_ptr<redis::Watch>>();
};

}  // namespace

std::unique_ptr<MemberSource> make_topology_source(routing::Loop& control, routing::Host& worker,
                                                   const config::Pool& pool, MemberSource::Report report) {
  return std::make_unique<TopologySource>(control, worker, pool, std::move(report));
}

}  // namespace sluice::net
