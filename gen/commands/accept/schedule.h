#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/studies/accept/test_kinds.h"
#include "gen/commands/accept/flows/steering.h"
#include "gen/commands/accept/setup.h"

// Works out which runs each stage of an acceptance test needs, and which NICs take part in each.
// These functions contact nothing. run_plan.h turns a `TestRun` into a `Plan`.

namespace crosstalk::accept {

// The NICs of one pair, ring or incast, as indexes into `AcceptSetup::nics`. Where several NICs
// send to one, the receiver is first.
using NicGroup = std::vector<std::size_t>;

// The flows of one group, in a test of TestTraffic::flows.
struct GroupLoad {
  std::vector<Flow> flows;
  BitRate expected;          // What the flows that stand for RoCE can deliver together.
  bool may_collide = false;  // They cross unknown paths, so a miss does not prove a fault.
};

// One run of one kind of test. Its groups all send at the same time.
struct TestRun {
  std::string name;  // Also the name of the run's folder.
  analysis::TestKind test = analysis::TestKind::bandwidth;
  std::vector<NicGroup> groups;
  Bytes size = 0;
  bool has_limit = true;         // The sweep's smaller sizes are measured but not judged.
  std::vector<GroupLoad> loads;  // One for each group in a test of flows, and otherwise empty.

  analysis::TestTraffic traffic() const { return info_of(test).traffic; }
};

// The rounds of pairs under --quick. With three, every NIC has at least two partners even if it
// sits out a round, which is enough to tell its fault from a partner's.
inline constexpr std::size_t kQuickRounds = 3;

// Splits all pairs of the numbers 0 to `count` - 1 into rounds, and returns the first `max_rounds`.
// No number appears twice in a round.
std::vector<std::vector<NicGroup>> round_robin(std::size_t count, std::size_t max_rounds);
// The rounds in which `count` NICs or rails are paired: all of them, or a few under --quick.
std::size_t pairing_round_count(const AcceptSetup& setup, std::size_t count);
// The runs of the pairs stage on one rail.
std::vector<TestRun> pair_runs(const AcceptSetup& setup, std::size_t rail, const NicGroup& nics,
                               std::size_t rounds);

// Gives the flows of a round their source ports.
using Steerer = std::function<void(Round&)>;

// The stage's runs, without the NICs that are excluded. Empty if too few NICs remain, and for the
// doctor and links stages.
std::vector<TestRun> runs_of(const AcceptSetup& setup, Stage stage, const Steerer& steer_round);

// Divides the rails into batches that can run at full rate at once, as far as their PCIe slots and
// hosts go. With `apart_on_leaves`, rails that share a leaf's uplinks are not in one batch either.
std::vector<std::vector<std::size_t>> rail_batches(const AcceptSetup& setup, bool apart_on_leaves);
// Appends the rail's number to `prefix` if there are several rails.
std::string name_on_rail(const AcceptSetup& setup, std::string_view prefix, std::size_t rail);

// The share of its NICs' rate that each pair or ring of the run can count on. It is below 1 if the
// group crosses uplinks that are slower than the NICs, or too few for all groups.
std::vector<double> fair_shares(const AcceptSetup& setup, const TestRun& run);

void erase_groups_if(TestRun& run, const std::function<bool(const NicGroup&)>& predicate);
// Removes the NICs of lost hosts from the run, and every group that cannot run without them.
void remove_lost_nics(const AcceptSetup& setup, TestRun& run);

}  // namespace crosstalk::accept
