#pragma once

#include <map>
#include <optional>
#include <vector>

#include "gen/commands/accept/judging.h"

// Runs and judges the tests of the bisection, incast and interference stages.

namespace crosstalk::accept {

class FlowTests {
 public:
  explicit FlowTests(const AcceptSetup& setup) : setup_(setup) {}

  // Returns one result for each of the run's groups, in order.
  std::vector<GroupResult> measure(const TestRun& run, FlowRunner& runner);
  // Says in which priorities the counters saw RoCE and TCP. Empty if they did not show both.
  std::string observed_priorities() const;

 private:
  std::vector<BitRate> measure_tcp_alone(const TestRun& run, FlowRunner& runner);
  void require_separate_priorities(GroupResult& result) const;

  const AcceptSetup& setup_;
  std::optional<std::map<Dscp, int>> priorities_;  // Unset until each class has run alone once.
};

// TCP alone must show that it can fill a port. The first such run also shows the classes'
// priorities, so it lasts a whole phase, for the sake of slow counters.
Timing tcp_alone_timing(const AcceptSetup& setup);

// Says on which ports RoCE left TCP almost nothing. Empty if there were none.
std::string starvation_remark(std::span<const analysis::TestResult> results);

}  // namespace crosstalk::accept
