#include "core/algorithms/ring.h"

#include <gtest/gtest.h>

#include <vector>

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

TEST(Ring, LargeSizesAreSentAsFullSlices) {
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

TEST(Ring, EachChannelVisitsAHostsRanksFromAnotherNic) {
  const Shape ring{.ranks = 6, .size = kMiB, .max_channels = 3, .rotated_nics = 3};
  EXPECT_EQ(ring_all_reduce(ring, {0}).outbound, (std::vector<StreamKey>{{1, 0}, {4, 1}, {1, 2}}));
  EXPECT_EQ(ring_all_reduce(ring, {0}).inbound, (std::vector<StreamKey>{{5, 0}, {2, 1}, {2, 2}}));
}

TEST(Ring, TheChannelsOfOneNicGoToDifferentThreads) {
  const Shape ring{.ranks = 4, .size = kMiB, .max_channels = 4, .rotated_nics = 2};
  EXPECT_EQ(ring_all_reduce(ring, {1, 0, 2}).outbound, (std::vector<StreamKey>{{2, 0}, {0, 3}}));
  EXPECT_EQ(ring_all_reduce(ring, {1, 1, 2}).outbound, (std::vector<StreamKey>{{0, 1}, {2, 2}}));
}

TEST(Ring, ChannelsAreDividedAmongThreads) {
  const Shape ring{4, 64 * kMiB, 5};
  EXPECT_EQ(ring_all_reduce(ring, {1, 0, 2}).outbound,
            (std::vector<StreamKey>{{2, 0}, {2, 2}, {2, 4}}));
  EXPECT_EQ(ring_all_reduce(ring, {1, 1, 2}).inbound, (std::vector<StreamKey>{{0, 1}, {0, 3}}));
  EXPECT_EQ(ring_all_reduce(ring, {1, 1, 2}).programs[1][0].offset,
            ring_all_reduce(ring, {1}).programs[3][0].offset);
}

}  // namespace
}  // namespace crosstalk::collectives
