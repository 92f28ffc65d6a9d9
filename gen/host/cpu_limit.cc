#include "gen/host/cpu_limit.h"

#include <algorithm>
#include <fstream>

#include "core/util/text.h"
#include "gen/host/hardware.h"

namespace crosstalk::host {
namespace {

std::optional<double> limit_in(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  // The file of cgroup version 2 holds both numbers, or begins with "max".
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    quota = read_number(group / "cpu.cfs_quota_us");
    period = read_number(group / "cpu.cfs_period_us");
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

std::optional<double> cpu_limit(const std::filesystem::path& root) {
  std::optional<double> lowest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // A line is NUMBER:CONTROLLERS:PATH, and names no controller in version 2.
    const auto fields = split(line, ':');
    if (fields.size() < 3 ||
        (!fields[1].empty() && std::ranges::count(split(fields[1], ','), "cpu") == 0)) {
      continue;
    }
    // A container may have its own group mounted at the top, so every level is tried.
    std::filesystem::path group = root / "sys/fs/cgroup" / fields[1];
    for (const std::string_view level :
         split(std::string_view(line).substr(fields[0].size() + fields[1].size() + 2), '/')) {
      group /= level;
      if (const auto limit = limit_in(group)) {
        lowest = std::min(lowest.value_or(*limit), *limit);
      }
    }
  }
  return lowest;
}

}  // namespace crosstalk::host
