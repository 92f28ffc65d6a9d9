#include "collectives/executor.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>

#include "core/algorithms/ring.h"
#include "support/memory_transport.h"

namespace crosstalk::collectives {
namespace {

// Runs one verified all-reduce. Returns the number of wrong elements, or -1 if the ranks deadlock.
// `seed_of` returns the seed of each rank's payload.
template <typename SeedOf>
std::int64_t run_summing(std::uint32_t ranks, Bytes size, std::uint32_t channels, SeedOf seed_of,
                         Datatype type = Datatype::float32) {
  test::MemoryFabric fabric;
  std::deque<test::MemoryTransport> transports;
  std::deque<Executor> executors;
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    const Schedule schedule = ring_all_reduce({ranks, size, channels, type}, {rank});
    executors.emplace_back(schedule, transports.emplace_back(fabric, rank, schedule),
                           Payload(type, rank, ranks, seed_of(rank)));
    executors.back().begin({3, true});
  }
  for (bool moved = true; moved;) {
    moved = false;
    for (std::uint32_t rank = 0; rank < ranks; ++rank) {
      moved |= executors[rank].advance();
      moved |= transports[rank].poll();
    }
  }
  std::int64_t wrong = 0;
  for (const Executor& executor : executors) {
    Counters counters;
    executor.add_counters(counters);
    wrong += counters.wrong;
  }
  return std::ranges::all_of(executors, &Executor::finished) ? wrong : -1;
}

TEST(Executor, SumsAreRightForEveryRankCountAtSizesThatDoNotDivide) {
  for (std::uint32_t ranks = 2; ranks <= 64; ++ranks) {
    const Bytes size = sizeof(float) * (ranks % 2 == 0 ? 20'011 : ranks - 2);
    EXPECT_EQ(run_summing(ranks, size, 2, [](std::uint32_t) { return 1; }), 0) << ranks;
  }
}

TEST(Executor, EveryDatatypeSumsExactlyAndDetectsWrongInput) {
  for (const Datatype type : {Datatype::float16, Datatype::bfloat16, Datatype::int32}) {
    for (const std::uint32_t ranks : {2, 5, 70}) {
      const Bytes size = element_bytes(type) * 9'001;
      EXPECT_EQ(run_summing(ranks, size, 2, [](std::uint32_t) { return 1; }, type), 0);
      EXPECT_GT(run_summing(
                    ranks, size, 2, [](std::uint32_t rank) { return rank == 1 ? 9 : 1; }, type),
                2000);
    }
  }
}

TEST(Executor, FourSlotsSufficeOverSeveralLoops) {
  EXPECT_EQ(run_summing(3, 13 * kMiB + 4, 1, [](std::uint32_t) { return 1; }), 0);
}

TEST(Executor, ARankWithWrongInputMakesNearlyEveryElementWrong) {
  EXPECT_GT(run_summing(4, 4000, 1, [](std::uint32_t rank) { return rank == 2 ? 9 : 1; }), 3900);
}

}  // namespace
}  // namespace crosstalk::collectives
