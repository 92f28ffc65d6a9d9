#include "core/algorithms/ring.h"

#include <gtest/gtest.h>

#include <deque>

#include "collectives/executor.h"
#include "support/memory_transport.h"

namespace crosstalk::collectives {
namespace {

std::vector<Bytes> sent_sizes(const Program& program) {
  std::vector<Bytes> sizes;
  for (const Step& step : program) {
    if (!step.to.empty()) {
      sizes.push_back(step.size);
    }
  }
  return sizes;
}

TEST(Ring, LargeSizesGoAsWholeSlices) {
  const Schedule schedule = ring_all_reduce({8, 64 * kMiB, 2}, {3});
  ASSERT_EQ(schedule.programs.size(), 2U);
  EXPECT_EQ(sent_sizes(schedule.programs[0]), std::vector<Bytes>(56, kMiB));
  EXPECT_EQ(sent_sizes(schedule.programs[1]), std::vector<Bytes>(56, kMiB));
}

TEST(Ring, ASmallChunkIsStillTwoMessages) {
  std::vector<Bytes> expected;
  for (int chunk = 0; chunk < 14; ++chunk) {
    expected.insert(expected.end(), {16 * kKiB, 0});
  }
  EXPECT_EQ(sent_sizes(ring_all_reduce({8, 256 * kKiB, 2}, {0}).programs[1]), expected);
}

TEST(Ring, ChannelsAreDroppedForSmallSizes) {
  EXPECT_EQ(ring_all_reduce({4, 128 * kKiB, 4}, {0}).programs.size(), 4U);
  EXPECT_EQ(ring_all_reduce({4, 96 * kKiB, 4}, {0}).programs.size(), 3U);
  EXPECT_EQ(ring_all_reduce({4, 4, 4}, {0}).programs.size(), 1U);
}

TEST(Ring, ThreadsShareOutTheChannels) {
  const Shape ring{4, 64 * kMiB, 5};
  EXPECT_EQ(ring_all_reduce(ring, {1, 0, 2}).outbound,
            (std::vector<StreamKey>{{2, 0}, {2, 2}, {2, 4}}));
  EXPECT_EQ(ring_all_reduce(ring, {1, 1, 2}).inbound, (std::vector<StreamKey>{{0, 1}, {0, 3}}));
  EXPECT_EQ(ring_all_reduce(ring, {1, 1, 2}).programs[1][0].offset,
            ring_all_reduce(ring, {1}).programs[3][0].offset);
}

// Gives the elements found wrong, or -1 if the ranks deadlock. `seed_of` gives each rank's payload.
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
    executor.count(counters);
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

TEST(Executor, EveryDatatypeSumsExactlyAndShowsAStrangersInput) {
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

TEST(Executor, ARankWithOtherInputMakesNearlyEveryElementWrong) {
  EXPECT_GT(run_summing(4, 4000, 1, [](std::uint32_t rank) { return rank == 2 ? 9 : 1; }), 3900);
}

}  // namespace
}  // namespace crosstalk::collectives
