#include "gen/host/kernel_time.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <numeric>
#include <string>

namespace crosstalk::host {

std::vector<KernelTimeMeter::CpuTicks> KernelTimeMeter::read() {
  // The columns of a CPU's line are user, nice, system, idle, iowait, irq, softirq and steal.
  constexpr std::size_t kFirstKernelColumn = 5;
  std::array<std::uint64_t, 8> columns{};
  std::vector<CpuTicks> cpus;
  std::ifstream file("/proc/stat");
  for (std::string name; file >> name && name.starts_with("cpu");) {
    for (std::uint64_t& ticks : columns) {
      file >> ticks;
    }
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    cpus.push_back({std::reduce(columns.begin() + kFirstKernelColumn, columns.end()),
                    std::reduce(columns.begin(), columns.end())});
  }
  return cpus;
}

double KernelTimeMeter::busiest_share() const {
  const std::vector<CpuTicks> now = read();
  double busiest = 0;
  for (std::size_t cpu = 0; cpu < std::min(now.size(), at_start_.size()); ++cpu) {
    if (now[cpu].all > at_start_[cpu].all) {
      busiest = std::max(busiest, static_cast<double>(now[cpu].kernel - at_start_[cpu].kernel) /
                                      static_cast<double>(now[cpu].all - at_start_[cpu].all));
    }
  }
  return busiest;
}

}  // namespace crosstalk::host
