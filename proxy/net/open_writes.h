// Knows which files a process has written to and not yet closed, from inotify. It hears only of writes on
// this machine that come after `follow`.
#pragma once

#include <sys/inotify.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "routing/core/descriptor.h"

namespace sluice::net {

class OpenWrites {
 public:
  struct Activity {
    std::uint64_t writes = 0;  // only grows
    bool open = false;
  };

  OpenWrites();

  // Call it again whenever the name may lead to another file.
  void follow(const std::string& path);
  void forget(const std::string& path);
  // Of a path that is followed, up to this moment.
  Activity activity(const std::string& path);

 private:
  // The directory tells of a file that is new, and the file itself of one that is mounted alone.
  struct Followed {
    std::filesystem::path target;
    int file_watch = -1;
    int directory_watch = -1;
    Activity activity;
  };

  void take_events();
  void note(const inotify_event& event);
  void drop_if_unused(int watch);

  Descriptor inotify_;
  std::map<std::string, Followed> followed_;
};

}  // namespace sluice::net
