// What the proxy remembers of its loads from origins, until the key is next written. Forgetting a note
// costs one request. Shared by the workers.
#pragma once

#include <cstdint>
#include <optional>

#include "routing/core/clock.h"
#include "routing/core/key_table.h"

namespace sluice::routing {

struct LoadNote {
  enum class Kind : std::uint8_t { absent, loaded, refreshed };
  Kind kind = Kind::absent;
  std::uint64_t scope = 0;  // tells origins, tables and flushes apart
  TimePoint refresh_at = TimePoint::max();
  TimePoint expires_at;
};

class LoadNotes {
 public:
  void put(std::uint64_t key, const LoadNote& note, std::size_t memory, TimePoint now) {
    // A flat map is at times little more than a third full.
    const std::size_t most = memory / (3 * sizeof(LoadNote)) / KeyTable<LoadNote>::shard_count + 1;
    notes_.with(key, [&](auto& notes) {
      if (notes.size() >= most) {
        boost::unordered::erase_if(notes, [&](const auto& entry) { return entry.second.expires_at <= now; });
        if (notes.size() > most / 2) notes.clear();
      }
      notes[key] = note;
    });
  }

  bool known_absent(std::uint64_t key, std::uint64_t scope, TimePoint now) {
    return notes_.with(key, [&](auto& notes) {
      const LoadNote* note = find(notes, key, scope, now);
      return note != nullptr && note->kind == LoadNote::Kind::absent;
    });
  }

  // True for one caller alone.
  bool claim_refresh(std::uint64_t key, std::uint64_t scope, TimePoint now) {
    return notes_.with(key, [&](auto& notes) {
      LoadNote* note = find(notes, key, scope, now);
      if (note == nullptr || now < note->refresh_at) return false;
      note->refresh_at = TimePoint::max();
      return true;
    });
  }

  bool has(std::uint64_t key) {
    return notes_.with(key, [&](auto& notes) { return notes.contains(key); });
  }

  std::optional<LoadNote::Kind> forget(std::uint64_t key) {
    return notes_.with(key, [&](auto& notes) {
      std::optional<LoadNote::Kind> kind;
      if (const auto note = notes.find(key); note != notes.end()) {
        kind = note->second.kind;
        notes.erase(note);
      }
      return kind;
    });
  }

 private:
  static LoadNote* find(KeyTable<LoadNote>::Map& notes, std::uint64_t key, std::uint64_t scope,
                        TimePoint now) {
    const auto found = notes.find(key);
    if (found == notes.end() || found->second.scope != scope || found->second.expires_at <= now)
      return nullptr;
    return &found->second;
  }

  KeyTable<LoadNote> notes_;
};

}  // namespace sluice::routing
