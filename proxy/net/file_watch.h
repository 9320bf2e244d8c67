// Notices when files change. It looks at what the names lead to, so it sees a write in place, an editor's
// rename and a ConfigMap's swapped link alike.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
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
  using Stamp = std::tuple<std::uint64_t, std::int64_t, std::int64_t, std::int64_t>;
  using Stamps = std::map<std::string, Stamp>;

  static Stamp stamp_of(const std::string& path);

  Stamps seen_;
  Stamps latest_;
};

}  // namespace sluice::net
