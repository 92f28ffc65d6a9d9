#pragma once

#include "analysis/studies/accept/acceptance.h"
#include "gen/commands/accept/setup.h"

// The runs of an acceptance test, as pure data.

namespace crosstalk::accept {

// NICs, by their places on the bench: a pair, a ring, or an incast with its receiver first.
using Group = std::vector<std::size_t>;

// One run. Its groups have no NIC in common, and all send at once.
struct TestRun {
  std::string name;  // Also its folder's.
  analysis::TestKind test = analysis::TestKind::bandwidth;
  std::vector<Group> groups;
  Bytes size = 0;
  bool judged = true;  // A sweep's small sizes are only measured.
};

// Each NIC then has two partners or more, which tells its fault from theirs.
inline constexpr std::size_t kQuickRounds = 3;

// Whether the test runs a ring beside TCP.
constexpr bool is_contest(analysis::TestKind test) {
  return test == analysis::TestKind::tcp_outside || test == analysis::TestKind::tcp_inside;
}

// Rounds of disjoint pairs of 0 to `count` - 1, in which every two meet once.
std::vector<std::vector<Group>> round_robin(std::size_t count);

// None if too few NICs are left.
std::vector<TestRun> steps_of(const AcceptSetup& setup, Stage part);

// Without those NICs, and without the groups that need them.
TestRun step_without(TestRun step, const std::set<std::size_t>& nics);

// Each group has this many workloads, in the groups' order.
std::size_t workloads_in(analysis::TestKind test, const Group& group);
Plan plan_of(const AcceptSetup& setup, const TestRun& step);

// Each stage's runs and time, and their total, if nothing needs a retest.
std::string forecast(const AcceptSetup& setup);

}  // namespace crosstalk::accept
