#include "gen/commands/accept/flows/flow_tests.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "core/util/text.h"
#include "gen/commands/accept/flows/flow_totals.h"

namespace crosstalk::accept {
namespace {

using analysis::FindingCode;
using analysis::TestKind;
using analysis::TestResult;
using analysis::Verdict;

// A class with less than this share of a port that it competes for is starved.
constexpr double kStarvedShare = 0.02;

struct ClassTotals {
  FlowTotals roce;
  FlowTotals tcp;
};

// Returns the totals of each of the run's groups, of only those flows that `is_included` selects.
std::vector<ClassTotals> run_groups(const TestRun& run, FlowRunner& runner, const std::string& name,
                                    const Timing& timing,
                                    const std::function<bool(const Flow&)>& is_included,
                                    analysis::FlowRun& measured) {
  std::vector<Flow> flows;
  std::vector<std::size_t> groups;
  for (std::size_t group = 0; group < run.loads.size(); ++group) {
    std::ranges::copy_if(run.loads[group].flows, std::back_inserter(flows), is_included);
    groups.resize(flows.size(), group);
  }
  measured = runner.run(name, flows, timing);
  std::vector<ClassTotals> totals(run.loads.size());
  for (std::size_t index = 0; const Flow& flow : flows) {
    ClassTotals& own = totals[groups[index]];
    (flow.flow_class == FlowClass::roce ? own.roce : own.tcp).add(flow, measured.flows[index]);
    ++index;
  }
  return totals;
}

bool is_roce(const Flow& flow) { return flow.flow_class == FlowClass::roce; }

void set_verdict(GroupResult& result, Verdict verdict, std::string note) {
  result.outcome.verdict = verdict;
  result.outcome.note = std::move(note);
}

GroupResult judge_roce(const AcceptSetup& setup, const TestRun& run, std::size_t group,
                       const FlowTotals& totals) {
  const Profile& profile = setup.options.profile;
  const GroupLoad& load = run.loads[group];
  const double limit = profile.min_rates.*info_of(run.test).minimum;
  // Where flows compete for a link, TCP needs loss to find its share. RoCE must lose nothing.
  const bool competes = run.test != TestKind::bisection || load.may_collide;
  const auto max_lost = competes && setup.options.transport != TransportKind::rdma
                            ? std::nullopt
                            : std::optional(profile.lost);
  const analysis::TestTry judged = judge_flows(totals, load.expected, limit, max_lost);
  GroupResult result{{.test = run.test,
                      .nics = setup.names_of(run.groups[group]),
                      .value = judged.value,
                      .limit = limit,
                      .gigabits = totals.payload.per_second / 1e9,
                      .rounds = {judged.value.value_or(0)},
                      .verdict = judged.verdict,
                      .note = judged.note},
                     run.groups[group],
                     info_of(run.test).default_cause};
  const bool is_lossy = max_lost && totals.loses_more_than(*max_lost);
  if (is_lossy && (run.test != TestKind::tcp_outside || judged.value >= limit)) {
    result.cause = FindingCode::loss;
  }
  if (run.test == TestKind::bisection) {
    Flow between_leaves = load.flows.front();
    between_leaves.spine.reset();
    result.outcome.via = switches_on(setup, between_leaves);
  }
  if (judged.verdict == Verdict::fail && load.may_collide && !is_lossy && totals.failure.empty()) {
    set_verdict(result, Verdict::inconclusive,
                "the flows could not be steered, so they may have collided on some links");
  }
  return result;
}

// A pass proves nothing if the TCP load, even alone, was too light to take RoCE's share.
void judge_tcp_outside(const Profile& profile, const GroupLoad& load, const FlowTotals& tcp,
                       BitRate alone, GroupResult& result) {
  const double tcp_share = tcp.delivered.per_second / load.expected.per_second;
  result.outcome.tcp_share = tcp_share;
  if (result.outcome.verdict != Verdict::pass) {
    return;
  }
  const double needed = 1 - profile.min_rates.tcp_outside;
  if (const double reached = alone.per_second / load.expected.per_second; reached < needed) {
    set_verdict(result, Verdict::inconclusive,
                fmt::format("TCP alone filled only {} of the port, and the test needs {}; raise "
                            "`threads` under [load] in the --profile file",
                            format_share(reached), format_share(needed)));
  } else if (!tcp.failure.empty()) {
    set_verdict(result, Verdict::inconclusive, "the TCP load failed: " + tcp.failure);
  } else if (const double minimum = profile.tcp_share.value_or(0); tcp_share < minimum) {
    const Verdict verdict = judge_flows(tcp, load.expected, minimum, {}).verdict;
    set_verdict(result, verdict,
                fmt::format("TCP got {}, where its limit is {}", format_share(tcp_share),
                            format_share(minimum)));
    result.cause = FindingCode::starved_class;
  }
}

void judge_tcp_inside(const GroupLoad& load, const FlowTotals& tcp, GroupResult& result) {
  result.outcome.tcp_share = tcp.delivered.per_second / load.expected.per_second;
  const bool was_held_back =
      tcp.delivered.per_second < analysis::kMinDelivered * tcp.asked.per_second &&
      tcp.possible.per_second >= analysis::kMinDelivered * tcp.asked.per_second;
  if (result.outcome.verdict == Verdict::pass && (was_held_back || !tcp.failure.empty())) {
    set_verdict(
        result, Verdict::inconclusive,
        "the TCP load was too weak: " + (tcp.failure.empty() ? tcp.host_limit : tcp.failure));
  }
}

}  // namespace

Timing tcp_alone_timing(const AcceptSetup& setup) {
  return flow_timing(std::min<Nanos>(setup.options.profile.phase, 1s));
}

std::vector<BitRate> FlowTests::measure_tcp_alone(const TestRun& run, FlowRunner& runner) {
  const Timing whole_phase = flow_timing(setup_.options.profile.phase);
  analysis::FlowRun measured;
  std::vector<BitRate> rates;
  for (const ClassTotals& totals : run_groups(run, runner, run.name + "-tcp-alone",
                                              priorities_ ? tcp_alone_timing(setup_) : whole_phase,
                                              std::not_fn(is_roce), measured)) {
    rates.push_back(totals.tcp.delivered);
  }
  if (!priorities_) {
    std::map<Dscp, int> priorities = measured.priorities;
    if (!priorities.empty()) {
      run_groups(run, runner, run.name + "-roce-alone", whole_phase, is_roce, measured);
      priorities.merge(measured.priorities);
    }
    priorities_ = std::move(priorities);
  }
  return rates;
}

// The counters decide. Without them, the receiver's own DCB settings do.
void FlowTests::require_separate_priorities(GroupResult& result) const {
  const auto priority_of = [&](Dscp dscp) {
    return priorities_ && priorities_->size() == 2
               ? std::optional(priorities_->at(dscp))
               : setup_.nics[result.group.front()].port.qos.value_or(Qos{}).priority_of(dscp);
  };
  if (const auto priority = priority_of(setup_.roce_dscp);
      priority && priority == priority_of(setup_.tcp_dscp)) {
    set_verdict(
        result, Verdict::fail,
        fmt::format("RoCE's {} and TCP's {} both travel in priority {}",
                    format_dscp(setup_.roce_dscp), format_dscp(setup_.tcp_dscp), *priority));
    result.cause = FindingCode::shared_queue;
  }
}

std::vector<GroupResult> FlowTests::measure(const TestRun& run, FlowRunner& runner) {
  const std::vector<BitRate> tcp_alone =
      run.test == TestKind::tcp_outside ? measure_tcp_alone(run, runner) : std::vector<BitRate>{};
  analysis::FlowRun measured;
  const std::vector<ClassTotals> totals = run_groups(
      run, runner, run.name, flow_timing(setup_.options.profile.phase),
      [](const Flow&) { return true; }, measured);
  std::vector<GroupResult> results;
  for (std::size_t group = 0; group < totals.size(); ++group) {
    GroupResult& result = results.emplace_back(judge_roce(setup_, run, group, totals[group].roce));
    result.outcome.run = measured.name;
    if (run.test == TestKind::tcp_outside) {
      judge_tcp_outside(setup_.options.profile, run.loads[group], totals[group].tcp,
                        tcp_alone[group], result);
      require_separate_priorities(result);
    } else if (run.test == TestKind::tcp_inside) {
      judge_tcp_inside(run.loads[group], totals[group].tcp, result);
    }
  }
  return results;
}

std::string FlowTests::observed_priorities() const {
  return priorities_ && priorities_->size() == 2
             ? fmt::format("Counters show RoCE's class in priority {}, and TCP's in priority {}",
                           priorities_->at(setup_.roce_dscp), priorities_->at(setup_.tcp_dscp))
             : "";
}

std::string starvation_remark(std::span<const TestResult> results) {
  std::vector<std::string> receivers;
  double lowest = 1;
  for (const TestResult& result : results) {
    if (const double share = result.tcp_share.value_or(1); result.test == TestKind::tcp_outside &&
                                                           result.verdict == Verdict::pass &&
                                                           share < kStarvedShare) {
      receivers.push_back(result.nics.front());
      lowest = std::min(lowest, share);
    }
  }
  return receivers.empty()
             ? ""
             : fmt::format(
                   "TCP's class is starved: beside RoCE it got as little as {} of the port to {}. "
                   "If that is not "
                   "intended, give its queue a weight, and set `tcp_share` in the profile.",
                   format_share(lowest), list_briefly(receivers));
}

}  // namespace crosstalk::accept
