#pragma once

#include <cstdint>
#include <vector>

// Measures how much of each CPU's time the kernel takes, from /proc/stat. Kernel TCP and Soft-RoCE
// do most of their work in interrupts, which no thread's own statistics show.

namespace crosstalk::host {

class KernelTimeMeter {
 public:
  KernelTimeMeter() : at_start_(read()) {}

  // The share of the time since construction that the busiest CPU spent in interrupts, or lost to a
  // hypervisor.
  double busiest_share() const;

 private:
  struct CpuTicks {
    std::uint64_t kernel = 0;
    std::uint64_t all = 0;
  };

  static std::vector<CpuTicks> read();

  std::vector<CpuTicks> at_start_;
};

}  // namespace crosstalk::host
