#pragma once

#include <set>
#include <string>
#include <vector>

#include "analysis/studies/accept/test_kinds.h"
#include "gen/commands/accept/setup.h"

// Works out which runs each stage of an acceptance test needs, and which NICs take part in each.
// These functions contact nothing. run_plan.h turns a `TestRun` into a `Plan`.

namespace crosstalk::accept {

// The NICs of one pair, ring or incast, as indexes into `AcceptSetup::nics`. In an incast, the
// receiver is first.
using NicGroup = std::vector<std::size_t>;

// One run of one kind of test. Its groups have no NIC in common, and all send at the same time.
struct TestRun {
  std::string name;  // Also the name of the run's folder.
  analysis::TestKind test = analysis::TestKind::bandwidth;
  std::vector<NicGroup> groups;
  Bytes size = 0;
  bool has_limit = true;  // The sweep's smaller sizes are measured but not judged.

  analysis::TestTraffic traffic() const { return info_of(test).traffic; }
};

// The rounds of pairs under --quick. With three, every NIC has at least two partners even if it
// sits out a round, which is enough to tell its fault from a partner's.
inline constexpr std::size_t kQuickRounds = 3;

// Splits all pairs of the numbers 0 to `count` - 1 into rounds. No number appears twice in a round.
std::vector<std::vector<NicGroup>> round_robin(std::size_t count);

// The stage's runs, without the NICs that are excluded. Empty if too few NICs remain.
std::vector<TestRun> runs_of(const AcceptSetup& setup, Stage stage);

// Removes `nics` from the run, and then every group that cannot run without them.
TestRun without_nics(TestRun run, const std::set<std::size_t>& nics);

}  // namespace crosstalk::accept
