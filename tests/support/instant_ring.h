#pragma once

#include "collectives/collective.h"
#include "rdma/transport.h"
#include "support/instant_verbs.h"
#include "support/plans.h"
#include "support/ranks.h"

// Sets up and connects all ranks of a collective on the fake verbs provider of instant_verbs.h.

namespace crosstalk::test {

inline Port instant_port() {
  return {.driver = instant_nic().driver,
          .rdma_device = "instant0",
          .nic_clock = instant_nic().has_clock};
}

struct InstantRing {
  InstantRing(const CollectiveSpec& spec, std::uint32_t rank_count, std::uint32_t threads = 1)
      : workload(workload_of("ring", spec, rank_count)), ranks{.threads = threads} {
    workload.threads = threads;
    for (std::uint32_t rank = 0; rank < rank_count; ++rank) {
      const auto barrier = std::make_shared<collectives::ThreadBarrier>(threads);
      for (Assignment assignment = assignment_of(workload, rank); assignment.thread < threads;
           ++assignment.thread) {
        const collectives::Schedule schedule =
            collectives::schedule_of(assignment.workload, assignment.rank, assignment.thread);
        ranks.all.push_back(collectives::make_collective(
            assignment, schedule, rdma::make_transport(device, assignment, schedule), barrier));
      }
    }
    ranks.connect(ranks.endpoints());
    ranks.poll(Clock::now());
  }

  // Runs until `is_done`, then stops and drains. Returns false if the collective stalls.
  bool run_until(const std::function<bool()>& is_done) const {
    const Time now = Clock::now();
    ranks.start({now, now, now + 1h});
    while (!is_done() && ranks.poll(Clock::now())) {
    }
    const bool was_done = is_done();
    ranks.stop(Clock::now());
    while (ranks.poll(Clock::now())) {
    }
    return was_done && ranks.reached(WorkloadState::drained);
  }

  rdma::Device device{instant_port()};
  WorkloadPlan workload;
  Ranks ranks;
};

}  // namespace crosstalk::test
