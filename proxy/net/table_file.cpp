#include "proxy/net/table_file.h"

#include <sys/stat.h>

#include <algorithm>

#include "config/load.h"
#include "config/text.h"
#include "routing/core/log.h"

namespace sluice::net {

TablePointer TableFile::load() {
  for (auto& [path, file] : watched_) file.needed = false;
  return std::make_shared<const config::Table>(
      config::load_file(path_, [this](const std::string& path) { mark(path); }));
}

// What was read while a writer was at work is dropped, and read again when that has finished.
TablePointer TableFile::load_if_changed() {
  if (!changed_and_whole()) return nullptr;
  try {
    TablePointer table = load();
    if (!written_during_load()) return table;
  } catch (const config::Error&) {
    if (!written_during_load()) throw;
  }
  watched_.at(path_).loaded = {};
  return nullptr;
}

TableFile::Stamp TableFile::stamp_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) status = {};
  return {status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec,
          writes_.activity(path).writes};
}

// Comes before the file is read, so that no later change is missed.
void TableFile::mark(const std::string& path) {
  Watched& file = watched_[path];
  if (file.needed) return;
  writes_.follow(path);
  const Stamp now = stamp_of(path);
  file = {.loaded = now, .latest = now, .needed = true};
}

bool TableFile::changed_and_whole() {
  std::erase_if(watched_, [this](const auto& entry) {
    if (!entry.second.needed) writes_.forget(entry.first);
    return !entry.second.needed;
  });
  bool changed = false;
  bool whole = true;
  for (auto& [path, file] : watched_) {
    const Stamp before = std::exchange(file.latest, stamp_of(path));
    const bool still = file.latest == before;
    if (!still) writes_.follow(path);
    const bool open = writes_.activity(path).open;
    if (open && still && !std::exchange(file.wait_logged, true))
      log::info("{} is still open for writing; the reload waits until it is closed", config::printable(path));
    // One that is replaced again and again is never still, but each version arrives whole.
    const bool replaced_again =
        before != file.loaded && before.inode != 0 && file.latest.inode != before.inode;
    whole = whole && !open && (still || replaced_again);
    changed = changed || file.latest != file.loaded;
  }
  return changed && whole;
}

bool TableFile::written_during_load() {
  return std::ranges::any_of(watched_, [this](const auto& entry) {
    const OpenWrites::Activity activity = writes_.activity(entry.first);
    return entry.second.needed && (activity.open || activity.writes != entry.second.loaded.writes);
  });
}

}  // namespace sluice::net
