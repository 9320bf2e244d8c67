#include "proxy/net/machine.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

namespace sluice::net {
namespace {

namespace fs = std::filesystem;

constexpr double unlimited = std::numeric_limits<double>::infinity();
// With no quota the processors are shared with others, and each worker opens its own server connections.
constexpr double most_workers_without_quota = 8;

// "max", -1 and a missing file all mean that there is no limit.
double number_in(const fs::path& file, int position = 0) {
  std::ifstream text(file);
  double number = 0;
  for (; position >= 0; --position) text >> number;
  return text && number > 0 ? number : unlimited;
}

// The process's own cgroup and those above it, since any of them may hold the tightest limit. Version 1 has
// a tree for each controller; version 2 has one, with no name.
std::vector<fs::path> cgroup_levels(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> levels{root / "sys/fs/cgroup" / controller};
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    if ((',' + controllers + ',').find(',' + controller + ',') == std::string::npos) continue;
    for (const auto& step : fs::path(path).relative_path()) levels.push_back(levels.back() / step);
  }
  return levels;
}

double share_of_processors(double quota, double period) {
  return quota == unlimited ? unlimited : quota / period;
}

}  // namespace

Machine read_machine(const fs::path& root) {
  double memory = unlimited;
  double quota = unlimited;
  for (const fs::path& level : cgroup_levels(root, "memory"))
    memory = std::min(memory, number_in(level / "memory.limit_in_bytes"));
  for (const fs::path& level : cgroup_levels(root, "cpu")) {
    quota = std::min(quota, share_of_processors(number_in(level / "cpu.cfs_quota_us"),
                                                number_in(level / "cpu.cfs_period_us")));
  }
  for (const fs::path& level : cgroup_levels(root, "")) {
    memory = std::min(memory, number_in(level / "memory.max"));
    quota =
        std::min(quota, share_of_processors(number_in(level / "cpu.max"), number_in(level / "cpu.max", 1)));
  }
  cpu_set_t allowed;
  const double processors =
      ::sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : unlimited;
  const auto physical = static_cast<double>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  // A cgroup is also charged for the kernel's socket buffers, and a whole machine has other tenants.
  return {.workers = static_cast<std::size_t>(
              std::min(processors, quota == unlimited ? most_workers_without_quota : std::ceil(quota))),
          .memory = static_cast<std::size_t>(std::min(memory * 0.8, physical / 2))};
}

std::size_t claim_descriptors() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace sluice::net
