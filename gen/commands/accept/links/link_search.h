#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/studies/accept/acceptance.h"
#include "gen/commands/accept/links/round_planner.h"
#include "gen/commands/accept/links/steering_check.h"

// Loads links until each has passed, or the misses point at it.
//
// A link passes only on evidence: a trial asked it for its full rate, and the flows delivered that
// without loss. A trial that misses casts suspicion on those of its links that have never carried
// as much. Host links, and then uplinks, go through these steps:
//
//   survey    Loads every wanted link, with as many trials at once as the fabric can carry.
//   retest    Repeats each miss with the same ports, apart from other trials. A miss can come from
//             another trial, if its acknowledgements queue on that trial's slow link.
//   confirm   Loads each suspect again, together with links that have passed. Those flows differ
//             from a passing trial only in the suspect. Misses are retested, and this step repeats
//             while it finds new paths to try.
//
// link_blame.h then turns the evidence into findings.

namespace crosstalk::accept {

struct TrialRecord {
  Trial trial;
  std::vector<LinkLoad> loads;
  std::vector<analysis::TestTry> tries;  // A miss has two.
  BitRate payload;                       // What the last try delivered.
  // Whether a try lost packets that congestion at a slow link cannot account for.
  bool has_random_loss = false;

  analysis::Verdict first_verdict() const { return tries.front().verdict; }
  analysis::Verdict last_verdict() const { return tries.back().verdict; }
};

struct LinkEvidence {
  double carried = 0;                 // The highest rate that it was asked for and delivered.
  analysis::DirectionResult result;   // Set once it has carried its full rate.
  std::size_t trials = 0;             // How many tries crossed it.
  std::vector<std::size_t> failures;  // The trials over it whose last try failed.

  bool has_passed() const { return result.verdict == analysis::Verdict::pass; }
};

class LinkSearch {
 public:
  // Both must outlive this object.
  LinkSearch(const AcceptSetup& setup, FlowRunner& runner);

  // Takes a pass from an earlier test, so that the link is not tested again.
  void keep_pass(DirectedLink link, const analysis::DirectionResult& result);
  void test_host_links();
  void test_uplinks();

  const LinkMap& links() const { return links_; }
  const std::vector<TrialRecord>& trials() const { return trials_; }
  const LinkEvidence& evidence_on(DirectedLink link) const { return evidence_[link]; }
  double full_rate_of(DirectedLink link) const { return full_rates_[link]; }
  // The trial's links that have never carried as much as it asked of them.
  std::vector<DirectedLink> suspects_in(std::span<const LinkLoad> loads) const;
  // Whether the uplinks were all slower than the speed that was only assumed for them.
  bool assumed_speed_is_doubtful() const { return assumed_speed_is_doubtful_; }

 private:
  std::vector<DirectedLink> untested_links(bool uplinks) const;
  std::optional<int> cost_of(DirectedLink link) const;
  LinkCost link_cost() const;
  // Each of these returns the indexes of the trials that it added.
  std::vector<std::size_t> survey(std::span<const DirectedLink> wanted);
  std::vector<std::size_t> run_new(Round round, std::string_view purpose);
  void run(std::span<const std::size_t> trials, std::string_view purpose);
  void add_try(TrialRecord& record, std::span<const analysis::FlowRecord> flows,
               const std::string& run, const SteeringCheck& steering);
  void retest_misses(std::span<const std::size_t> trials);
  void confirm(std::span<const DirectedLink> wanted);
  std::vector<Trial> plan_confirmations(std::span<const DirectedLink> wanted) const;

  const AcceptSetup& setup_;
  FlowRunner& runner_;
  LinkMap links_;
  std::vector<LinkEvidence> evidence_;
  std::vector<double> full_rates_;
  std::vector<bool> is_isolated_;  // It is the only suspect of a trial that failed.
  std::vector<TrialRecord> trials_;
  std::size_t runs_ = 0;
  bool assumed_speed_is_doubtful_ = false;
};

// A slow link needs longer than the profile's phase to carry enough packets to show a loss of 1%.
Timing link_timing(const AcceptSetup& setup);

}  // namespace crosstalk::accept
