#include "proxy/pipeline/draining.h"

#include <array>

namespace sluice::pipeline {

Draining::Draining(routing::Loop& loop, std::unique_ptr<Stream> stream,
                   std::shared_ptr<routing::Journal> journal, Duration patience)
    : stream_(std::move(stream)), journal_(std::move(journal)) {
  ++journal_->draining;
  stream_->deliver_to(*this);
  stream_->finish_writing();
  stream_->await_readable();
  loop.set_timer(*this, loop.now() + patience);
}

void Draining::on_readable() {
  std::array<char, 16 * config::kibibyte> late_replies{};
  const Transfer::Status status = stream_->read(late_replies).status;
  if (status == Transfer::Status::ended || status == Transfer::Status::failed) return finish();
  stream_->await_readable();
}

void Draining::finish() {
  if (finished()) return;
  cancel_timer();
  stream_.reset();
  --journal_->draining;
}

}  // namespace sluice::pipeline
