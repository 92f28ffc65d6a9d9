#include "gen/commands/accept/forecast.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "gen/commands/accept/flows/flow_tests.h"
#include "gen/commands/accept/links/counted_uplinks.h"
#include "gen/commands/accept/links/identify.h"
#include "gen/commands/accept/links/link_search.h"
#include "gen/commands/accept/run_plan.h"
#include "gen/commands/other_traffic.h"

namespace crosstalk::accept {
namespace {

using analysis::real;
using analysis::StageForecast;
using analysis::TestKind;
using analysis::TestTraffic;

// A cost with a fixed part, and a part for each host and each NIC that takes part.
struct Cost {
  double fixed = 0;
  double per_host = 0;
  double per_nic = 0;

  double at(std::size_t hosts, std::size_t nics) const {
    return fixed + per_host * real(hosts) + per_nic * real(nics);
  }
};

// These are in seconds. docs/performance.md says how they were measured.
constexpr Cost kConnectTime{0.05, 0.008, 0.0002};  // To start the workers and open their ports.
constexpr Cost kPhaseTime{0.25, 0.002, 0.0001};    // To connect, start, drain and collect.
constexpr Cost kReportTime{0.03, 0, 0.0004};  // To store and summarise a phase of a ring or pairs.
constexpr Cost kLeafDiscoveryTime{0.1, 0.004, 0.002};

// These are in bytes.
constexpr Cost kFlowRunSize{340'000, 0, 60};
constexpr double kFlowSize = 280;
constexpr double kPortSize = 160;
constexpr Cost kPlanRunSize{500'000, 2000, 4000};
constexpr double kRankPhaseSize = 12'000;  // Counters, their traces, and histograms.
constexpr double kSampleSize = 30;
constexpr Cost kAcceptanceSize{400'000, 0, 1500};
constexpr double kResultSize = 400;

class Forecaster {
 public:
  explicit Forecaster(const AcceptSetup& setup)
      : setup_(setup), hosts_(setup.options.host_list.hosts.size()), nics_(setup.nics.size()) {}

  StageForecast discovery() const {
    StageForecast stage{"discovery"};
    stage.seconds = at_scale(kConnectTime) + at_scale(kLeafDiscoveryTime) + at_scale(kPhaseTime);
    stage.disk_bytes = at_scale(kAcceptanceSize) + kResultSize * real(setup_.fabric.uplinks.size());
    // Each leaf probes until it has reached every spine, and the first goes on to be sure of that.
    if (const double spines = real(setup_.fabric.spines.size());
        needs_spines(setup_.options) && spines > 0) {
      const double uplinks = real(setup_.fabric.uplinks.size());
      stage.seconds += probing_time(uplinks * (std::log(spines) + 1) +
                                    32 * real(setup_.fabric.leaves.size()) + 14 * spines);
    }
    return stage;
  }

  StageForecast of(Stage stage) const {
    StageForecast forecast{std::string(name_of(stage))};
    if (stage == Stage::doctor) {
      forecast.seconds = at_scale(kConnectTime) + at_scale(kLeafDiscoveryTime) +
                         at_scale(kPhaseTime) + to_seconds(controller::kMaxIdleWatch);
    } else if (stage == Stage::links) {
      add_links(forecast);
    } else if (stage == Stage::pairs) {
      add_pairs(forecast);
    } else {
      add_runs(runs_of(setup_, stage,
                       [&](Round& round) {
                         forecast.seconds += probing_time(expected_probes(setup_, round));
                       }),
               forecast);
    }
    return forecast;
  }

 private:
  double at_scale(const Cost& cost) const { return cost.at(hosts_, nics_); }
  double probing_time(double probes) const {
    return probes / setup_.options.profile.topology.probe_rate;
  }

  void add_flow_run(const Timing& timing, std::size_t flows, std::size_t results,
                    StageForecast& stage) const {
    stage.seconds += (stage.runs++ == 0 ? at_scale(kConnectTime) : 0) + at_scale(kPhaseTime) +
                     to_seconds(timing.warmup + timing.phase);
    stage.disk_bytes += at_scale(kFlowRunSize) + kFlowSize * real(flows) +
                        kPortSize * real(setup_.fabric.uplinks.size()) +
                        kResultSize * real(results);
  }

  void add_links(StageForecast& stage) const {
    const LinkMap links(setup_);
    const std::vector<double> full_rates = full_rates_of(setup_);
    const bool tests_uplinks = setup_.options.profile.uplinks_in_scope;
    for (const bool uplinks : {false, true}) {
      std::vector<DirectedLink> wanted(uplinks ? links.count() - 2 * nics_ : 2 * nics_);
      std::iota(wanted.begin(), wanted.end(), uplinks ? 2 * nics_ : 0);
      if (uplinks && (!tests_uplinks || !setup_.fabric.can_steer())) {
        continue;
      }
      for (const Round& round : plan_survey(setup_, wanted, full_rates, [&](DirectedLink link) {
             return links.is_excluded(link) ? std::nullopt : std::optional(0);
           })) {
        stage.seconds += probing_time(expected_probes(setup_, round));
        add_flow_run(link_timing(setup_), flows_in(round).size(), round.size(), stage);
      }
    }
    for (std::size_t runs = tests_uplinks ? naming_runs(setup_) : 0; runs > 0; --runs) {
      add_flow_run(naming_timing(), setup_.fabric.leaves.size(), 0, stage);
    }
    for (std::size_t runs =
             tests_uplinks && !setup_.fabric.can_steer() ? counted_uplink_runs(setup_) : 0;
         runs > 0; --runs) {
      add_flow_run(link_timing(setup_), 8 * nics_, 0, stage);
    }
  }

  // All rounds of a rail cost the same, so only the first is planned.
  void add_pairs(StageForecast& stage) const {
    for (std::size_t rail = 0; const NicGroup& nics : setup_.rails()) {
      StageForecast first_round;
      add_runs(pair_runs(setup_, rail++, nics, 1), first_round);
      const std::size_t rounds = pairing_round_count(setup_, nics.size());
      stage.runs += rounds * first_round.runs;
      stage.seconds += real(rounds) * first_round.seconds;
      stage.disk_bytes += real(rounds) * first_round.disk_bytes;
    }
  }

  void add_plan_run(const TestRun& run, StageForecast& stage) const {
    std::size_t ranks = 0;
    std::size_t largest = 0;
    for (const NicGroup& group : run.groups) {
      ranks += group.size();
      largest = std::max(largest, group.size());
    }
    const std::size_t hosts = std::min(ranks, hosts_);
    const Timing timing = timing_of(setup_, run);
    // A phase ends with the iteration that crosses its end, one more, and one that checks the sums.
    constexpr double kExtraIterations = 3.5;
    const double iteration =
        (run.traffic() == TestTraffic::ring ? 2 * (1 - 1 / real(largest)) : 1) *
        seconds_for(run.size, setup_.median_link_rate);
    ++stage.runs;
    stage.seconds +=
        kConnectTime.at(hosts, ranks) + kPhaseTime.at(hosts, ranks) +
        to_seconds(std::min<Nanos>(timing.phase / 4, controller::kMaxIdleWatch)) +
        timing.rounds * (to_seconds(timing.warmup + timing.phase) + kExtraIterations * iteration +
                         kPhaseTime.at(hosts, ranks) + kReportTime.at(hosts, ranks));
    stage.disk_bytes +=
        kPlanRunSize.at(hosts, ranks) + kResultSize * real(run.groups.size()) +
        timing.rounds * real(ranks) *
            (kRankPhaseSize + kSampleSize * std::min(real(max_samples_for(ranks)),
                                                     to_seconds(timing.phase) / iteration));
  }

  void add_runs(std::span<const TestRun> runs, StageForecast& stage) const {
    const Timing timing = flow_timing(setup_.options.profile.phase);
    for (const TestRun& run : runs) {
      if (run.traffic() != TestTraffic::flows) {
        add_plan_run(run, stage);
        continue;
      }
      std::size_t flows = 0;
      for (const GroupLoad& load : run.loads) {
        flows += load.flows.size();
      }
      if (run.test == TestKind::tcp_outside) {
        add_flow_run(stage.runs == 0 ? timing : tcp_alone_timing(setup_), flows, 0, stage);
      }
      add_flow_run(timing, flows, run.groups.size(), stage);
    }
  }

  const AcceptSetup& setup_;
  std::size_t hosts_;
  std::size_t nics_;
};

}  // namespace

analysis::AcceptanceForecast forecast_of(const AcceptSetup& setup) {
  const Forecaster forecaster(setup);
  analysis::AcceptanceForecast forecast{.hosts = setup.options.host_list.hosts.size(),
                                        .nics = setup.nics.size(),
                                        .leaves = setup.fabric.leaves.size(),
                                        .uplinks = setup.fabric.can_steer()
                                                       ? setup.fabric.uplinks.size()
                                                       : setup.fabric.listed.size(),
                                        .cables = setup.options.cables.count,
                                        .stages = {forecaster.discovery()}};
  for (const Stage stage : setup.options.stages) {
    if (setup.applies(stage)) {
      forecast.stages.push_back(forecaster.of(stage));
    }
  }
  return forecast;
}

}  // namespace crosstalk::accept
