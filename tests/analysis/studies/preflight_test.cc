#include "analysis/studies/doctor/preflight.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Port healthy_port() {
  std::string usual_priorities;
  for (int dscp = 0; dscp < 64; ++dscp) {
    usual_priorities += std::to_string(dscp / 8);
  }
  return {.firmware = "28.39.1002",
          .qos = Qos{1 << 3, usual_priorities},
          .mtu = 4096,
          .link_rate = BitRate{400e9},
          .pcie_rate = BitRate{504e9},
          .pcie_lanes = 16,
          .pcie_max_lanes = 16,
          .numa_node = 0,
          .gid_index = 3};
}

// There are three hosts. Each has two working ports, and an unused port between them.
class Doctor : public testing::Test {
 protected:
  Doctor() {
    const PortInfo spare{.name = "mlx5_1", .why_no_rdma = {"its link is down", "check its cable"}};
    for (const char* name : {"a", "b", "c"}) {
      preflight.hosts.push_back({name,
                                 {{{"mlx5_0", healthy_port(), Port{.mtu = 9000}},
                                   spare,
                                   {"mlx5_2", healthy_port(), Port{.mtu = 9000}}}}});
    }
  }

  std::vector<PortInfo>& ports_of_b() { return preflight.hosts[1].host_info.ports; }

  std::vector<std::string> problems() const {
    std::vector<std::string> lines;
    for (const Finding& finding : assess_preflight(preflight).findings) {
      EXPECT_FALSE(finding.advice.empty());
      lines.push_back(std::string(name_of(finding.code)) + " " + join(finding.where, ",") + ": " +
                      finding.evidence);
    }
    return lines;
  }

  PreflightData preflight{.roce_dscp = 26};
};

TEST_F(Doctor, AnErrorsCauseAndRemedyAreKeptApartWhateverTheirPunctuation) {
  preflight.lost_agents = {{"d", {"ssh said: denied; try again", "add your key; then retry"}}};
  const std::vector<Finding> findings = assess_preflight(preflight).findings;
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings[0].evidence, "ssh said: denied; try again");
  EXPECT_EQ(findings[0].advice, "add your key; then retry");
}

TEST_F(Doctor, APodsMissingCapabilityCpuLimitAndVirtualFunctionAreNamed) {
  HostInfo& pod = preflight.hosts[1].host_info;
  pod.in_pod = true;
  pod.cpu_limit = 16;
  pod.ports[0].is_virtual_function = true;
  EXPECT_THAT(problems(), IsEmpty());
  EXPECT_THAT(assess_preflight(preflight).warnings,
              ElementsAre(HasSubstr("b/mlx5_0: a virtual function hides")));
  pod.cpu_limit = 2;
  EXPECT_THAT(problems(), ElementsAre(HasSubstr("b: a CPU limit of 2 cores")));
  pod.cpu_limit.reset();
  pod.memlock = 8 * kMiB;
  EXPECT_THAT(assess_preflight(preflight).findings.at(0).advice, HasSubstr("IPC_LOCK"));
}

TEST_F(Doctor, AnAddressIsADuplicateUnlessTheAgentsShareANamespace) {
  for (NamedHostInfo& host : preflight.hosts) {
    Port port = healthy_port();
    port.address = host.name == "c" ? "198.18.0.3" : "198.18.0.1";
    host.host_info.ports[0].rdma = port;
  }
  EXPECT_THAT(problems(), IsEmpty());
  preflight.hosts[1].host_info.network_id = "another";
  EXPECT_THAT(
      problems(),
      ElementsAre(
          "host_not_ready a/mlx5_0,b/mlx5_0: more than one port has the address 198.18.0.1"));
}

TEST_F(Doctor, LinkPauseIsAFaultBesidePfcAndOtherwiseAWarning) {
  for (const std::uint8_t lossless : std::array<std::uint8_t, 2>{0, 8}) {
    Port port = healthy_port();
    port.qos = Qos{lossless};
    port.link_pause = true;
    for (NamedHostInfo& host : preflight.hosts) {
      host.host_info.ports[0].rdma = port;
    }
    EXPECT_EQ(problems().size(), lossless != 0 ? 1U : 0U);
    EXPECT_EQ(assess_preflight(preflight).warnings.size(), lossless != 0 ? 0U : 1U);
  }
}

