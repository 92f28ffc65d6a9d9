#include "gen/commands/accept/links/link_search.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/util/random.h"
#include "gen/commands/accept/flows/flow_totals.h"

namespace crosstalk::accept {
namespace {

using analysis::Verdict;

constexpr int kMaxConfirmationPasses = 4;
// A few bad links cannot fail more trials than this, if no other trial passes.
constexpr std::size_t kMaxTrialsOfFewFaults = 16;
// A trial then sees fewer than kMinLostPackets of a 1% loss with a chance of 0.3%.
constexpr Bytes kMinPacketsPerTrial = 1000;

}  // namespace

Timing link_timing(const AcceptSetup& setup) {
  BitRate slowest = setup.median_link_rate;
  for (const FabricLeaf& leaf : setup.fabric.leaves) {
    slowest = leaf.uplinks.empty() ? slowest : std::min(slowest, leaf.uplink_rate);
  }
  Timing timing = flow_timing(setup.options.profile.phase);
  const Nanos needed =
      from_seconds(seconds_for(kMinPacketsPerTrial * setup.nics.front().port.mtu, slowest));
  timing.phase = std::max(timing.phase, needed - timing.warmup);
  return timing;
}

LinkSearch::LinkSearch(const AcceptSetup& setup, FlowRunner& runner)
    : setup_(setup),
      runner_(runner),
      links_(setup),
      evidence_(links_.count()),
      full_rates_(full_rates_of(setup)),
      is_isolated_(links_.count()) {}

void LinkSearch::keep_pass(DirectedLink link, const analysis::DirectionResult& result) {
  evidence_[link].carried = full_rates_[link];
  evidence_[link].result = result;
}

std::vector<DirectedLink> LinkSearch::untested_links(bool uplinks) const {
  std::vector<DirectedLink> untested;
  for (DirectedLink link = 0; link < links_.count(); ++link) {
    if (links_.is_uplink(link) == uplinks && !evidence_[link].has_passed()) {
      untested.push_back(link);
    }
  }
  return untested;
}

void LinkSearch::test_host_links() {
  const std::vector<DirectedLink> wanted = untested_links(false);
  retest_misses(survey(wanted));
  confirm(wanted);
}

void LinkSearch::test_uplinks() {
  const std::vector<DirectedLink> wanted = untested_links(true);
  const std::vector<std::size_t> surveyed = survey(wanted);
  if (setup_.fabric.uplink_rate_is_assumed && !surveyed.empty()) {
    assumed_speed_is_doubtful_ = true;
    for (DirectedLink link = 2 * setup_.nics.size(); link < links_.count(); ++link) {
      assumed_speed_is_doubtful_ &= !evidence_[link].has_passed();
    }
    for (const std::size_t trial : surveyed) {
      assumed_speed_is_doubtful_ &= !trials_[trial].has_random_loss;
    }
  }
  if (!assumed_speed_is_doubtful_) {
    retest_misses(surveyed);
    confirm(wanted);
  }
}

std::vector<DirectedLink> LinkSearch::suspects_in(std::span<const LinkLoad> loads) const {
  std::vector<DirectedLink> suspects;
  for (const auto& [link, rate] : loads) {
    if (!reaches(evidence_[link].carried, rate)) {
      suspects.push_back(link);
    }
  }
  std::ranges::sort(suspects);
  return suspects;
}

// Each failure makes a link dearer, so that the next confirmation tries another one.
std::optional<int> LinkSearch::cost_of(DirectedLink link) const {
  constexpr int kCostOfFailure = 10;
  if (links_.is_excluded(link) || is_isolated_[link]) {
    return std::nullopt;
  }
  const LinkEvidence& evidence = evidence_[link];
  return evidence.has_passed() ? 0
                               : 1 + kCostOfFailure * static_cast<int>(evidence.failures.size());
}

LinkCost LinkSearch::link_cost() const {
  return [this](DirectedLink link) { return cost_of(link); };
}

std::vector<std::size_t> LinkSearch::survey(std::span<const DirectedLink> wanted) {
  std::vector<std::size_t> added;
  for (Round& round : plan_survey(setup_, wanted, full_rates_, link_cost())) {
    std::ranges::copy(run_new(std::move(round), ""), std::back_inserter(added));
  }
  return added;
}

std::vector<std::size_t> LinkSearch::run_new(Round round, std::string_view purpose) {
  steer(setup_, runner_, derive_seed(1, runs_, trials_.size()), round);
  std::vector<std::size_t> added;
  for (Trial& trial : round) {
    added.push_back(trials_.size());
    std::vector<LinkLoad> loads = links_.loads_of(trial.flows);
    trials_.push_back({std::move(trial), std::move(loads)});
  }
  run(added, purpose);
  return added;
}

void LinkSearch::run(std::span<const std::size_t> trials, std::string_view purpose) {
  std::vector<Flow> flows;
  for (const std::size_t trial : trials) {
    std::ranges::copy(trials_[trial].trial.flows, std::back_inserter(flows));
  }
  const std::string name = fmt::format("links-{:03}{}", ++runs_, purpose);
  if (flows.empty()) {
    return;
  }
  const analysis::FlowRun measured = runner_.run(name, flows, link_timing(setup_));
  const SteeringCheck steering(setup_, measured);
  for (std::size_t first = 0; const std::size_t trial : trials) {
    const std::size_t count = trials_[trial].trial.flows.size();
    add_try(trials_[trial], std::span{measured.flows}.subspan(first, count), measured.name,
            steering);
    first += count;
  }
}

void LinkSearch::add_try(TrialRecord& record, std::span<const analysis::FlowRecord> flows,
                         const std::string& run, const SteeringCheck& steering) {
  const Profile& profile = setup_.options.profile;
  const double limit = profile.min_rates.bandwidth;
  const FlowTotals totals = totals_of(record.trial.flows, flows);
  analysis::TestTry& outcome =
      record.tries.emplace_back(judge_flows(totals, totals.asked, limit, profile.lost));
  outcome.run = run;
  if (steering.contradicts(record.trial.flows, flows)) {
    outcome.verdict = Verdict::inconclusive;
    outcome.note = "the leaf's counters show that the flows did not take their traced path";
  }
  record.payload = totals.payload;
  // A slow link that drops its excess also makes TCP lose packets, but then the rate is low too.
  record.has_random_loss |=
      totals.loses_more_than(profile.lost) &&
      (setup_.options.transport == TransportKind::rdma || outcome.value >= limit);
  for (const auto& [link, rate] : record.loads) {
    LinkEvidence& evidence = evidence_[link];
    ++evidence.trials;
    if (outcome.verdict != Verdict::pass) {
      continue;
    }
    // The trial as a whole may pass although the flows over one of its links did not.
    FlowTotals over_link;
    for (std::size_t index = 0; const Flow& flow : record.trial.flows) {
      if (std::ranges::count(links_.path_of(flow), link) > 0) {
        over_link.add(flow, flows[index]);
      }
      ++index;
    }
    const analysis::TestTry own = judge_flows(over_link, over_link.asked, limit, profile.lost);
    if (own.verdict == Verdict::pass && !evidence.has_passed()) {
      evidence.carried = std::max(evidence.carried, rate);
      if (reaches(rate, full_rates_[link])) {
        evidence.result = {Verdict::pass,
                           over_link.delivered.per_second / links_.rate_of(link).per_second, run};
      }
    }
  }
}

void LinkSearch::retest_misses(std::span<const std::size_t> trials) {
  std::vector<std::size_t> missed;
  std::vector<Trial> repeats;
  for (const std::size_t trial : trials) {
    if (trials_[trial].first_verdict() != Verdict::pass) {
      missed.push_back(trial);
      repeats.push_back(trials_[trial].trial);
    }
  }
  for (std::vector<std::size_t>& round : pack_apart(setup_, repeats, link_cost())) {
    for (std::size_t& index : round) {
      index = missed[index];
    }
    run(round, "-again");
  }
  for (const std::size_t trial : missed) {
    for (const LinkLoad& load : trials_[trial].loads) {
      if (trials_[trial].last_verdict() == Verdict::fail) {
        evidence_[load.link].failures.push_back(trial);
      }
    }
  }
  is_isolated_.assign(links_.count(), false);
  for (const TrialRecord& record : trials_) {
    if (record.last_verdict() == Verdict::fail) {
      if (const std::vector<DirectedLink> suspects = suspects_in(record.loads);
          suspects.size() == 1) {
        is_isolated_[suspects.front()] = true;
      }
    }
  }
}

std::vector<Trial> LinkSearch::plan_confirmations(std::span<const DirectedLink> wanted) const {
  RoundPlanner planner(setup_, link_cost());
  std::vector<Trial> planned;
  std::set<std::vector<DirectedLink>> planned_suspects;
  for (const DirectedLink link : wanted) {
    const LinkEvidence& evidence = evidence_[link];
    if (evidence.has_passed() || evidence.trials == 0 || !cost_of(link)) {
      continue;
    }
    Trial trial = planner.plan(link, {full_rates_[link]});
    const std::vector<DirectedLink> suspects = suspects_in(links_.loads_of(trial.flows));
    // Nothing is learned from a trial that has all the suspects of one that has already failed.
    const bool is_foregone = std::ranges::any_of(suspects, [&](DirectedLink suspect) {
      return std::ranges::any_of(evidence_[suspect].failures, [&](std::size_t failed) {
        return std::ranges::includes(suspects, suspects_in(trials_[failed].loads));
      });
    });
    if (!is_foregone && reaches(total_rate(trial.flows).per_second, full_rates_[link]) &&
        planned_suspects.insert(suspects).second) {
      planned.push_back(std::move(trial));
    }
  }
  return planned;
}

void LinkSearch::confirm(std::span<const DirectedLink> wanted) {
  // If many links were tried and none has passed, the cause is common to all of them.
  if (std::ranges::none_of(evidence_, [](const LinkEvidence& each) { return each.carried > 0; }) &&
      trials_.size() > kMaxTrialsOfFewFaults) {
    return;
  }
  for (int pass = 0; pass < kMaxConfirmationPasses; ++pass) {
    const std::vector<Trial> planned = plan_confirmations(wanted);
    std::vector<std::size_t> added;
    for (const std::vector<std::size_t>& indexes : pack_apart(setup_, planned, link_cost())) {
      Round round;
      std::ranges::transform(indexes, std::back_inserter(round),
                             [&](std::size_t index) { return planned[index]; });
      std::ranges::copy(run_new(std::move(round), "-confirm"), std::back_inserter(added));
    }
    retest_misses(added);
    // Busy hosts would leave any further pass just as undecided.
    if (std::ranges::all_of(added, [&](std::size_t trial) {
          return trials_[trial].last_verdict() == Verdict::inconclusive;
        })) {
      return;
    }
  }
}

}  // namespace crosstalk::accept
