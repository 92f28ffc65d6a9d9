#include <fmt/core.h>
#include <gmock/gmock.h>

#include "gen/commands/switch_counters_text.h"
#include "gen/counters/exposition.h"
#include "gen/counters/host_sources.h"
#include "gen/scenario/scenario.h"
#include "support/plans.h"

// Reads lines as real exporters write them, through the tables that a user would write.

namespace crosstalk::counters {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

Plan plan_with_switch(const std::string& keys, const std::string& before = "") {
  return scenario::resolve({"s.toml", "hosts = 'h[1-2]'\n" + before +
                                          "\n[[collective]]\nsize = '1MiB'\n[[switch]]\nurl = "
                                          "'http://leaf.invalid/metrics'\nname = 'leaf'\n" +
                                          keys});
}

std::vector<std::string> readings_with(const std::string& keys, std::string_view text) {
  std::vector<std::string> lines;
  for (const Reading& each : ExpositionReader(plan_with_switch(keys).switches.at(0)).read(text)) {
    lines.push_back(fmt::format("{} {} {} {}{}", each.id.port.text(), name_of(each.id.counter_kind),
                                each.id.priority, each.value,
                                each.peer.empty() ? "" : " to " + each.peer));
  }
  return lines;
}

TEST(Presets, SonicThroughGnmicHasItsPortsAndQueuesInTheNames) {
  EXPECT_THAT(
      readings_with("preset = 'sonic-gnmic'", R"(
COUNTERS_Ethernet_Ethernet8_SAI_PORT_STAT_PFC_3_RX_PKTS{source="l1",subscription_name="counters"} 7 1700000000000
COUNTERS_Ethernet_Queues_Ethernet8_3_SAI_QUEUE_STAT_BYTES{source="l1",subscription_name="counters"} 9 1700000000000
)"),
      UnorderedElementsAre("l1/Ethernet8 pauses_received 3 7", "l1/Ethernet8 bytes_sent 3 9"));
}

TEST(Presets, OpenConfigHasTwoPortLabelsNamedQueuesAndLldp) {
  constexpr std::string_view kText = R"(
interfaces_interface_state_counters_in_octets{interface_name="Ethernet1/1",source="l1"} 5
qos_interfaces_interface_output_queues_queue_state_transmit_octets{interface_interface_id="Ethernet1/1",queue_name="AF3",source="l1"} 6
lldp_interfaces_interface_neighbors_neighbor_state_system_name{interface_name="Ethernet1/1",neighbor_id="4",source="l1",system_name="h1.example"} 1
)";
  EXPECT_THAT(readings_with("preset = 'openconfig'\npriorities = { AF3 = 3 }", kText),
              UnorderedElementsAre("l1/Ethernet1/1 bytes_received -1 5 to h1.example",
                                   "l1/Ethernet1/1 bytes_sent 3 6 to h1.example"));
  ExpositionReader reader(plan_with_switch("preset = 'openconfig'").switches.at(0));
  EXPECT_EQ(reader.read(kText).size(), 1U);
  EXPECT_THAT(reader.warnings(), ElementsAre(HasSubstr("AF3")));
}

TEST(Presets, SnmpNamesItsSwitchAndCountsPfcInThirtyTwoBits) {
  const auto readings =
      ExpositionReader(plan_with_switch("preset = 'snmp'").switches.at(0)).read(R"(
ieee8021PfcRequests{ifIndex="1",ifName="Et1"} 4
ifHighSpeed{ifIndex="1",ifName="Et1"} 400000
sysName{sysName="l1"} 1
)");
  ASSERT_EQ(readings.size(), 2U);
  EXPECT_EQ(readings[0].id, (CounterId{{true, "l1", "Et1"}, CounterKind::pfc_frames_sent}));
  EXPECT_EQ(readings[0].bits, 32);
  EXPECT_EQ(readings[1].value, 400'000'000'000U);
}

TEST(Presets, AScenarioReplacesOneKindOfCounterAndKeepsTheRest) {
  EXPECT_THAT(readings_with("preset = 'sonic'\ncounters.crc_errors = 'fcs'", R"(
sonic_interface_speed_bytes{device="Ethernet0"} 5e10
sonic_interface_receive_errs_total{device="Ethernet0",type="error"} 3
fcs{device="Ethernet0"} 2
)"),
              UnorderedElementsAre("leaf/Ethernet0 speed_bps -1 400000000000",
                                   "leaf/Ethernet0 crc_errors -1 2"));
}

TEST(Presets, AMetricCanHaveItsOwnUnitAndQueueNumbers) {
  EXPECT_THAT(
      readings_with(
          "counters.queue_bytes = { metric = 'cells', scale = 254, priorities = { 4 = 3 } }",
          "cells{port=\"a\",priority=\"4\"} 10\n"),
      ElementsAre("leaf/a queue_bytes 3 2540"));
}

TEST(Presets, AMappedMetricThatGivesNoSampleIsNamedInAWarning) {
  ExpositionReader reader(
      plan_with_switch(
          "counters = { bytes_sent = 'tx', ecn_marked = 'marks', discards_out = 'drops' }")
          .switches.at(0));
  reader.read("tx{port=\"a\"} 1\nmarks{interface=\"a\"} 1\n");
  EXPECT_THAT(reader.warnings(), UnorderedElementsAre(HasSubstr("marks"), HasSubstr("drops")));
}

TEST(Presets, AnUnknownOneIsRefusedWithASuggestion) {
  EXPECT_THAT(test::error_of([] { plan_with_switch("preset = 'sonik'"); }), HasSubstr("sonic"));
}

TEST(Presets, ThePhaseIsLongEnoughByDefaultAndAShorterOneGetsAWarning) {
  const std::array found{std::set<FoundCounter>{{CounterKind::pauses_sent, true, 2s},
                                                {CounterKind::bytes_sent, true, 11s}}};
  const Plan by_default = plan_with_switch("preset = 'sonic-gnmic'");
  EXPECT_EQ(by_default.timing.phase, 22s);
  EXPECT_THAT(controller::warn_of_slow_counters(by_default, found), IsEmpty());
  EXPECT_THAT(controller::switch_counters_text(by_default, found),
              HasSubstr("pauses_sent by priority. They are updated every 2.00 s"));
  EXPECT_THAT(controller::warn_of_slow_counters(
                  plan_with_switch("preset = 'sonic-gnmic'", "plan.phase = '5s'"), found),
              ElementsAre(testing::AllOf(HasSubstr("bytes_sent by priority"),
                                         HasSubstr("plan.phase=22s"))));
}

TEST(BondCounters, MembersAreSummedAndTheirPausedTimesAveraged) {
  const PortId bond{false, "h1", "bond0"};
  const auto member = [&](std::uint64_t bytes, std::uint64_t paused) {
    return std::vector<Reading>{
        {.id = {bond, CounterKind::bytes_sent}, .value = bytes},
        {.id = {bond, CounterKind::paused_ns, 3}, .value = paused, .scale = 1000}};
  };
  std::map<CounterKind, std::int64_t> values;
  for (const Reading& each : combine_members(std::array{member(5, 100), member(7, 0)})) {
    values[each.id.counter_kind] = static_cast<std::int64_t>(each.value) * each.scale;
  }
  EXPECT_THAT(values, ElementsAre(std::pair{CounterKind::bytes_sent, 12},
                                  std::pair{CounterKind::paused_ns, 50'000}));
}

}  // namespace
}  // namespace crosstalk::counters
