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

// Finds this host's CPU cores, assigns them to polling threads by NUMA node, and pins threads.

namespace crosstalk::host {

// A physical core, identified by one of its hardware threads.
struct Core {
  std::uint32_t cpu = 0;
  std::optional<std::uint32_t> numa_node;
};

// Returns the physical cores in this process's affinity mask.
std::vector<Core> usable_cores();

// Returns the CPUs in a list such as "2-5,8". Throws if the list is invalid, or names a CPU that
// this process may not use.
std::vector<Core> listed_cores(const std::string& list);

// Divides `cores` equally among the `agents` on one machine, and returns one agent's share.
std::vector<Core> cores_for_agent(std::span<const Core> cores, std::uint32_t agent_index,
                                  std::uint32_t agents);

// Assigns a core to each thread, on its NIC's NUMA node where one is free. `numa_nodes` has one
// entry for each thread. The result is empty if there are too few cores.
std::vector<Core> assign_cores(std::span<const Core> cores,
                               std::span<const std::optional<std::uint32_t>> numa_nodes);

// Measures how long the thread that created it has waited on the run queue for a CPU. It reads zero
// on a kernel without scheduler statistics.
class RunQueueWaitTimer {
 public:
  RunQueueWaitTimer();
  Nanos read() const;  // It does not allocate.

 private:
  FileDescriptor statistics_;
};

// Pins the calling thread to a CPU, if one is given, for this object's lifetime.
class ScopedCpuAffinity : NonMovable {
 public:
  explicit ScopedCpuAffinity(std::optional<std::uint32_t> cpu);
  ~ScopedCpuAffinity();

  // Throws if the kernel refused. A thread whose CPU is reported in the results must call it.
  void require() const;

 private:
  std::optional<std::uint32_t> cpu_;
  int error_ = 0;
  cpu_set_t previous_affinity_{};
};

}  // namespace crosstalk::host
