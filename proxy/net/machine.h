// What the container or the machine allows this process.
#pragma once

#include <cstddef>
#include <filesystem>

namespace sluice::net {

struct Machine {
  std::size_t workers = 1;  // to start when the table does not say
  std::size_t memory = 0;   // likewise
};

// `root` is "/" outside tests.
Machine read_machine(const std::filesystem::path& root = "/");
// Raises the soft limit on open files to the hard one, and returns it.
std::size_t claim_descriptors();

}  // namespace sluice::net