RC_GTEST_PROP(DscpPriorities, AnyMapIsDecodedAndOtherTrafficNeverGivesAWrongOne, ()) {
  const double on_wire = 1 + *rc::gen::inRange(1, 15) / 100.0;
  std::array<int, kDscpsInAStep> priorities{};
  std::array steps{DscpStepCounts{{1e6, 2e6, 4e6, 8e6}}, DscpStepCounts{{8e6, 4e6, 2e6, 1e6}}};
  for (std::size_t index = 0; index < kDscpsInAStep; ++index) {
    priorities.at(index) = *rc::gen::inRange(0, 4);
    for (auto& [payloads, counted] : steps) {
      counted.at(priorities.at(index)) += on_wire * payloads.at(index);
    }
  }
  RC_ASSERT(decode_priorities(steps) == priorities);
  const int disturbed = *rc::gen::inRange(0, 8);
  for (int tenths = 0; tenths < 100; ++tenths) {
    for (DscpStepCounts& step : steps) {
      step.counted.at(disturbed) += 1e5;
    }
    RC_ASSERT(decode_priorities(steps).value_or(priorities) == priorities);
  }
}

TEST_F(Doctor, ASwitchThatPausesAnotherPriorityThanTheNicsIsFound) {
  MeasuredPriorities measured{"a", Qos{1 << 3, std::string(64, '0')}};
  measured.on_switch.fill(0);
  preflight.dscp_priorities = {measured};
  EXPECT_THAT(problems(), IsEmpty());
  measured.on_switch[26] = 3;
  preflight.dscp_priorities = {measured};
  EXPECT_THAT(problems(),
              ElementsAre(HasSubstr("wrong_class a: DSCP 26 has priority 0 on the NIC")));
}

TEST_F(Doctor, IdenticalHostsPassAndASparePortIsLeftOut) {
  EXPECT_THAT(problems(), IsEmpty());
  EXPECT_EQ(assess_preflight(preflight).rows.size(), 6U);
  EXPECT_THAT(preflight_to_text(assess_preflight(preflight)),
              testing::ContainsRegex("b/mlx5_2 +- +400 Gb/s +x16, 504 Gb/s +0 +9000/4096 +3 "
                                     "+28.39.1002 +unlimited +none +3 +- +DSCP +DSCP/8"));
}

TEST_F(Doctor, APortThatDiffersIsNamedAlongWithTheOthersValue) {
  Port different = healthy_port();
  different.firmware = "28.36.1010";
  different.qos = Qos{1 << 3};
  different.numa_node = 1;
  ports_of_b()[2].rdma = different;
  EXPECT_THAT(problems(), ElementsAre("host_mismatch b/mlx5_2: firmware is 28.36.1010 on b/mlx5_2; "
                                      "28.39.1002 on a/mlx5_2, c/mlx5_2",
                                      HasSubstr("host_mismatch b/mlx5_2: trust is")));
  EXPECT_THAT(preflight_to_text(assess_preflight(preflight)), HasSubstr(" 1 * "));
}

TEST_F(Doctor, APortThatIsDownOnOnlyOneHostIsReported) {
  ports_of_b()[0] = ports_of_b()[1];
  ports_of_b()[0].name = "mlx5_0";
  EXPECT_THAT(problems(), ElementsAre("host_not_ready b/mlx5_0: its link is down"));
}

TEST_F(Doctor, AProblemThatAllHostsShareIsStillReported) {
  preflight.roce_dscp = 0;
  for (NamedHostInfo& host : preflight.hosts) {
    Port narrow = healthy_port();
    narrow.pcie_lanes = 8;
    narrow.pcie_rate = BitRate{252e9};
    host.host_info = {{{"mlx5_0", narrow}}, 8 * kMiB};
  }
  EXPECT_THAT(problems(),
              ElementsAre("host_not_ready a,b,c: DSCP 0 has priority 0, for which PFC is off",
                          HasSubstr("may lock only 8 MiB"), HasSubstr("8 of its 16 PCIe lanes")));
}

}  // namespace
}  // namespace crosstalk::analysis
