#include "core/algorithms/staging.h"

#include <gtest/gtest.h>

#include <bit>

#include "core/algorithms/iteration.h"
#include "support/collective_kinds.h"
#include "support/plans.h"

namespace crosstalk::collectives {
namespace {

Bytes largest_message_of(const Schedule& schedule) {
  Bytes largest = 0;
  for (const Program& program : schedule.programs) {
    largest = std::max(largest, std::ranges::max(program, {}, &Step::size).size);
  }
  return largest;
}

TEST(StagingLayout, TheLargestMessageOfEveryCollectiveFillsOneSlot) {
  for (CollectiveSpec spec : test::all_collectives_and_protocols()) {
    for (const std::uint32_t ranks : {2, 7, 40, 200}) {
      spec.size = 32 * kMiB * ranks / (ranks > 7 ? 8 : 1);
      const WorkloadPlan workload = test::workload_of("job", spec, ranks);
      const Bytes largest = largest_message_of(schedule_of(workload, 1, 0));
      const Bytes slot = iteration_of(workload).exchanges[0].staging().slot_bytes;
      // The other protocols have smaller messages in some operations.
      EXPECT_TRUE(spec.protocol == Protocol::simple ? largest == slot : largest <= slot)
          << test::label_of(spec) << " on " << ranks << " has " << largest;
    }
  }
}

TEST(StagingLayout, EveryPeerOfAnAllToAllHasASlotWithinTheBudget) {
  for (std::uint32_t ranks = 2; ranks <= 2048; ++ranks) {
    const StagingLayout layout = pairwise_staging(ranks - 1);
    ASSERT_TRUE(std::has_single_bit(layout.slots) && layout.slots <= kMaxSlots) << ranks;
    ASSERT_LE(layout.bytes(), std::max(16 * kMiB / (ranks - 1), 32 * kKiB)) << ranks;
  }
}

}  // namespace
}  // namespace crosstalk::collectives
