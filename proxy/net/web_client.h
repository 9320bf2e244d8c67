// One worker's HTTP client, for origins. It keeps its connections alive between requests.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>

#include "proxy/pipeline/worker.h"
#include "routing/core/web.h"

namespace sluice::net {

class WebConnection;

class WebClient final : public routing::Web {
 public:
  explicit WebClient(pipeline::Worker& worker);
  ~WebClient();

  Task<routing::Fetched> fetch(const config::Origin& origin, std::string_view key) override;

 private:
  std::unique_ptr<WebConnection> take_idle(const std::string& site);

  pipeline::Worker& worker_;
  std::map<std::string, std::list<std::unique_ptr<WebConnection>>> idle_;  // the last used at the back
};

}  // namespace sluice::net
