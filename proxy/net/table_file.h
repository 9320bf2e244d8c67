// The route table on disk, with the password and certificate files that it names. It looks at what the names
// lead to, so it sees a write in place, an editor's rename and a ConfigMap's swapped link alike.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "config/table.h"
#include "proxy/net/open_writes.h"

namespace sluice::net {

using TablePointer = std::shared_ptr<const config::Table>;

class TableFile {
 public:
  explicit TableFile(std::string path) : path_(std::move(path)) {}

  [[nodiscard]] const std::string& path() const { return path_; }

  // Both throw config::Error. Even then, the files that they tried to read are the ones watched from now on.
  TablePointer load();
  // Null unless a file has changed since the last load, and all of them are whole: closed by their writers,
  // and still since the call before.
  TablePointer load_if_changed();

 private:
  struct Stamp {
    std::uint64_t inode = 0;
    std::int64_t size = 0;
    std::int64_t seconds = 0;
    std::int64_t nanoseconds = 0;
    std::uint64_t writes = 0;  // the times alone can miss a write in the same tick of the kernel's clock
    bool operator==(const Stamp&) const = default;
  };
  struct Watched {
    Stamp loaded;
    Stamp latest;
    bool needed = false;  // by the last load
    bool wait_logged = false;
  };

  Stamp stamp_of(const std::string& path);
  void mark(const std::string& path);
  bool changed_and_whole();
  bool written_during_load();

  const std::string path_;
  OpenWrites writes_;
  std::map<std::string, Watched> watched_;
};

}  // namespace sluice::net
