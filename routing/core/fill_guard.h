// Keeps the proxy's own fills from undoing writes. Shared by the workers.
//
// A fill reads a value somewhere and stores it later, so a write or a delete in between would be lost.
// A fill therefore starts once the writes before it are done. A write that comes later cancels it, or, when
// it is too late for that, waits for it. Requests that want the same fill share one.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "routing/core/key_table.h"
#include "routing/core/latch.h"
#include "routing/core/request.h"
#include "routing/core/task.h"

namespace sluice::routing {

class FillGuard {
  struct Flight;
  using Flights = std::vector<std::shared_ptr<Flight>>;

 public:
  enum class OnWrite : std::uint8_t { cancel, wait };
  // What a fill found, in its policy's own terms, and in a form that may pass between workers.
  struct Result {
    Outcome outcome = Outcome::error;
    std::string text;
    bool loaded = false;
  };

  // Lives for as long as its write is under way.
  class Write {
   public:
    Write(FillGuard& guard, std::uint64_t key);
    // Of every key.
    explicit Write(FillGuard& guard);
    Write(const Write&) = delete;
    Write& operator=(const Write&) = delete;
    ~Write();

    [[nodiscard]] bool must_wait() const { return !ahead_.empty(); }
    // Ends when the write may be sent. False when the proxy is stopping.
    Task<bool> wait(Loop& loop) const;

   private:
    void overtake(Flights& flights, bool flushing);

    FillGuard& guard_;
    std::optional<std::uint64_t> key_;
    std::uint64_t number_ = 0;
    Flights ahead_;
  };

  // Joins the key's fill of this `name`, or else leads a new one, which ends when this object does.
  class Fill {
   public:
    Fill(FillGuard& guard, std::uint64_t key, std::string name, OnWrite on_write);
    Fill(const Fill&) = delete;
    Fill& operator=(const Fill&) = delete;
    ~Fill();

    [[nodiscard]] bool leads() const { return leads_; }
    // A leader waits for the earlier writes, a follower for the leader's result.
    Latch::Wait wait(Loop& loop) const { return (leads_ ? flight_->clear : flight_->done).wait(loop); }
    // Whether the value may be stored. From then on writes wait.
    bool commit();
    [[nodiscard]] Result& result() const { return flight_->result; }

   private:
    FillGuard& guard_;
    std::uint64_t key_;
    std::shared_ptr<Flight> flight_;
    bool leads_ = false;
  };

 private:
  struct Flight {
    std::string name;
    std::uint64_t writes_before = 0;  // numbers up to this one came earlier
    std::size_t writes_left = 0;      // of those
    bool holds_writes = false;
    bool cancelled = false;
    Latch clear;
    Latch done;
    Result result;
  };
  struct Activity {
    std::uint64_t last_write = 0;
    std::size_t writes = 0;
    Flights flights;

    [[nodiscard]] bool idle() const { return writes == 0 && flights.empty(); }
  };

  KeyTable<Activity> keys_;
  std::atomic<std::size_t> flushes_{0};
};

}  // namespace sluice::routing
