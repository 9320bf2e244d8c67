#include "routing/core/journal.h"

#include <algorithm>

#include "routing/core/memory.h"
#include "routing/core/versions.h"

namespace sluice::routing {
namespace {

std::atomic<std::int64_t> journal_bytes{0};

void charge_for_key(const JournalKey& key, int sign) {
  constexpr std::int64_t node_and_links = 112;
  const std::int64_t bytes = sign * (node_and_links + static_cast<std::int64_t>(key.name.size()));
  journal_bytes += bytes;
  memory::charge(bytes);
}

}  // namespace

std::size_t Journal::Hash::operator()(const JournalKey& key) const {
  return hash_key(key.name) + key.database;
}

std::size_t Journal::total_bytes() { return static_cast<std::size_t>(journal_bytes.load()); }

Journal::Journal(const std::function<std::unique_ptr<JournalStore>()>& open) : store_(open()) {
  if (!store_) return;
  store_->read_all(JournalStore::TornTail::drop, [this](JournalKey key) {
    ++stored_records_;
    if (!keys_.contains(key)) insert(std::move(key))->second.stored = true;
  });
  // The process that wrote them may have left writes in flight, on connections whose names died with it.
  if (!keys_.empty()) abandoned_.emplace_back();
}

Journal::~Journal() {
  for (const auto& [key, mark] : keys_) charge_for_key(key, -1);
}

Journal::Keys::iterator Journal::insert(JournalKey key) {
  charge_for_key(key, 1);
  const auto entry = keys_.emplace(std::move(key), Mark{}).first;
  to_replay_.push_back(&entry->first);
  size_ = keys_.size();
  return entry;
}

bool Journal::holds(std::uint16_t database, std::string_view name) const {
  const JournalKey key{database, std::string(name)};
  const std::scoped_lock lock(mutex_);
  return keys_.contains(key);
}

Journal::Added Journal::add(std::uint16_t database, std::string_view name, bool room) {
  JournalKey key{database, std::string(name)};
  const std::scoped_lock lock(mutex_);
  auto entry = keys_.find(key);
  if (entry == keys_.end()) {
    if (!room) return Added::full;
    entry = insert(std::move(key));
  }
  Mark& mark = entry->second;
  mark.rewritten = true;
  if (store_ && !mark.stored) {
    if (!store_->append(entry->first)) return Added::unwritable;
    mark.stored = true;
    ++stored_records_;
  }
  return Added::yes;
}

std::vector<const JournalKey*> Journal::start_replay(std::size_t count) {
  const std::scoped_lock lock(mutex_);
  std::vector<const JournalKey*> batch;
  for (; batch.size() < count && !to_replay_.empty(); to_replay_.pop_front()) {
    batch.push_back(to_replay_.front());
    keys_.find(*batch.back())->second.rewritten = false;
  }
  return batch;
}

void Journal::finish_replay(const std::vector<const JournalKey*>& batch, bool deleted, bool server_is_up) {
  const std::scoped_lock lock(mutex_);
  const std::size_t before = keys_.size();
  for (const JournalKey* key : batch) {
    const auto entry = keys_.find(*key);
    if (deleted && !entry->second.rewritten) {
      charge_for_key(*key, -1);
      keys_.erase(entry);
    } else {
      to_replay_.push_back(key);
    }
  }
  if (server_is_up && keys_.size() != before) next_epoch();
  size_ = keys_.size();
}

void Journal::compact() {
  // Rewriting holds the lock, so it is done only when little is left.
  constexpr std::size_t most_keys_rewritten = 10000;
  const std::scoped_lock lock(mutex_);
  if (keys_.size() > most_keys_rewritten) return;
  keys_.rehash(0);
  to_replay_.shrink_to_fit();
  const bool worthwhile = stored_records_ > (keys_.empty() ? 0 : 2 * most_keys_rewritten);
  if (!store_ || !worthwhile) return;
  std::vector<const JournalKey*> kept;
  kept.reserve(keys_.size());
  for (const auto& [key, mark] : keys_) kept.push_back(&key);
  if (store_->rewrite(kept)) stored_records_ = kept.size();
}

void Journal::sync() {
  if (store_) store_->sync();
}

void Journal::add_abandoned(std::string connection) {
  constexpr std::size_t most_abandoned = 256;
  const std::scoped_lock lock(mutex_);
  abandoned_.push_back(std::move(connection));
  // Only a replay empties the list, and none may come. One nameless entry stands for all the oldest.
  if (abandoned_.size() > most_abandoned) abandoned_.erase(abandoned_.begin())->clear();
}

std::vector<std::string> Journal::abandoned() const {
  const std::scoped_lock lock(mutex_);
  return abandoned_;
}

void Journal::forget_abandoned(const std::vector<std::string>& connections) {
  const std::scoped_lock lock(mutex_);
  for (const auto& connection : connections) {
    const auto found = std::ranges::find(abandoned_, connection);
    if (found != abandoned_.end()) abandoned_.erase(found);
  }
}

}  // namespace sluice::routing
