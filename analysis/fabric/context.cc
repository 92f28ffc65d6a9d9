#include "analysis/fabric/context.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/collective_traffic.h"

namespace crosstalk::analysis {
namespace {

constexpr double kNotablePause = 0.01;
// One pause frame lasts at most 336 µs at 100 Gb/s, so far fewer frames than this cannot add up to
// kNotablePause.
constexpr double kNotableFramesPerSecond = 100;
constexpr BitRate kRateOfThatLink{100e9};
constexpr double kMinNotableFramesPerSecond = 2;
constexpr double kClearSlowdown = 1.2;
constexpr double kClearInEachRound = 1.1;
// A few slow samples may overlap a burst by chance.
constexpr std::int64_t kMinSamplesInBursts = 5;

double notable_frames_per_second(std::optional<BitRate> link_rate) {
  return std::clamp(kNotableFramesPerSecond * link_rate.value_or(kRateOfThatLink).per_second /
                        kRateOfThatLink.per_second,
                    kMinNotableFramesPerSecond, kNotableFramesPerSecond);
}

std::optional<double> mean_if_clear(std::span<const double> ratios) {
  if (ratios.empty() || std::ranges::min(ratios) < kClearInEachRound) {
    return std::nullopt;
  }
  const double slowdown = geometric_mean(ratios).value;
  return slowdown >= kClearSlowdown ? std::optional(slowdown) : std::nullopt;
}

std::map<PortId, std::string> switch_port_peers(const Observations& observations) {
  std::map<PortId, std::string> peers;
  for (const PhaseGroup& phase_group : observations.phase_groups) {
    peers.insert(phase_group.counter_totals.ports().begin(),
                 phase_group.counter_totals.ports().end());
  }
  return peers;
}

// Returns the counter in which the other end of a link counts the same thing.
std::optional<CounterKind> mirror_of(CounterKind counter_kind) {
  using enum CounterKind;
  for (const auto& [one, other] : {std::pair{bytes_sent, bytes_received},
                                   {pauses_received, pauses_sent},
                                   {pfc_frames_received, pfc_frames_sent},
                                   {paused_ns, pausing_ns}}) {
    if (counter_kind == one || counter_kind == other) {
      return counter_kind == one ? other : one;
    }
  }
  return std::nullopt;
}

// Returns the priority that carried over half of the workload's bytes when it ran alone, if exactly
// one did.
std::optional<int> priority_carrying(const AnalysisContext& context, std::size_t workload,
                                     bool by_switch) {
  const CounterTotals& counter_totals = context.observed.phase_groups[workload].counter_totals;
  const double payload = network_share(context.plan.workloads[workload]) *
                         real(context.observed.series[workload].alone.total(&Counters::bytes_sent));
  std::vector<int> candidates;
  for (int priority = 0; priority < kPriorityCount; ++priority) {
    double sent = 0;
    double received = 0;
    for (const Cable* cable : context.cabling.cables_of(workload)) {
      const PortId port = by_switch ? cable->switch_port.value_or(PortId{}) : cable->nic;
      sent += total_of(counter_totals.find({port, CounterKind::bytes_sent, priority}));
      received += total_of(counter_totals.find({port, CounterKind::bytes_received, priority}));
    }
    if (std::max(sent, received) > payload / 2) {
      candidates.push_back(priority);
    }
  }
  return payload > 0 && candidates.size() == 1 ? std::optional(candidates.front()) : std::nullopt;
}

std::optional<int> priority_configured(const WorkloadPlan& workload) {
  if (workload.priority) {
    return workload.priority;
  }
  std::set<std::optional<int>> priorities;
  for (const Rank& rank : workload.ranks) {
    const Port port = rank.port.value_or(Port{});
    const std::string map = port.qos.value_or(Qos{}).priorities;
    if (workload.dscp < map.size() && map[workload.dscp] != '-') {
      priorities.insert(map[workload.dscp] - '0');
    } else {
      priorities.insert(std::nullopt);
    }
  }
  return priorities.size() == 1 ? *priorities.begin() : std::nullopt;
}

}  // namespace

void UplinkHistory::add(std::uint32_t round, UplinkUse use) {
  if (!use.links.empty()) {
    traced[round] = {use.busiest().second, use.busiest_ratio()};
  }
  if (worst.links.empty() || (!use.links.empty() && use.busiest_ratio() > worst.busiest_ratio())) {
    worst = std::move(use);
    worst_round = round;
  }
}

Observations::Observations(const Plan& plan)
    : series(plan.workloads.size()), uplinks(plan.workloads.size()) {
  for (const std::uint32_t workload : all_workloads(plan)) {
    const WorkloadPlan& own = plan.workloads[workload];
    rails.emplace_back(own.has_ring_per_rail() ? own.rails : 0);
    phase_groups.push_back({phase_name(plan, {.workloads = {workload}}), {workload}});
  }
  phase_groups.push_back({"together", all_workloads(plan)});
}

bool PauseReading::is_notable() const {
  return time ? time->share() >= kNotablePause
              : rate_of(frames) >= notable_frames_per_second(link_rate);
}

double PauseReading::weight() const {
  return time ? time->share()
              : kNotablePause * rate_of(frames) / notable_frames_per_second(link_rate);
}

std::string PauseReading::text() const {
  if (time) {
    return fmt::format("{} of the time ({})", format_share(time->share()), time->name);
  }
  return fmt::format("{:.0f} times a second ({})", rate_of(frames),
                     frames.value_or(CounterDelta{}).name);
}

AnalysisContext::AnalysisContext(const Plan& run_plan, const Observations& observations)
    : plan(run_plan), observed(observations), cabling(run_plan, switch_port_peers(observations)) {
  for (const std::uint32_t workload : all_workloads(plan)) {
    if (const auto by_switch = priority_carrying(*this, workload, true)) {
      classes_.push_back({by_switch, true});
    } else if (const auto by_nic = priority_carrying(*this, workload, false)) {
      classes_.push_back({by_nic});
    } else {
      classes_.push_back({priority_configured(plan.workloads[workload])});
    }
  }
}

const PhaseGroup& AnalysisContext::phase_group(std::size_t workload,
                                               SeriesSelector condition) const {
  return condition == &WorkloadSeries::alone ? observed.phase_groups[workload] : together();
}

std::string ClearSlowdown::text() const {
  return fmt::format("took {}× as long{}", format_significant(ratio),
                     only_in_bursts ? " during bursts" : "");
}

std::optional<ClearSlowdown> AnalysisContext::clear_slowdown(std::size_t workload) const {
  const WorkloadSeries& series = observed.series[workload];
  std::vector<double> ratios;
  for (const auto& [alone, beside] : series.pairs()) {
    ratios.push_back(alone->count > 0 ? beside->mean / alone->mean : 0);
  }
  if (const auto ratio = mean_if_clear(ratios)) {
    return ClearSlowdown{*ratio};
  }
  const auto ratio = series.together.in_burst().count >= kMinSamplesInBursts
                         ? mean_if_clear(in_burst_ratios(series))
                         : std::nullopt;
  return ratio ? std::optional(ClearSlowdown{*ratio, true}) : std::nullopt;
}

MaybeDelta counter_at_cable(const CounterTotals& counter_totals, const Cable& cable,
                            CounterKind counter_kind, std::optional<int> priority) {
  const auto mirror = mirror_of(counter_kind);
  return greater(counter_totals.at(cable.nic, counter_kind, priority),
                 cable.switch_port && mirror
                     ? counter_totals.at(*cable.switch_port, *mirror, priority)
                     : std::nullopt);
}

MaybeDelta at_both_ends(const CounterTotals& counter_totals, const Cable& cable,
                        std::initializer_list<CounterKind> counter_kinds,
                        std::optional<int> priority) {
  return sum_over(counter_totals, std::array{cable.nic, cable.switch_port.value_or(PortId{})},
                  counter_kinds, priority);
}

std::vector<PortId> ports_on_path(const AnalysisContext& context, std::size_t workload) {
  std::vector<PortId> ports(context.cabling.uplinks().begin(), context.cabling.uplinks().end());
  for (const Cable* cable : context.cabling.cables_of(workload)) {
    ports.push_back(cable->nic);
    if (cable->switch_port) {
      ports.push_back(*cable->switch_port);
    }
  }
  return ports;
}

MaybeDelta sum_over(const CounterTotals& counter_totals, std::span<const PortId> ports,
                    std::initializer_list<CounterKind> counter_kinds, std::optional<int> priority) {
  MaybeDelta all;
  for (const PortId& port : ports) {
    for (const CounterKind counter_kind : counter_kinds) {
      all = sum(all, counter_totals.at(port, counter_kind, priority));
    }
  }
  return all;
}

bool counts_pauses_by_priority(const CounterTotals& counter_totals, const Cable& cable) {
  return counter_totals.counts_pauses_by_priority(cable.nic) ||
         counter_totals.counts_pauses_by_priority(cable.switch_port.value_or(PortId{}));
}

PauseReading paused(const CounterTotals& counter_totals, const Cable& cable,
                    std::optional<int> priority) {
  using enum CounterKind;
  const MaybeDelta frames = counter_at_cable(counter_totals, cable, pauses_received, priority);
  return {counter_at_cable(counter_totals, cable, paused_ns, priority),
          counts_pauses_by_priority(counter_totals, cable)
              ? frames
              : greater(frames, counter_at_cable(counter_totals, cable, pfc_frames_received)),
          cable.rate};
}

PauseReading pausing(const CounterTotals& counter_totals, const Cable& cable,
                     std::optional<int> priority) {
  using enum CounterKind;
  const MaybeDelta frames = counter_at_cable(counter_totals, cable, pauses_sent, priority);
  return {counter_at_cable(counter_totals, cable, pausing_ns, priority),
          counts_pauses_by_priority(counter_totals, cable)
              ? frames
              : greater(frames, counter_at_cable(counter_totals, cable, pfc_frames_sent)),
          cable.rate};
}

std::optional<double> utilization(const CounterTotals& counter_totals, const Cabling& cabling,
                                  const PortId& port) {
  const Cable* cable = cabling.cable_at(port);
  double speed = rate_of(counter_totals.at(port, CounterKind::speed_bps));
  if (speed == 0 && cable != nullptr && cable->rate) {
    speed = cable->rate->per_second;
  }
  const MaybeDelta sent = counter_totals.at(port, CounterKind::bytes_sent);
  return sent && speed > 0 ? std::optional(8 * sent->rate / speed) : std::nullopt;
}

}  // namespace crosstalk::analysis
