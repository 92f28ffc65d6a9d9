// Finds PFC pauses, the congested port where they began, and the workloads that they spread to.
//
// A port is "paused" when its peer tells it to stop sending, and "pausing" when it tells its peer
// to stop. Both ends of a link count the same pause, so the larger of their readings is used.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/findings/bulk_load.h"
#include "analysis/findings/detectors.h"
#include "analysis/findings/pause_chain.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using enum CounterKind;

// A port also counts as congested if its queue is at least this share of the deepest queue.
constexpr double kNearDeepestQueue = 0.5;
// Without queue depths, the same goes for its load and the load of the fullest port.
constexpr double kNearFullestPort = 0.9;
// A host's link is full if it receives at this share of its speed.
constexpr double kFullHostLink = 0.9;

// A link that was paused in one direction.
struct PausedLink {
  std::string name;
  PauseReading pauses;
  const Cable* cable = nullptr;  // Null for a link between switches.
};

const PausedLink& most_paused(std::span<const PausedLink> links) {
  return *std::ranges::max_element(links, {},
                                   [](const PausedLink& link) { return link.pauses.weight(); });
}

std::vector<std::string> names_of(std::span<const PausedLink> links) {
  std::vector<std::string> names;
  std::ranges::transform(links, std::back_inserter(names), &PausedLink::name);
  return names;
}

void add_if_notable(std::vector<PausedLink>& links, PausedLink link) {
  if (link.pauses.is_notable()) {
    links.push_back(std::move(link));
  }
}

PauseReading larger_reading(const PauseReading& one, const PauseReading& other) {
  return {greater(one.time, other.time), greater(one.frames, other.frames), one.link_rate};
}

// The ports whose value is at least `share` of the maximum, the highest first.
std::vector<PortId> ports_near_maximum(const std::map<PortId, double>& values, double share) {
  double maximum = 0;
  for (const auto& [port, value] : values) {
    maximum = std::max(maximum, value);
  }
  std::vector<PortId> ports;
  for (const auto& [port, value] : values) {
    if (value > 0 && value >= share * maximum) {
      ports.push_back(port);
    }
  }
  std::ranges::stable_sort(ports, std::greater{},
                           [&](const PortId& port) { return values.at(port); });
  return ports;
}

// Where the pauses began.
struct PauseOrigin {
  std::vector<std::string> where;  // Empty if it is unknown.
  std::string evidence;
  std::string chain;
};

// Some switches count the PFC frames of all priorities together. Those counts are used for the
// priorities that other ports show to be paused, or else on their own.
enum class PfcTotals : std::uint8_t { ignored, used };

// Analyses the pauses of one priority in one group of phases.
class PauseDetector {
 public:
  PauseDetector(const AnalysisContext& context, const PhaseGroup& phase_group, int priority,
                PfcTotals pfc_totals)
      : context_(context), phase_group_(phase_group), priority_(priority), pfc_totals_(pfc_totals) {
    for (const Cable& cable : context.cabling.cables()) {
      fastest_link_ = std::max(fastest_link_, cable.rate);
    }
    for (const Cable& cable : context.cabling.cables()) {
      const PortId far_end = cable.switch_port.value_or(PortId{});
      add_if_notable(
          paused_hosts_,
          {cable.name, larger_reading(paused_at(cable.nic), pausing_at(far_end)), &cable});
      add_if_notable(
          slow_receivers_,
          {cable.name, larger_reading(pausing_at(cable.nic), paused_at(far_end)), &cable});
    }
    for (const PortId& port : context.cabling.switch_ports()) {
      if (pausing_at(port).is_notable()) {
        pausing_switches_.insert(port.device);
      }
      if (is_paused_uplink(port)) {
        paused_uplinks_.push_back({context.cabling.text_of(port), paused_at(port)});
      }
    }
  }

  bool found_pauses() const {
    return !paused_hosts_.empty() || !slow_receivers_.empty() || !paused_uplinks_.empty();
  }

