#include "proxy/net/open_writes.h"

#include <algorithm>
#include <array>
#include <system_error>

#include "routing/core/log.h"

namespace sluice::net {
namespace {

constexpr std::uint32_t write_events = IN_MODIFY | IN_CLOSE_WRITE;
// The name no longer leads to the file that was being written.
constexpr std::uint32_t replacement_events = IN_MOVED_FROM | IN_MOVED_TO | IN_DELETE;

}  // namespace

OpenWrites::OpenWrites() : inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {
  if (inotify_) return;
  log::warn(
      "cannot tell when a file is still being written ({}); replace the table by renaming, or raise "
      "fs.inotify.max_user_instances",
      std::generic_category().message(errno));
}

void OpenWrites::follow(const std::string& path) {
  take_events();
  std::error_code unreadable;
  const auto target =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, unreadable), unreadable);
  Followed& followed = followed_[path];
  const Followed before = followed;
  if (std::exchange(followed.target, target) != target) followed.activity.open = false;
  followed.file_watch = ::inotify_add_watch(inotify_.get(), target.c_str(), write_events | IN_MASK_ADD);
  followed.directory_watch = ::inotify_add_watch(inotify_.get(), target.parent_path().c_str(),
                                                 write_events | replacement_events | IN_EXCL_UNLINK);
  drop_if_unused(before.file_watch);
  drop_if_unused(before.directory_watch);
}

void OpenWrites::forget(const std::string& path) {
  const auto gone = followed_.extract(path);
  drop_if_unused(gone.mapped().file_watch);
  drop_if_unused(gone.mapped().directory_watch);
}

OpenWrites::Activity OpenWrites::activity(const std::string& path) {
  take_events();
  return followed_.at(path).activity;
}

void OpenWrites::take_events() {
  alignas(inotify_event) std::array<char, 4096> events;
  for (ssize_t size = 0; (size = ::read(inotify_.get(), events.data(), events.size())) > 0;) {
    for (const char* at = events.data(); at < events.data() + size;) {
      const auto& event = *reinterpret_cast<const inotify_event*>(at);
      note(event);
      at += sizeof event + event.len;
    }
  }
}

void OpenWrites::note(const inotify_event& event) {
  for (auto& [path, followed] : followed_) {
    const bool concerns_it =
        event.len == 0 ? event.wd == followed.file_watch
                       : event.wd == followed.directory_watch && followed.target.filename() == event.name;
    // When events were lost, the close may have been among them.
    if (!concerns_it && (event.mask & IN_Q_OVERFLOW) == 0) continue;
    followed.activity.open = (event.mask & IN_MODIFY) != 0;
    if (followed.activity.open) ++followed.activity.writes;
    if ((event.mask & replacement_events) != 0) drop_if_unused(std::exchange(followed.file_watch, -1));
  }
}

// Names that lead to one file or directory share its watch.
void OpenWrites::drop_if_unused(int watch) {
  const bool used = std::ranges::any_of(followed_, [watch](const auto& entry) {
    return entry.second.file_watch == watch || entry.second.directory_watch == watch;
  });
  if (watch >= 0 && !used) ::inotify_rm_watch(inotify_.get(), watch);
}

}  // namespace sluice::net
