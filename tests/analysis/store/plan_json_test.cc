// Tests that a plan survives being stored, and how a stored plan from another version is read.

#include "analysis/store/plan_json.h"

#include <gmock/gmock.h>

#include "support/plans.h"

namespace crosstalk::analysis {
namespace {

TEST(StoredPlan, EveryKindOfWorkloadIsReadBackUnchanged) {
  Plan plan;
  for (const WorkloadKind kind : all_workload_kinds()) {
    const Rank rank{.nic = "eth0", .port = Port{.qos = Qos{8, "0-3"}, .link_rate = BitRate{4e11}}};
    plan.workloads.push_back(
        {.name = std::string(name_of(kind)), .spec = default_spec_of(kind), .ranks = {rank}});
    EXPECT_EQ(workload_kind_of(plan.workloads.back().spec), kind);
  }
  EXPECT_TRUE(plan_from_json(plan_to_json(plan)) == plan);
}

TEST(StoredPlan, AMissingFieldTakesItsDefault) {
  const Plan expected{.timing = {.rounds = 2}, .workloads = {{.spec = ProbeSpec{}}}};
  EXPECT_TRUE(plan_from_json(R"({"rounds": 2, "workloads": [{"kind": "probe"}]})") == expected);
}

TEST(StoredPlan, AnUnknownKindOperationOrAlgorithmIsRefused) {
  for (const std::string field : {"kind", "op", "algorithm"}) {
    const std::string json = R"({"workloads": [{")" + field + R"(": "future"}]})";
    EXPECT_THAT(test::error_of([&] { plan_from_json(json); }),
                testing::AllOf(testing::HasSubstr("future"), testing::HasSubstr("upgrade")));
  }
}

}  // namespace
}  // namespace crosstalk::analysis