  void report(Diagnosis& diagnosis) const {
    for (const PausedLink& host : slow_receivers_) {
      diagnosis.add(
          {.code = FindingCode::slow_receiver,
           .where = {host.name},
           .evidence = fmt::format("{}: {} sent PFC pauses that stopped its switch port{} {}",
                                   phase_group_.name, host.name, in_priority(), host.pauses.text()),
           .weight = host.pauses.weight()});
    }
    if (paused_hosts_.empty() && paused_uplinks_.empty()) {
      return;
    }
    const PauseOrigin origin = find_origin();
    report_pauses(origin, diagnosis);
    if (&phase_group_ == &context_.together()) {
      for (const std::uint32_t workload : phase_group_.workloads) {
        report_spreading(origin, workload, diagnosis);
      }
    }
  }

 private:
  PauseReading read(const PortId& port, CounterKind time, CounterKind frames,
                    CounterKind pfc_total) const {
    const CounterTotals& totals = phase_group_.counter_totals;
    const bool uses_total =
        pfc_totals_ == PfcTotals::used && !totals.counts_pauses_by_priority(port);
    const Cable* cable = context_.cabling.cable_at(port);
    return {totals.find({port, time, priority_}),
            greater(totals.find({port, frames, priority_}),
                    uses_total ? totals.find({port, pfc_total}) : std::nullopt),
            cable != nullptr ? cable->rate : fastest_link_};
  }
  PauseReading paused_at(const PortId& port) const {
    return read(port, paused_ns, pauses_received, pfc_frames_received);
  }
  PauseReading pausing_at(const PortId& port) const {
    return read(port, pausing_ns, pauses_sent, pfc_frames_sent);
  }

  bool is_link_pause() const {
    return priority_ == kWholePort && pfc_totals_ == PfcTotals::ignored;
  }

  bool is_paused_uplink(const PortId& port) const {
    return context_.cabling.uplinks().contains(port) && paused_at(port).is_notable();
  }

  std::optional<int> known_priority() const {
    return priority_ == kWholePort ? std::nullopt : std::optional(priority_);
  }

  std::string in_priority() const {
    return priority_ == kWholePort ? "" : fmt::format(" in priority {}", priority_);
  }

  bool may_use_this_priority(std::size_t workload) const {
    return priority_ == kWholePort ||
           context_.class_of(workload).priority.value_or(priority_) == priority_;
  }

  // `slow_receiver` is the host that pauses the congested port, if there is one.
  std::string chain_from(const PortId& congested, const std::string& slow_receiver = "") const {
    std::vector<PortId> uplinks;
    std::ranges::copy_if(context_.cabling.uplinks(), std::back_inserter(uplinks),
                         [&](const PortId& port) { return is_paused_uplink(port); });
    std::vector<const Cable*> hosts;
    std::ranges::transform(paused_hosts_, std::back_inserter(hosts), &PausedLink::cable);
    auto hops = trace_pauses(context_.cabling, congested, uplinks, hosts);
    if (!slow_receiver.empty()) {
      hops.insert(hops.begin(), std::vector{slow_receiver});
    }
    return pause_chain_text(hops);
  }

  PauseOrigin find_origin() const {
    if (!slow_receivers_.empty()) {
      return origin_at_slow_receivers();
    }
    // A port that another switch pauses only passes the back-pressure on, so it is no candidate.
    std::map<PortId, double> queues;
    std::map<PortId, double> loads;
    for (const PortId& port : context_.cabling.switch_ports()) {
      if (pausing_switches_.contains(port.device) &&
          (context_.cabling.cable_at(port) != nullptr ||
           context_.cabling.unrelated_ports().contains(port) || !paused_at(port).is_notable())) {
        queues[port] = rate_of(phase_group_.counter_totals.at(port, queue_bytes, known_priority()));
        loads[port] = utilization(phase_group_.counter_totals, context_.cabling, port).value_or(0);
      }
    }
    std::vector<PortId> ports = ports_near_maximum(queues, kNearDeepestQueue);
    ports = ports.empty() ? ports_near_maximum(loads, kNearFullestPort) : ports;
    return ports.empty() ? origin_at_full_hosts()
                         : origin_at_ports(ports, loads[ports.front()], queues[ports.front()]);
  }

  PauseOrigin origin_at_slow_receivers() const {
    const PausedLink& worst = most_paused(slow_receivers_);
    const std::optional<PortId>& port = worst.cable->switch_port;
    return {names_of(slow_receivers_),
            fmt::format("The pauses began at {}, which paused its own switch",
                        list_briefly(names_of(slow_receivers_))),
            port ? chain_from(*port, worst.name) : ""};
  }

