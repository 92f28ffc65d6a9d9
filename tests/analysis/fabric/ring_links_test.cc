#include "analysis/fabric/ring_links.h"

#include <gtest/gtest.h>

#include "core/algorithms/iteration.h"
#include "core/model/collective_traffic.h"
#include "support/plans.h"

namespace crosstalk::analysis {
namespace {

WorkloadPlan ring_on_three_rails(Bytes size) {
  WorkloadPlan ring =
      test::workload_of("job", CollectiveSpec{.size = size, .channels = 6, .rotates = true}, 12);
  ring.rails = 3;
  for (std::uint32_t number = 0; Rank & rank : ring.ranks) {
    rank.host = number / 3;
    rank.rail = number++ % 3;
  }
  return ring;
}

TEST(RingLinks, ARanksLinkIsTheOneThatItsMessagesLeaveTheHostOn) {
  const WorkloadPlan ring = ring_on_three_rails(6 * kMiB);
  const CollectiveTraffic traffic(ring);
  for (std::uint32_t rank = 0; rank < ring.rank_count(); ++rank) {
    std::vector<std::pair<std::uint32_t, std::uint32_t>> used;
    const collectives::Schedule schedule = collectives::schedule_of(ring, rank, 0);
    for (const StreamKey& key : schedule.outbound) {
      if (const auto nic = traffic.egress_rank(rank, key.peer)) {
        used.emplace_back(*nic, key.peer);
      }
    }
    const RingLink link = ring_link_of(ring, rank);
    EXPECT_EQ(used, decltype(used)(2, {link.from, link.to}));
  }
}

TEST(RingLinks, RailsWithUnequalLoadsAreNotCompared) {
  EXPECT_TRUE(has_comparable_links(ring_on_three_rails(6 * kMiB)));
  EXPECT_FALSE(has_comparable_links(ring_on_three_rails(128 * kKiB)));
}

}  // namespace
}  // namespace crosstalk::analysis
