#include "tests/simulation/rig/scripted_client.h"

#include <stdexcept>

#include "routing/core/log.h"

namespace sluice::simulation {

ScriptedClient::ScriptedClient(Scheduler& scheduler, Socket& socket, const Spelling& spelling)
    : scheduler_(scheduler), socket_(socket), spelling_(spelling) {
  socket.on_change = [this] { transfer(); };
}

Exchange& ScriptedClient::send(Command command) {
  if (output_.empty() || closed()) scheduler_.after(0s, [this] { transfer(); });
  output_ += spelling_.spell(command);
  return exchanges_.emplace_back(Exchange{.command = std::move(command), .sent_at = scheduler_.now()});
}

std::string ScriptedClient::await(const Exchange& exchange) {
  const TimePoint limit = scheduler_.now() + 1min;
  while (exchange.status == Exchange::Status::waiting && scheduler_.step(limit)) {
  }
  return exchange.text();
}

void ScriptedClient::set_reading(bool reading) {
  reading_ = reading;
  scheduler_.after(0s, [this] { transfer(); });
}

void ScriptedClient::transfer() {
  if (socket_.writable()) output_.erase(0, socket_.write(output_));
  if (!reading_) return;
  input_ += socket_.input();
  socket_.consume(socket_.input().size());
  while (!input_.empty() && !closed()) {
    if (unanswered() == 0) throw std::runtime_error("a reply to no request: " + log::printable(input_));
    Exchange& oldest = exchanges_[answered_];
    const std::size_t size = spelling_.read(input_, oldest);
    if (size == 0) break;
    oldest.bytes = input_.substr(0, size);
    input_.erase(0, size);
    finish_oldest();
  }
  if (socket_.ended() || socket_.broken() || closed()) close();
}

void ScriptedClient::close() {
  socket_.close();
  while (unanswered() != 0) {
    exchanges_[answered_].status = Exchange::Status::lost;
    finish_oldest();
  }
}

void ScriptedClient::finish_oldest() {
  Exchange& oldest = exchanges_[answered_++];
  oldest.answered_at = scheduler_.now();
  if (oldest.on_answer) oldest.on_answer();
}

}  // namespace sluice::simulation