  // `load` and `mean_queue_bytes` are those of the first port, which is the most congested.
  PauseOrigin origin_at_ports(std::span<const PortId> ports, double load,
                              double mean_queue_bytes) const {
    const PortId& worst = ports.front();
    PauseOrigin origin{
        .evidence = "The pauses began at the congested port of " + context_.cabling.text_of(worst),
        .chain = chain_from(worst)};
    for (const PortId& port : ports) {
      origin.where.push_back(context_.cabling.name_of(port));
    }
    if (load > 0) {
      origin.evidence += fmt::format(", {} full", format_share(std::min(load, 1.0)));
    }
    if (mean_queue_bytes > 0) {
      origin.evidence += fmt::format(", with a mean queue of {:.0f} kB", mean_queue_bytes / 1e3);
    }
    if (paused_at(worst).is_notable()) {
      origin.evidence += ", and itself paused " + paused_at(worst).text();
    }
    if (ports.size() > 1) {
      origin.evidence +=
          fmt::format("; {} had similar congestion", count_of(ports.size() - 1, "other port"));
    }
    return origin;
  }

  // Without a switch's counters, the only sign of congestion is a host whose link is full.
  PauseOrigin origin_at_full_hosts() const {
    PauseOrigin origin;
    for (const Cable& cable : context_.cabling.cables()) {
      const double received =
          8 * rate_of(counter_at_cable(phase_group_.counter_totals, cable, bytes_received));
      if (cable.rate && received >= kFullHostLink * cable.rate->per_second) {
        origin.where.push_back(cable.name);
      }
    }
    origin.evidence =
        origin.where.empty()
            ? "No counter that was read shows where the pauses began"
            : fmt::format("The pauses probably began at the switch port of {}, which was full",
                          list_briefly(origin.where));
    return origin;
  }

  std::string no_drops_clause() const {
    const MaybeDelta dropped =
        sum_over(phase_group_.counter_totals, context_.cabling.switch_ports(),
                 {discards_in, discards_out}, known_priority());
    return is_zero(dropped) ? "; nothing was dropped" : "";
  }

  std::vector<std::string> shuffles_in_this_priority() const {
    std::vector<std::string> names;
    for (const std::uint32_t index : phase_group_.workloads) {
      const WorkloadPlan& workload = context_.plan.workloads[index];
      if (workload.shuffle() != nullptr && may_use_this_priority(index)) {
        names.push_back(workload.name);
      }
    }
    return names;
  }

  std::string advice_for(const PauseOrigin& origin, const Diagnosis& diagnosis) const {
    if (!slow_receivers_.empty()) {
      return "fix that slow receiver first";
    }
    if (!origin.where.empty() && diagnosis.has_at(FindingCode::slow_link, origin.where.front())) {
      return "fix that slow link first";
    }
    if (is_link_pause()) {
      return "these pauses stop every priority; turn link pause off on the switches and with "
             "`ethtool -A IFACE rx off tx off`, and enable PFC for RoCE's priority alone";
    }
    if (const auto shuffles = shuffles_in_this_priority(); !shuffles.empty()) {
      return fmt::format(
          "map the DSCP of {} to a lossy priority, so that congestion drops TCP packets and pauses "
          "no link; or limit its `rate`",
          list_briefly(shuffles));
    }
    return std::string(info_of(FindingCode::pfc_pause).advice);
  }

  void report_pauses(const PauseOrigin& origin, Diagnosis& diagnosis) const {
    const std::vector<PausedLink>& links = paused_hosts_.empty() ? paused_uplinks_ : paused_hosts_;
    const PausedLink& worst = most_paused(links);
    diagnosis.add(
        {.code = FindingCode::pfc_pause,
         .where = origin.where,
         .evidence = fmt::format("{}: PFC pauses stopped {} from sending{}, {}{}. {}{}",
                                 phase_group_.name, list_briefly(names_of(links)), in_priority(),
                                 links.size() > 1 ? "at worst " + worst.name + ", " : "",
                                 worst.pauses.text(), origin.evidence, no_drops_clause()),
         .advice = advice_for(origin, diagnosis),
         .weight = worst.pauses.weight(),
         .pause_chain = origin.chain});
    if (origin.where.empty()) {
      diagnosis.note_missing_evidence(
          "To see where the pauses began, add a [[switch]] that gives each port's queue_bytes or "
          "bytes_sent");
    }
  }

