#pragma once

#include <sched.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/util/clock.h"
#include "core/util/file_descriptor.h"
#include "core/util/owned.h"

namespace crosstalk::host {

// A physical core, by one of its hardware threads.
struct Core {
  std::uint32_t cpu = 0;
  std::optional<std::uint32_t> numa_node;
};

// Those that this process may use.
std::vector<Core> usable_cores();

// Those in a list such as "2-5,8". Throws if a thread cannot be pinned to one.
std::vector<Core> listed_cores(const std::string& list);

// The part of `cores` that falls to one of several agents on a machine.
std::vector<Core> share_of(std::span<const Core> cores, std::uint32_t place, std::uint32_t agents);

// A core for each thread, on its NIC's NUMA node where one is free. Empty if there are too few.
std::vector<Core> deal_cores(std::span<const Core> cores,
                             std::span<const std::optional<std::uint32_t>> numa_nodes);

// How long the thread that made it has been ready to run and kept from a CPU. Always zero on a
// kernel without scheduler statistics.
class WaitGauge {
 public:
  WaitGauge();
  Nanos read() const;  // It does not allocate.

 private:
  FileDescriptor statistics_;
};

// Keeps the calling thread on one CPU, if given, while it lives.
class OnCpu : NonMovable {
 public:
  explicit OnCpu(std::optional<std::uint32_t> cpu);
  ~OnCpu();

  // Throws if the kernel refused. A thread whose CPU is reported in the results must call it.
  void require() const;

 private:
  std::optional<std::uint32_t> cpu_;
  int error_ = 0;
  cpu_set_t before_{};
};

}  // namespace crosstalk::host
