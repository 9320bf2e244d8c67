// The keys whose value on one server may be older than a write that was acknowledged. The server is not
// asked about such a key until it has been deleted there. Shared by the workers.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace sluice::routing {

struct JournalKey {
  std::uint16_t database = 0;
  std::string name;
  bool operator==(const JournalKey&) const = default;
};

// Where a journal outlives the process.
class JournalStore {
 public:
  // A crash can tear the last record of a store that is appended to. In any other, that is damage.
  enum class TornTail : std::uint8_t { drop, refuse };

  virtual ~JournalStore() = default;
  // Throws when the store is damaged.
  virtual void read_all(TornTail torn_tail, const std::function<void(JournalKey)>& take) = 0;
  // False when the key could not be written.
  virtual bool append(const JournalKey& key) = 0;
  // Keeps these keys alone. On failure the old content stays, which is safe: it holds them all.
  virtual bool rewrite(const std::vector<const JournalKey*>& keys) = 0;
  // Guards what was appended against a power cut. It may block, and may be called from any thread.
  virtual void sync() = 0;
};

class Journal {
 public:
  enum class Added : std::uint8_t { yes, full, unwritable };

  // `open` may return null, for a journal that lives in memory alone.
  explicit Journal(const std::function<std::unique_ptr<JournalStore>()>& open);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  [[nodiscard]] std::size_t size() const { return size_.load(); }
  [[nodiscard]] bool holds(std::uint16_t database, std::string_view name) const;
  // A key that it holds already is taken even when there is no `room`.
  Added add(std::uint16_t database, std::string_view name, bool room);

  // Hands out keys to delete. Each batch must come back through `finish_replay`.
  std::vector<const JournalKey*> start_replay(std::size_t count);
  // Forgets the deleted keys that were not written again meanwhile.
  void finish_replay(const std::vector<const JournalKey*>& batch, bool deleted, bool server_is_up);
  // Frees the store's space when most of its keys have been forgotten.
  void compact();
  void sync();

  // Changes whenever keys return to the server, which outdates whatever stood in for them.
  [[nodiscard]] std::uint64_t epoch() const { return epoch_.load(); }
  void next_epoch() { ++epoch_; }

  // Connections that were given up with writes in flight, by the name that the server knows them by.
  // They must be ended there before a replay, or a late write could undo it.
  void add_abandoned(std::string connection);
  [[nodiscard]] std::vector<std::string> abandoned() const;
  void forget_abandoned(const std::vector<std::string>& connections);
  // How many of them are being watched for the server to close them.
  std::atomic<std::size_t> draining{0};

  // Memory held by all journals.
  static std::size_t total_bytes();

 private:
  struct Mark {
    bool stored = false;
    bool rewritten = false;
  };
  struct Hash {
    std::size_t operator()(const JournalKey& key) const;
  };
  using Keys = std::unordered_map<JournalKey, Mark, Hash>;

  Keys::iterator insert(JournalKey key);

  mutable std::mutex mutex_;
  Keys keys_;
  std::deque<const JournalKey*> to_replay_;
  std::vector<std::string> abandoned_;
  std::unique_ptr<JournalStore> store_;
  std::size_t stored_records_ = 0;
  std::atomic<std::size_t> size_{0};
  std::atomic<std::uint64_t> epoch_{0};
};

}  // namespace sluice::routing
