#include "proxy/net/file_watch.h"

#include <sys/stat.h>

#include <algorithm>

namespace sluice::net {

FileWatch::Stamp FileWatch::stamp_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return {};
  return {status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
}

void FileWatch::mark_seen() {
  for (auto& [path, stamp] : seen_) stamp = stamp_of(path);
  latest_ = seen_;
}

void FileWatch::watch(const std::vector<std::string>& paths) {
  Stamps next;
  for (const auto& path : paths) next[path] = seen_.contains(path) ? seen_[path] : stamp_of(path);
  seen_ = std::move(next);
}

bool FileWatch::changed() {
  Stamps now = seen_;
  for (auto& [path, stamp] : now) stamp = stamp_of(path);
  const bool whole = std::ranges::all_of(now, [this](const auto& entry) {
    const auto& [path, stamp] = entry;
    const Stamp& before = latest_[path];
    // One that is replaced again and again is never still, but each version arrives whole.
    return stamp == before || (before != seen_[path] && before.file != 0 && stamp.file != before.file);
  });
  latest_ = std::move(now);
  return whole && latest_ != seen_;
}

}  // namespace sluice::net
