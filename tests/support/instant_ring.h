#pragma once

#include "collectives/collective.h"
#include "rdma/transport.h"
#include "support/instant_verbs.h"
#include "support/plans.h"
#include "support/ranks.h"

// Sets up and connects all ranks of a collective on the fake verbs provider of instant_verbs.h.

namespace crosstalk::test {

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

  rdma::Device device{Port{.rdma_device = "instant0", .nic_clock = instant_nic().has_clock}};
  WorkloadPlan workload;
  Ranks ranks;
};

}  // namespace crosstalk::test
