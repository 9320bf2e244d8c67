// A server connection that was given up with writes in flight. It is closed for writing and read to its
// end: once the server has closed it too, none of those writes can land any more.
#pragma once

#include <memory>

#include "proxy/pipeline/stream.h"
#include "routing/core/journal.h"
#include "routing/core/loop.h"

namespace sluice::pipeline {

class Draining final : StreamEvents, routing::Timer {
 public:
  // A server that has not closed within `patience` is taken to have lost the connection.
  Draining(routing::Loop& loop, std::unique_ptr<Stream> stream, std::shared_ptr<routing::Journal> journal,
           Duration patience);
  Draining(const Draining&) = delete;
  Draining& operator=(const Draining&) = delete;
  ~Draining() { finish(); }

  [[nodiscard]] bool finished() const { return !stream_; }

 private:
  void on_readable() override;
  void on_writable() override {}
  void on_timer() override { finish(); }
  void finish();

  std::unique_ptr<Stream> stream_;
  std::shared_ptr<routing::Journal> journal_;
};

}  // namespace sluice::pipeline
