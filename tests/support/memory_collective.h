#pragma once

#include "collectives/collective.h"
#include "support/memory_transport.h"
#include "support/plans.h"
#include "support/ranks.h"

// Runs all ranks of a collective in simulated time, over links that take `fabric.delay`.

namespace crosstalk::test {

struct MemoryCollective {
  void set_up(const CollectiveSpec& spec, std::uint32_t count) {
    set_up(workload_of("job", spec, count));
  }

  void set_up(const WorkloadPlan& planned) {
    workload = planned;
    workload.threads = static_cast<std::uint32_t>(ranks.threads);
    const std::vector<std::string> names(workload.ranks.size());
    for (std::uint32_t rank = 0; rank < workload.rank_count(); ++rank) {
      const auto barrier = std::make_shared<collectives::ThreadBarrier>(workload.threads);
      Assignment assignment{workload, rank, {}, names, rank == corrupt_rank ? 8U : 7U};
      assignment.step_events = rank == 0 ? step_events : nullptr;
      for (; assignment.thread < workload.threads; ++assignment.thread) {
        const auto schedule = collectives::schedule_of(workload, rank, assignment.thread);
        ranks.all.push_back(collectives::make_collective(
            assignment, schedule, std::make_unique<MemoryTransport>(fabric, rank, schedule),
            barrier, [this] { return fabric.now; }));
      }
    }
  }

  bool run_until(WorkloadState state, Nanos limit = 10s) {
    return ranks.simulate_until(state, fabric.now, 1ms, limit);
  }

  bool run_phase(const Window& window) {
    ranks.start(window);
    const bool settled = run_until(WorkloadState::settled);
    ranks.stop(fabric.now);
    return settled && run_until(WorkloadState::drained);
  }

  WorkloadPlan workload;
  MemoryFabric fabric{.delay = 10ms};
  Ranks ranks;
  // A rank whose payload differs from what the others expect.
  std::optional<std::uint32_t> corrupt_rank;
  std::shared_ptr<StepEvents> step_events = std::make_shared<StepEvents>();
};

}  // namespace crosstalk::test
