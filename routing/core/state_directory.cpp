#include "routing/core/state_directory.h"

#include <fcntl.h>
#include <sys/file.h>

#include <atomic>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <fstream>
#include <system_error>

#include "routing/core/journal_format.h"
#include "routing/core/log.h"

namespace sluice::routing {
namespace {

namespace fs = std::filesystem;

// Key names are the users' data.
constexpr mode_t owner_only = 0600;

Descriptor open_to_write(const fs::path& path, int flags = 0) {
  return Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, owner_only));
}

bool write_whole(const Descriptor& file, std::string_view bytes, std::size_t offset) {
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written <= 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(written));
    offset += static_cast<std::size_t>(written);
  }
  return true;
}

void sync_to_disk(const fs::path& path) {
  if (const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC)); file) ::fsync(file.get());
}

class JournalFile final : public JournalStore {
 public:
  explicit JournalFile(fs::path path) : path_(std::move(path)) {}

  void read_all(TornTail torn_tail, const std::function<void(JournalKey)>& take) override {
    if (!fs::exists(path_)) return;
    try {
      std::string content(fs::file_size(path_), '\0');
      if (!std::ifstream(path_).read(content.data(), static_cast<std::streamsize>(content.size()))) {
        throw std::system_error(errno, std::generic_category());
      }
      size_ = journal_format::decode(content, take);
      const bool torn = size_ != content.size() || size_ <= journal_format::header.size();
      if (torn && torn_tail == TornTail::refuse) throw std::runtime_error("its end is damaged or missing");
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(
          fmt::format("cannot read the journal {}: {}; empty the servers that it is about, which may hold "
                      "old values, then delete the file",
                      path_.string(), error.what()));
    }
  }

  bool append(const JournalKey& key) override {
    const std::string record =
        std::string(size_ == 0 ? journal_format::header : "") + journal_format::encode(key);
    if (!file_) {
      file_ = open_to_write(path_);
      if (!file_ || ::ftruncate(file_.get(), static_cast<off_t>(size_)) != 0) return fail();
    }
    if (!write_whole(file_, record, size_)) return fail();
    size_ += record.size();
    failing_ = false;
    unsynced_ = true;
    return true;
  }

  bool rewrite(const std::vector<const JournalKey*>& keys) override {
    std::string content;
    if (keys.empty()) {
      if (::unlink(path_.c_str()) != 0) return false;
    } else {
      content = journal_format::header;
      for (const JournalKey* key : keys) content += journal_format::encode(*key);
      const fs::path draft = fs::path(path_) += ".new";
      const Descriptor file = open_to_write(draft, O_TRUNC);
      if (!file || !write_whole(file, content, 0) || ::fsync(file.get()) != 0) return false;
      if (::rename(draft.c_str(), path_.c_str()) != 0) return false;
    }
    file_ = Descriptor();
    size_ = content.size();
    unsynced_ = true;  // the directory has changed
    return true;
  }

  void sync() override {
    if (!unsynced_.exchange(false)) return;
    sync_to_disk(path_);
    sync_to_disk(path_.parent_path());
  }

 private:
  // Closing the file makes the next append cut off whatever part of this record was written.
  bool fail() {
    const std::error_code cause(errno, std::generic_category());
    if (!std::exchange(failing_, true))
      log::error("cannot write the journal {}: {}", path_.string(), cause.message());
    file_ = Descriptor();
    return false;
  }

  const fs::path path_;
  Descriptor file_;
  std::size_t size_ = 0;
  bool failing_ = false;
  std::atomic<bool> unsynced_{false};
};

}  // namespace

StateDirectory::StateDirectory(fs::path path) : path_(std::move(path)) {
  std::error_code ignored;  // opening the lock reports it
  fs::create_directories(path_, ignored);
  lock_ = open_to_write(path_ / "lock");
  if (!lock_) {
    throw std::system_error(errno, std::generic_category(), "cannot write to state_dir " + path_.string());
  }
  if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    throw std::runtime_error("another proxy is using state_dir " + path_.string() + "; give each its own");
  }
}

std::unique_ptr<JournalStore> StateDirectory::open_journal(const std::string& server) const {
  const std::string name = boost::urls::encode(server, boost::urls::unreserved_chars + ':');
  return std::make_unique<JournalFile>(path_ / (name + ".journal"));
}

}  // namespace sluice::routing
