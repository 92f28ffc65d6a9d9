#include "gen/host/cores.h"

#include <fcntl.h>
#include <hwloc.h>

#include <algorithm>
#include <array>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::host {

namespace {

std::vector<Core> list_cores(hwloc_obj_type_t kind, unsigned long flags) {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) {
    return {};
  }
  const Owned<hwloc_topology, hwloc_topology_destroy> owner{topology};
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | flags);
  if (hwloc_topology_load(topology) != 0) {
    return {};
  }
  std::vector<Core> cores;
  for (hwloc_obj_t core = nullptr;
       (core = hwloc_get_next_obj_by_type(topology, kind, core)) != nullptr;) {
    const int cpu = hwloc_bitmap_first(core->cpuset);
    const int node = hwloc_bitmap_first(core->nodeset);
    if (cpu >= 0) {
      cores.push_back({static_cast<std::uint32_t>(cpu),
                       node >= 0 ? std::optional<std::uint32_t>(node) : std::nullopt});
    }
  }
  return cores;
}

}  // namespace

std::vector<Core> usable_cores() {
  return list_cores(HWLOC_OBJ_CORE, HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
}

std::vector<Core> listed_cores(const std::string& list) {
  // Isolated CPUs are outside a process's default affinity, but it may still pin threads to them.
  const std::vector<Core> allowed = list_cores(HWLOC_OBJ_PU, 0);
  std::vector<Core> cores;
  for (const std::string_view range : split(list, ',')) {
    const auto ends = split(range, '-');
    const auto first = parse_integer(trim(ends.front()));
    const auto last = parse_integer(trim(ends.back()));
    if (!first || !last || *first > *last || ends.size() > 2) {
      fail("--cores {}: write CPU numbers as taskset -c takes them, such as 2-5,8",
           printable(list));
    }
    for (std::int64_t cpu = *first; cpu <= *last; ++cpu) {
      const auto core = std::ranges::find(allowed, cpu, &Core::cpu);
      if (core == allowed.end()) {
        throw Error(Problem{fmt::format("--cores {}: the agent may not use CPU {}", list, cpu),
                            "check `lscpu -e`, and the agent's cpuset"});
      }
      if (std::ranges::count(cores, cpu, &Core::cpu) == 0) {
        cores.push_back(*core);
      }
    }
  }
  return cores;
}

std::vector<Core> cores_for_agent(std::span<const Core> cores, std::uint32_t agent_index,
                                  std::uint32_t agents) {
  // The shares are equal, so that either all agents busy-poll or all sleep.
  std::vector<Core> share;
  for (std::size_t round = 0; agent_index < agents && round < cores.size() / agents; ++round) {
    share.push_back(cores[round * agents + agent_index]);
  }
  return share;
}

std::vector<Core> assign_cores(std::span<const Core> cores,
                               std::span<const std::optional<std::uint32_t>> numa_nodes) {
  if (cores.size() < numa_nodes.size()) {
    return {};
  }
  std::vector<Core> free(cores.begin(), cores.end());
  std::vector<Core> assigned(numa_nodes.size());
  // Threads without a local core are assigned last, so that they take no other thread's local core.
  std::vector<std::size_t> remote;
  for (std::size_t thread = 0; thread < numa_nodes.size(); ++thread) {
    const auto local = std::ranges::find(free, numa_nodes[thread], &Core::numa_node);
    if (local == free.end()) {
      remote.push_back(thread);
    } else {
      assigned[thread] = *local;
      free.erase(local);
    }
  }
  for (std::size_t index = 0; index < remote.size(); ++index) {
    assigned[remote[index]] = free[index];
  }
  return assigned;
}

RunQueueWaitTimer::RunQueueWaitTimer()
    : statistics_(::open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC)) {}

Nanos RunQueueWaitTimer::read() const {
  // The fields are the time running, the time waiting, and the number of time slices.
  std::array<char, 128> text{};
  const bool readable = ::pread(statistics_.get(), text.data(), text.size() - 1, 0) > 0;
  const char* waiting = std::ranges::find(text, ' ');
  return Nanos{readable && waiting != text.end() ? std::strtoll(waiting, nullptr, 10) : 0};
}

ScopedCpuAffinity::ScopedCpuAffinity(std::optional<std::uint32_t> cpu) : cpu_(cpu) {
  ::sched_getaffinity(0, sizeof previous_affinity_, &previous_affinity_);
  if (cpu) {
    cpu_set_t only{};
    CPU_SET(*cpu, &only);
    error_ = ::sched_setaffinity(0, sizeof only, &only) == 0 ? 0 : errno;
  }
}

void ScopedCpuAffinity::require() const {
  if (error_ != 0) {
    throw Error(Problem{
        fmt::format("cannot pin a thread to CPU {}: {}", cpu_.value_or(0), errno_text(error_)),
        "check that it is online and in the agent's cpuset, or give the agent other --cores"});
  }
}

ScopedCpuAffinity::~ScopedCpuAffinity() {
  ::sched_setaffinity(0, sizeof previous_affinity_, &previous_affinity_);
}

}  // namespace crosstalk::host
