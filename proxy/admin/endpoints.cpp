#include "proxy/admin/endpoints.h"

namespace sluice::admin {

Answer plain_answer(unsigned status, std::string text) {
  Answer answer{status, "text/plain; charset=utf-8", {}};
  answer.body.add(std::move(text));
  return answer;
}

Answer answer_for(std::string_view target, const Process& process, routing::Snapshot snapshot) {
  const auto path = target.substr(0, target.find('?'));
  if (path == "/healthz") return plain_answer(200, "ok\n");
  if (!snapshot.plan) return plain_answer(503, "starting\n");
  if (path == "/readyz")
    return snapshot.ready ? plain_answer(200, "ready\n") : plain_answer(503, "not ready\n");
  if (path == "/metrics") {
    return {200, "text/plain; version=0.0.4; charset=utf-8", metrics_report(process, std::move(snapshot))};
  }
  if (path == "/status") return {200, "application/json", status_report(process, std::move(snapshot))};
  if (path != "/") return plain_answer(404, "not found; try /, /metrics, /status, /healthz or /readyz\n");
  auto page = plain_answer(200, std::string(status_page));
  page.content_type = "text/html; charset=utf-8";
  return page;
}

}  // namespace sluice::admin
