#include "proxy/net/machine.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <string>

namespace sluice::net {
namespace {

Machine machine_with(const std::map<std::string, std::string>& files) {
  const auto root = std::filesystem::path(testing::TempDir()) / ("machine-" + std::to_string(::getpid()));
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const Machine machine = read_machine(root);
  std::filesystem::remove_all(root);
  return machine;
}

TEST(Machine, TakesAContainersLimitsAndLeavesRoomForTheKernel) {
  const Machine machine =
      machine_with({{"sys/fs/cgroup/cpu.max", "50000 100000"}, {"sys/fs/cgroup/memory.max", "100000000"}});
  EXPECT_EQ(machine.workers, 1U);
  EXPECT_EQ(machine.memory, 80'000'000U);
}

TEST(Machine, RoundsAQuotaUpButNotPastTheProcessors) {
  EXPECT_EQ(machine_with({{"sys/fs/cgroup/cpu.max", "150000 100000"}}).workers,
            std::min<std::size_t>(2, machine_with({}).workers));
  EXPECT_LE(machine_with({{"sys/fs/cgroup/cpu.max", "900000000 100000"}}).workers,
            ::sysconf(_SC_NPROCESSORS_CONF));
}

TEST(Machine, TakesTheTightestLimitAboveItsOwnCgroup) {
  const Machine machine = machine_with({{"proc/self/cgroup", "1:name=systemd:/other\n0::/pod/proxy"},
                                        {"sys/fs/cgroup/pod/memory.max", "50000000"},
                                        {"sys/fs/cgroup/pod/cpu.max", "max 100000"},
                                        {"sys/fs/cgroup/pod/proxy/memory.max", "100000000"},
                                        {"sys/fs/cgroup/pod/proxy/cpu.max", "100000 100000"}});
  EXPECT_EQ(machine.workers, 1U);
  EXPECT_EQ(machine.memory, 40'000'000U);
}

TEST(Machine, ReadsVersionOneInAContainerAndOnAHost) {
  for (const std::string level : {"", "/system.slice/sluice.service"}) {
    const Machine machine =
        machine_with({{"proc/self/cgroup",
                       "4:memory:/system.slice/sluice.service\n3:cpu,cpuacct:/system.slice/sluice.service"},
                      {"sys/fs/cgroup/memory" + level + "/memory.limit_in_bytes", "100000000"},
                      {"sys/fs/cgroup/cpu" + level + "/cpu.cfs_quota_us", "100000"},
                      {"sys/fs/cgroup/cpu" + level + "/cpu.cfs_period_us", "100000"}});
    EXPECT_EQ(machine.workers, 1U) << level;
    EXPECT_EQ(machine.memory, 80'000'000U) << level;
  }
}

TEST(Machine, WithNoLimitTakesHalfOfTheMemory) {
  const Machine machine =
      machine_with({{"sys/fs/cgroup/cpu.max", "max 100000"},
                    {"sys/fs/cgroup/memory.max", "max"},
                    {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
                    {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712"}});
  EXPECT_EQ(machine.workers, machine_with({}).workers);
  EXPECT_EQ(machine.memory, ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE) / 2);
}

}  // namespace
}  // namespace sluice::net
