#include "gen/host/cores.h"

#include <hwloc.h>

#include <algorithm>

namespace crosstalk::host {

std::vector<Core> usable_cores() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) {
    return {};
  }
  const Owned<hwloc_topology, hwloc_topology_destroy> owner{topology};
  hwloc_topology_set_flags(
      topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
  if (hwloc_topology_load(topology) != 0) {
    return {};
  }
  std::vector<Core> cores;
  for (hwloc_obj_t core = nullptr;
       (core = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_CORE, core)) != nullptr;) {
    const int cpu = hwloc_bitmap_first(core->cpuset);
    const int node = hwloc_bitmap_first(core->nodeset);
    if (cpu >= 0) {
      cores.push_back({static_cast<std::uint32_t>(cpu),
                       node >= 0 ? std::optional<std::uint32_t>(node) : std::nullopt});
    }
  }
  return cores;
}

std::vector<Core> share_of(std::span<const Core> cores, std::uint32_t place, std::uint32_t agents) {
  // Equal shares, so that the agents all spin or all sleep.
  std::vector<Core> share;
  for (std::size_t turn = 0; place < agents && turn < cores.size() / agents; ++turn) {
    share.push_back(cores[turn * agents + place]);
  }
  return share;
}

std::vector<std::uint32_t> deal_cores(std::span<const Core> cores,
                                      std::span<const std::optional<std::uint32_t>> numa_nodes) {
  if (cores.size() <= numa_nodes.size()) {
    return {};
  }
  std::vector<Core> free(cores.begin() + 1, cores.end());
  std::vector<std::uint32_t> cpus;
  for (const auto& node : numa_nodes) {
    auto chosen = std::ranges::find(free, node, &Core::numa_node);
    chosen = chosen == free.end() ? free.begin() : chosen;
    cpus.push_back(chosen->cpu);
    free.erase(chosen);
  }
  return cpus;
}

OnCpu::OnCpu(std::optional<std::uint32_t> cpu) {
  ::sched_getaffinity(0, sizeof before_, &before_);
  if (cpu) {
    cpu_set_t only{};
    CPU_SET(*cpu, &only);
    ::sched_setaffinity(0, sizeof only, &only);
  }
}

OnCpu::~OnCpu() { ::sched_setaffinity(0, sizeof before_, &before_); }

}  // namespace crosstalk::host