  // The workload's paused hosts and, if it spans several switches, their paused uplinks.
  std::vector<PausedLink> paused_links_on_path_of(std::uint32_t workload) const {
    std::vector<PausedLink> links;
    std::set<std::string> switches;
    for (const Cable* cable : context_.cabling.cables_of(workload)) {
      std::ranges::copy_if(paused_hosts_, std::back_inserter(links),
                           [&](const PausedLink& link) { return link.name == cable->name; });
      if (cable->switch_port) {
        switches.insert(cable->switch_port->device);
      }
    }
    for (const PortId& port : context_.cabling.uplinks()) {
      const auto is_at_either_end = [&](const std::string& name) {
        return context_.cabling.joins(port, name);
      };
      if (switches.size() > 1 && std::ranges::any_of(switches, is_at_either_end)) {
        add_if_notable(links, {context_.cabling.text_of(port), paused_at(port)});
      }
    }
    return links;
  }

  void report_spreading(const PauseOrigin& origin, std::uint32_t workload,
                        Diagnosis& diagnosis) const {
    for (const Cable* cable : context_.cabling.cables_of(workload)) {
      if (std::ranges::count(origin.where, cable->name) > 0) {
        return;  // The workload uses the congested port itself.
      }
    }
    const WorkloadPlan& victim = context_.plan.workloads[workload];
    const auto slowdown = context_.clear_slowdown(workload);
    const bool began_at_hosts =
        !origin.where.empty() && std::ranges::all_of(origin.where, [&](const std::string& name) {
          return std::ranges::count(context_.cabling.cables(), name, &Cable::name) > 0;
        });
    // If the origin is unknown or between switches, a bulk load may have caused it itself.
    if (!slowdown || !may_use_this_priority(workload) ||
        (!began_at_hosts && is_bulk_load(victim))) {
      return;
    }
    const std::vector<PausedLink> links = paused_links_on_path_of(workload);
    if (links.empty()) {
      if (context_.cabling.uplinks().empty()) {
        diagnosis.note_missing_evidence(
            fmt::format("To see whether the pauses spread to {}, add a [[switch]] that gives the "
                        "pause counters of the links between switches",
                        victim.name));
      }
      return;
    }
    const PausedLink& worst = most_paused(links);
    diagnosis.add(
        {.code = FindingCode::pause_spreading,
         .where = origin.where,
         .evidence = fmt::format(
             "together: {} {}, although it {}. On its path, PFC pauses stopped {} from "
             "sending{}, {}. {}{}",
             victim.name, slowdown->text(),
             began_at_hosts ? "does not use the congested port" : "sends almost nothing",
             worst.name, in_priority(), worst.pauses.text(), origin.evidence, no_drops_clause()),
         .advice = advice_for(origin, diagnosis),
         .weight = slowdown->ratio,
         .workload = workload,
         .phase = PhaseKind::together,
         .headline = fmt::format(
             "PFC pauses spread to {}{}", victim.name,
             origin.where.empty() ? "" : " from congestion at " + list_briefly(origin.where)),
         .pause_chain = origin.chain});
  }

  const AnalysisContext& context_;
  const PhaseGroup& phase_group_;
  int priority_;
  PfcTotals pfc_totals_;
  std::optional<BitRate> fastest_link_;
  std::vector<PausedLink> paused_hosts_;    // Their switch stops them from sending.
  std::vector<PausedLink> slow_receivers_;  // They stop their switch from sending.
  std::vector<PausedLink> paused_uplinks_;
  std::set<std::string> pausing_switches_;
};

}  // namespace

void find_pauses(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const PhaseGroup& phase_group : context.observed.phase_groups) {
    PauseDetector(context, phase_group, kWholePort, PfcTotals::ignored).report(diagnosis);
    bool priority_is_known = false;
    for (int priority = 0; priority < kPriorityCount; ++priority) {
      if (PauseDetector(context, phase_group, priority, PfcTotals::ignored).found_pauses()) {
        priority_is_known = true;
        PauseDetector(context, phase_group, priority, PfcTotals::used).report(diagnosis);
      }
    }
    if (!priority_is_known &&
        !PauseDetector(context, phase_group, kWholePort, PfcTotals::ignored).found_pauses()) {
      PauseDetector(context, phase_group, kWholePort, PfcTotals::used).report(diagnosis);
    }
  }
}

}  // namespace crosstalk::analysis
