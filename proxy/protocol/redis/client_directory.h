// What CLIENT LIST shows: the clients of one listener, whichever worker serves them.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "routing/core/loop.h"
#include "routing/core/request.h"

namespace sluice::redis {

class ClientDirectory;

// Only its own worker changes an entry, and only through `update`.
class DirectoryEntry {
 public:
  struct Details {
    std::uint64_t id = 0;
    TimePoint connected_at;
    routing::Lane lane;
    std::string peer;
    std::string name;
    std::string library;
    std::string library_version;
  };

  DirectoryEntry(std::shared_ptr<ClientDirectory> directory, Details details);
  DirectoryEntry(const DirectoryEntry&) = delete;
  DirectoryEntry& operator=(const DirectoryEntry&) = delete;
  ~DirectoryEntry();

  [[nodiscard]] const Details& details() const { return details_; }
  void update(const std::function<void(Details&)>& change);
  // One line for each client that `wanted` picks.
  [[nodiscard]] std::string list(TimePoint now, const std::function<bool(std::uint64_t id)>& wanted) const;
  [[nodiscard]] std::string line(TimePoint now) const;

  routing::ListHook hook;

 private:
  std::shared_ptr<ClientDirectory> directory_;
  Details details_;
};

class ClientDirectory {
  friend class DirectoryEntry;
  std::mutex mutex_;
  routing::List<DirectoryEntry, &DirectoryEntry::hook> entries_;
};

}  // namespace sluice::redis
