#include "gen/commands/load_scaling.h"

#include <gtest/gtest.h>

#include "core/model/ceiling.h"
#include "support/plans.h"

namespace crosstalk::scenario {
namespace {

TEST(LoadScaling, UnderSkewTheHotReceiverLimitsWhatAllSendersCanOffer) {
  WorkloadPlan shuffle = test::workload_of(
      "load", ShuffleSpec{.burst = 256 * kKiB, .connections = 1, .skew = Skew{100, 2}}, 4);
  for (Rank& rank : shuffle.ranks) {
    rank.transport_kind = TransportKind::kernel;
    rank.port = Port{.mtu = 1500, .link_rate = BitRate{100e6}};
  }
  shuffle.ceiling = ceiling_of(shuffle);
  // Three senders each send 100 parts in 102 to the hot receiver, and together fill its port. A
  // budget offers that same rate from all four senders.
  constexpr double kPayloadRate = 100e6 * 1448 / 1538;
  EXPECT_DOUBLE_EQ(max_load(shuffle).per_second, 4 * 1.02 / 3 * kPayloadRate);
}

}  // namespace
}  // namespace crosstalk::scenario
