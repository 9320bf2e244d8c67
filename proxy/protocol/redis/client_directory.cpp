#include "proxy/protocol/redis/client_directory.h"

#include <fmt/core.h>

namespace sluice::redis {

DirectoryEntry::DirectoryEntry(std::shared_ptr<ClientDirectory> directory, Details details)
    : directory_(std::move(directory)), details_(std::move(details)) {
  const std::scoped_lock lock(directory_->mutex_);
  directory_->entries_.push_back(*this);
}

DirectoryEntry::~DirectoryEntry() {
  const std::scoped_lock lock(directory_->mutex_);
  hook.unlink();
}

void DirectoryEntry::update(const std::function<void(Details&)>& change) {
  const std::scoped_lock lock(directory_->mutex_);
  change(details_);
}

std::string DirectoryEntry::list(TimePoint now, const std::function<bool(std::uint64_t)>& wanted) const {
  const std::scoped_lock lock(directory_->mutex_);
  std::string lines;
  for (const DirectoryEntry& entry : directory_->entries_) {
    if (wanted(entry.details_.id)) lines += entry.line(now);
  }
  return lines;
}

std::string DirectoryEntry::line(TimePoint now) const {
  // Client libraries look up the fields that the proxy does not keep, so those are there as zeros.
  return fmt::format(
      "id={} addr={} laddr= fd=0 name={} age={} idle=0 flags=N db={} sub=0 psub=0 ssub=0 multi=-1 qbuf=0 "
      "qbuf-free=0 argv-mem=0 multi-mem=0 obl=0 oll=0 omem=0 tot-mem=0 events=r cmd=NULL user=default "
      "redir=-1 resp={} lib-name={} lib-ver={}\n",
      details_.id, details_.peer, details_.name, (now - details_.connected_at) / 1s, details_.lane.database,
      details_.lane.resp3 ? 3 : 2, details_.library, details_.library_version);
}

}  // namespace sluice::redis
