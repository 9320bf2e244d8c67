// `state_dir`: one journal file per server, for one proxy at a time.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "routing/core/descriptor.h"
#include "routing/core/journal.h"

namespace sluice::routing {

class StateDirectory {
 public:
  // Throws when the directory cannot be made or written, or when another proxy is using it.
  explicit StateDirectory(std::filesystem::path path);

  // The file is made when the first key is added.
  [[nodiscard]] std::unique_ptr<JournalStore> open_journal(const std::string& server) const;

 private:
  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace sluice::routing
