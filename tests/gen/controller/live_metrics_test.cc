#include "gen/controller/live_metrics.h"

#include <gmock/gmock.h>

#include "support/plans.h"

namespace crosstalk {
namespace {

TEST(LiveMetricsLabels, AreEscapedAndMadeValidUtf8) {
  Plan plan = test::plan_of({test::workload_of("ring", CollectiveSpec{}, 2)});
  plan.name = "caf\xe9\"";
  controller::LiveMetrics metrics(IpAddress::parse("127.0.0.1").value_or(IpAddress{}), 0);
  metrics.begin_phase(plan, {0, {0}});
  EXPECT_THAT(metrics.scrape(), testing::HasSubstr("{run=\"caf\uFFFD\\\"\","));
}

}  // namespace
}  // namespace crosstalk
