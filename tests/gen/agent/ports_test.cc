#include "gen/agent/ports.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "core/net/handshake.h"
#include "support/plans.h"

namespace crosstalk::agent {
namespace {

// Each sender draws one of 1,000 listening ports at random. If senders drew first, about 40 of them
// would take a receiver's.
TEST(FlowEnds, NoneTakesTheListeningPortThatWasChosenForAnother) {
  std::vector<SteadyFlow> flows;
  for (std::uint32_t number = 0; number < 200; ++number) {
    const TcpPorts chosen{static_cast<std::uint16_t>(kDefaultPorts.source.first + number),
                          static_cast<std::uint16_t>(kDefaultPorts.listening.first + number)};
    flows.push_back({.number = number,
                     .to = 1,
                     .rate = BitRate{1e6},
                     .message = kKiB,
                     .label = number,
                     .tcp_ports = chosen});
  }
  Plan plan = test::plan_of({test::workload_of("tcp", ShuffleSpec{.burst = kMiB}, 1)});
  plan.workloads[0].ranks.assign(2, {.transport_kind = TransportKind::kernel});
  // Copies of this test may run at once, so each has a loopback address of its own.
  const protocol::Configure configuration{
      .control_address = fmt::format("127.77.{}.{}", ::getpid() / 256 % 256, ::getpid() % 256)};
  Ports ports(plan, 0, configuration);

  const std::vector<LocalFlowEnd> ends = ports.make_flow_ends(flows, {});

  EXPECT_EQ(ends.size(), 2 * flows.size());
  for (const auto& [local_rank, flow, work] : ends) {
    if (local_rank->rank == flow->to) {
      EXPECT_EQ(unpack_endpoint<ListenerInfo>(work->endpoint()).front().port,
                kDefaultPorts.listening.first + flow->number);
    }
  }
}

}  // namespace
}  // namespace crosstalk::agent
