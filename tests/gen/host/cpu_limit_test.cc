#include "gen/host/cpu_limit.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>

namespace crosstalk::host {
namespace {

std::optional<double> limit_with(const std::map<std::string, std::string>& files) {
  const auto root =
      std::filesystem::temp_directory_path() / ("cgroups-" + std::to_string(::getpid()));
  for (const auto& [path, text] : files) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << '\n';
  }
  const std::optional<double> limit = cpu_limit(root);
  std::filesystem::remove_all(root);
  return limit;
}

TEST(CpuLimit, IsTheLowestAboveTheProcessInEitherVersionOfCgroups) {
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", "max 100000"}}),
            std::nullopt);
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "0::/pod/container"},
                        {"sys/fs/cgroup/pod/cpu.max", "250000 100000"},
                        {"sys/fs/cgroup/pod/container/cpu.max", "800000 100000"},
                        {"sys/fs/cgroup/other/cpu.max", "100000 100000"}}),
            2.5);
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/kubepods/pod:1"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "400000"},
                        {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}}),
            4);
}

}  // namespace
}  // namespace crosstalk::host
