// Notices when files change. It looks at what the names lead to, so it sees a write in place, an editor's
// rename and a ConfigMap's swapped link alike.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace sluice::net {

class FileWatch {
 public:
  // Takes the files as they are now. Call it before reading them, so that no later change is missed.
  void mark_seen();
  // A file that is watched already keeps its mark.
  void watch(const std::vector<std::string>& paths);
  // True once the files differ from the mark and have been still since the call before, so that one
  // which is being written is left until it is whole.
  bool changed();

 private:
  struct Stamp {
    std::uint64_t file = 0;
    std::int64_t size = 0;
    std::int64_t seconds = 0;
    std::int64_t nanoseconds = 0;
    bool operator==(const Stamp&) const = default;
  };
  using Stamps = std::map<std::string, Stamp>;

  static Stamp stamp_of(const std::string& path);

  Stamps seen_;
  Stamps latest_;
};

}  // namespace sluice::net
