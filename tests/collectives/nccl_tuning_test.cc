// The expected values were worked out by hand from NCCL 2.30's graph/tuning.cc, for hosts with one
// GPU and one 400G NIC.

#include "core/algorithms/nccl_tuning.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <map>

namespace crosstalk::collectives {
namespace {

using FirstSizes = std::map<Bytes, std::string>;

// The powers of two from which each choice applies.
FirstSizes choices_on(std::uint32_t hosts) {
  FirstSizes choices;
  for (Bytes size = 8; size <= 16 * kGiB; size *= 2) {
    const NcclChoice choice = nccl_choice({.size = size, .ranks = hosts});
    const std::string name = fmt::format("{} {}", choice.algorithm, name_of(choice.protocol));
    if (choices.empty() || choices.rbegin()->second != name) {
      choices[size] = name;
    }
  }
  return choices;
}

FirstSizes usual_order(Bytes tree_ll128, Bytes ring_ll128, Bytes ring_simple) {
  return {{8, "tree ll"},
          {tree_ll128, "tree ll128"},
          {ring_ll128, "ring ll128"},
          {ring_simple, "ring simple"}};
}

TEST(NcclChoice, AnAllReduceChangesAtNcclsSizes) {
  EXPECT_EQ(choices_on(4), (FirstSizes{{8, "tree ll"},
                                       {64 * kKiB, "ring ll"},
                                       {kMiB, "ring ll128"},
                                       {32 * kMiB, "ring simple"}}));
  EXPECT_EQ(choices_on(8), usual_order(128 * kKiB, 2 * kMiB, 64 * kMiB));
  EXPECT_EQ(choices_on(16), usual_order(128 * kKiB, 16 * kMiB, 128 * kMiB));
  EXPECT_EQ(choices_on(64), usual_order(256 * kKiB, 64 * kMiB, 512 * kMiB));
  EXPECT_EQ(choices_on(256), usual_order(256 * kKiB, 512 * kMiB, 2 * kGiB));
}

TEST(NcclChoice, ThePredictedTimesAreNccls) {
  EXPECT_NEAR(nccl_choice({.size = kMiB, .ranks = 8}).micros, 164.3, 0.05);
  EXPECT_NEAR(nccl_choice({.size = kGiB, .ranks = 8}).micros, 39'433, 0.5);
  EXPECT_NEAR(nccl_choice({.size = kMiB, .ranks = 64}).micros, 215.3, 0.05);
  EXPECT_NEAR(nccl_choice({.size = kGiB, .ranks = 64}).micros, 46'522, 0.5);
}

TEST(NcclChoice, AGivenAlgorithmOrProtocolIsKept) {
  const NcclChoice ring = nccl_choice({.size = 25 * kMiB, .ranks = 64, .algorithm = "ring"});
  EXPECT_EQ(ring.algorithm, "ring");
  EXPECT_NE(ring.protocol, Protocol::simple);
  EXPECT_EQ(nccl_choice({.size = 8, .protocol = Protocol::simple}).protocol, Protocol::simple);
  EXPECT_EQ(nccl_choice({.op = Op::all_gather, .size = kKiB, .ranks = 64}).algorithm, "ring");
}

TEST(NcclChannels, FollowTheNicsAndTheirRate) {
  EXPECT_EQ(nccl_channels(1, {400e9}), 4U);
  EXPECT_EQ(nccl_channels(8, {400e9}), 16U);
  EXPECT_EQ(nccl_peer_channels(2, 1, {400e9}), 4U);
  EXPECT_EQ(nccl_peer_channels(2, 1, {800e9}), 8U);
  EXPECT_EQ(nccl_peer_channels(64, 1, {400e9}), 1U);
}

}  // namespace
}  // namespace crosstalk::collectives
