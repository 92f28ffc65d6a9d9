#pragma once

#include "collectives/collective.h"
#include "rdma/transport.h"
#include "support/instant_verbs.h"
#include "support/plans.h"
#include "support/ranks.h"

namespace crosstalk::test {

// A verbs ring on the instant provider, connected.
struct InstantRing {
  InstantRing(const CollectiveSpec& spec, std::uint32_t rank_count, std::uint32_t threads = 1)
      : workload(workload_of("ring", spec, rank_count)), ranks{.threads = threads} {
    workload.threads = threads;
    for (std::uint32_t rank = 0; rank < rank_count; ++rank) {
      const auto barrier = std::make_shared<collectives::ThreadBarrier>(threads);
      for (Assignment part = assignment_of(workload, rank); part.thread < threads; ++part.thread) {
        const collectives::Schedule schedule =
            collectives::schedule_of(part.workload, part.rank, part.thread);
        ranks.all.push_back(collectives::make_collective(
            part, schedule, rdma::make_transport(device, part, schedule), barrier));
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
