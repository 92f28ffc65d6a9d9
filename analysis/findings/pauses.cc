#include <fmt/core.h>

#include "analysis/findings/causes.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

using enum CounterKind;

// Of the deepest queue, and of the fullest port: others that come this near are named too.
constexpr double kAsDeep = 0.5;
constexpr double kAsFull = 0.9;

// One end of a link that stopped the other.
struct Hold {
  std::string name;
  Pausing pausing;
};

const Hold& worst_of(std::span<const Hold> holds) {
  return *std::ranges::max_element(holds, {},
                                   [](const Hold& hold) { return hold.pausing.weight(); });
}

std::vector<std::string> names_of(std::span<const Hold> holds) {
  std::vector<std::string> names;
  std::ranges::transform(holds, std::back_inserter(names), &Hold::name);
  return names;
}

// Where the pauses began.
struct Root {
  std::vector<std::string> where;
  std::string text;
};

// The pauses of one priority in one situation.
class PauseTree {
 public:
  PauseTree(const AnalysisContext& context, const PhaseGroup& phase_group, int priority)
      : context_(context), phase_group_(phase_group), priority_(priority) {
    for (const Cable& cable : context.cabling.cables()) {
      const PortId far_end = cable.switch_port.value_or(PortId{});
      note(paused_hosts_, cable.name, stronger(paused_at(cable.nic), pausing_at(far_end)));
      note(slow_hosts_, cable.name, stronger(pausing_at(cable.nic), paused_at(far_end)));
    }
    for (const PortId& port : context.cabling.switch_ports()) {
      if (pausing_at(port).is_notable()) {
        pausing_switches_.insert(port.device);
      }
      if (context.cabling.uplinks().contains(port)) {
        note(paused_uplinks_, context.cabling.text_of(port), paused_at(port));
      }
    }
  }

  void report(Diagnosis& diagnosis) const {
    for (const Hold& host : slow_hosts_) {
      diagnosis.add(
          {FindingCode::slow_receiver,
           {host.name},
           fmt::format("{}: {} paused its switch{}, {}", phase_group_.name, host.name,
                       in_priority(), host.pausing.text()),
           "its NIC cannot hand on what it receives: check its PCIe link, NUMA node, IOMMU "
           "and firmware, and turn on the switch's PFC watchdog",
           host.pausing.weight()});
    }
    if (paused_hosts_.empty() && paused_uplinks_.empty()) {
      return;
    }
    const Root root = find_root();
    report_pauses(root, diagnosis);
    for (const std::uint32_t workload : phase_group_.workloads) {
      if (&phase_group_ == &context_.together()) {
        report_spreading(root, workload, diagnosis);
      }
    }
  }

 private:
  Pausing at(const PortId& port, CounterKind time, CounterKind frames) const {
    return {phase_group_.counter_totals.find({port, time, priority_}),
            phase_group_.counter_totals.find({port, frames, priority_})};
  }
  Pausing paused_at(const PortId& port) const { return at(port, paused_ns, pauses_received); }
  Pausing pausing_at(const PortId& port) const { return at(port, pausing_ns, pauses_sent); }

  static Pausing stronger(const Pausing& one, const Pausing& other) {
    return {greater(one.time, other.time), greater(one.frames, other.frames)};
  }

  static void note(std::vector<Hold>& holds, const std::string& name, const Pausing& pausing) {
    if (pausing.is_notable()) {
      holds.push_back({name, pausing});
    }
  }

  std::optional<int> known_priority() const {
    return priority_ == kWholePort ? std::nullopt : std::optional(priority_);
  }

  std::string in_priority() const {
    return priority_ == kWholePort ? "" : fmt::format(" in priority {}", priority_);
  }

  bool may_carry(std::size_t workload) const {
    return priority_ == kWholePort ||
           context_.class_of(workload).priority.value_or(priority_) == priority_;
  }

  Root find_root() const {
    if (!slow_hosts_.empty()) {
      return {names_of(slow_hosts_), fmt::format("They began at {}, which paused its own switch",
                                                 list_briefly(names_of(slow_hosts_)))};
    }
    // A port that is paused by another switch only passes the pressure on.
    std::map<PortId, double> queues;
    std::map<PortId, double> loads;
    for (const PortId& port : context_.cabling.switch_ports()) {
      if (pausing_switches_.contains(port.device) &&
          !(context_.cabling.uplinks().contains(port) && paused_at(port).is_notable())) {
        queues[port] = rate_of(phase_group_.counter_totals.at(port, queue_bytes, known_priority()));
        loads[port] = utilization(phase_group_.counter_totals, context_.cabling, port).value_or(0);
      }
    }
    std::vector<PortId> ports = near_the_top(queues, kAsDeep);
    ports = ports.empty() ? near_the_top(loads, kAsFull) : ports;
    if (ports.empty()) {
      return root_by_hosts();
    }
    Root root;
    for (const PortId& port : ports) {
      root.where.push_back(context_.cabling.name_of(port));
    }
    const PortId& worst = ports.front();
    root.text = fmt::format("The congested port is that of {}", context_.cabling.text_of(worst));
    root.text +=
        loads[worst] > 0 ? fmt::format(", {} full", format_share(std::min(loads[worst], 1.0))) : "";
    root.text += queues[worst] > 0
                     ? fmt::format(", with a mean queue of {:.0f} kB", queues[worst] / 1e3)
                     : "";
    root.text +=
        paused_at(worst).is_notable() ? ", and itself paused " + paused_at(worst).text() : "";
    root.text += ports.size() > 1
                     ? fmt::format("; {} came near it", count_of(ports.size() - 1, "other"))
                     : "";
    return root;
  }

  // The highest first.
  static std::vector<PortId> near_the_top(const std::map<PortId, double>& values, double share) {
    double top = 0;
    for (const auto& [port, value] : values) {
      top = std::max(top, value);
    }
    std::vector<PortId> ports;
    for (const auto& [port, value] : values) {
      if (value > 0 && value >= share * top) {
        ports.push_back(port);
      }
    }
    std::ranges::stable_sort(ports, std::greater{},
                             [&](const PortId& port) { return values.at(port); });
    return ports;
  }

  // Without a switch's counters, only a host whose link is full shows where traffic piles up.
  Root root_by_hosts() const {
    Root root;
    for (const Cable& cable : context_.cabling.cables()) {
      const double received =
          8 * rate_of(at_cable(phase_group_.counter_totals, cable, bytes_received));
      if (cable.rate && received >= kAsFull * cable.rate->per_second) {
        root.where.push_back(cable.name);
      }
    }
    root.text = root.where.empty()
                    ? "Nothing that was read shows where they began"
                    : fmt::format("They probably began at the switch port of {}, which was full",
                                  list_briefly(root.where));
    return root;
  }

  std::string discards_text() const {
    const MaybeDelta dropped =
        sum_over(phase_group_.counter_totals, context_.cabling.switch_ports(),
                 {discards_in, discards_out}, known_priority());
    return is_zero(dropped) ? "; nothing was dropped" : "";
  }

  std::vector<std::string> tcp_workloads() const {
    std::vector<std::string> names;
    for (const std::uint32_t index : phase_group_.workloads) {
      const WorkloadPlan& workload = context_.plan.workloads[index];
      if (workload.shuffle() != nullptr && may_carry(index)) {
        names.push_back(workload.name);
      }
    }
    return names;
  }

  std::string advice(const Root& root, const Diagnosis& diagnosis) const {
    if (!slow_hosts_.empty()) {
      return "mend that slow receiver first";
    }
    if (!root.where.empty() && diagnosis.blames(FindingCode::slow_link, root.where.front())) {
      return "mend that slow link first";
    }
    if (const auto tcp = tcp_workloads(); !tcp.empty()) {
      return fmt::format(
          "map the DSCP of {} to a lossy priority, so that TCP is dropped and not paused; or cap "
          "its `rate`",
          list_briefly(tcp));
    }
    return "lower the switch's ECN threshold well beneath its XOFF threshold, so that senders slow "
           "before they are paused";
  }

  void report_pauses(const Root& root, Diagnosis& diagnosis) const {
    const std::vector<Hold>& holds = paused_hosts_.empty() ? paused_uplinks_ : paused_hosts_;
    const Hold& worst = worst_of(holds);
    diagnosis.add({FindingCode::pfc_pause, root.where,
                   fmt::format("{}: the fabric paused {}{}, {}{}. {}{}", phase_group_.name,
                               list_briefly(names_of(holds)), in_priority(),
                               holds.size() > 1 ? worst.name + " the most: " : "",
                               worst.pausing.text(), root.text, discards_text()),
                   advice(root, diagnosis), worst.pausing.weight()});
    if (root.where.empty()) {
      diagnosis.lack(
          "Each switch port's queue_bytes or bytes_sent, from a [[switch]], would show where the "
          "pauses began");
    }
  }

  // Its hosts that were paused; and, if it crosses switches, the paused links of theirs.
  std::vector<Hold> holds_on_the_way_of(std::uint32_t workload) const {
    std::vector<Hold> holds;
    std::set<std::string> switches;
    for (const Cable* cable : context_.cabling.cables_of(workload)) {
      std::ranges::copy_if(paused_hosts_, std::back_inserter(holds),
                           [&](const Hold& hold) { return hold.name == cable->name; });
      if (cable->switch_port) {
        switches.insert(cable->switch_port->device);
      }
    }
    for (const PortId& port : context_.cabling.uplinks()) {
      const auto joins = [&](const std::string& name) {
        return context_.cabling.joins(port, name);
      };
      if (switches.size() > 1 && std::ranges::any_of(switches, joins)) {
        note(holds, context_.cabling.text_of(port), paused_at(port));
      }
    }
    return holds;
  }

  void report_spreading(const Root& root, std::uint32_t workload, Diagnosis& diagnosis) const {
    const auto slowdown = context_.clear_slowdown(workload);
    for (const Cable* cable : context_.cabling.cables_of(workload)) {
      if (std::ranges::count(root.where, cable->name) > 0) {
        return;  // It uses the congested port itself.
      }
    }
    const std::vector<Hold> on_its_way = holds_on_the_way_of(workload);
    const WorkloadPlan& victim = context_.plan.workloads[workload];
    // Where the root is unknown, or on the workload's own way, only a probe is surely a bystander.
    const bool at_hosts =
        !root.where.empty() && std::ranges::all_of(root.where, [&](const std::string& name) {
          return std::ranges::count(context_.cabling.cables(), name, &Cable::name) > 0;
        });
    if (!slowdown || !may_carry(workload) || (!at_hosts && victim.probe() == nullptr)) {
      return;
    }
    if (on_its_way.empty()) {
      if (context_.cabling.uplinks().empty()) {
        diagnosis.lack(
            fmt::format("The pauses of the links between switches, from a [[switch]], would show "
                        "whether they spread to {}",
                        victim.name));
      }
      return;
    }
    const Hold& worst = worst_of(on_its_way);
    diagnosis.add(
        {FindingCode::pause_spreading, root.where,
         fmt::format("together: {} {}, though it {}. Between its hosts, {} was "
                     "paused{}, {}. {}{}",
                     victim.name, slowdown->text(),
                     at_hosts ? "does not use the congested port" : "sends almost nothing",
                     worst.name, in_priority(), worst.pausing.text(), root.text, discards_text()),
         advice(root, diagnosis), slowdown->ratio, workload, PhaseKind::together});
  }

  const AnalysisContext& context_;
  const PhaseGroup& phase_group_;
  int priority_;
  std::vector<Hold> paused_hosts_;
  std::vector<Hold> slow_hosts_;
  std::vector<Hold> paused_uplinks_;
  std::set<std::string> pausing_switches_;
};

}  // namespace

void find_pauses(const AnalysisContext& context, Diagnosis& diagnosis) {
  for (const PhaseGroup& phase_group : context.seen.phase_groups) {
    for (int priority = kWholePort; priority < kPriorityCount; ++priority) {
      PauseTree(context, phase_group, priority).report(diagnosis);
    }
  }
}

}  // namespace crosstalk::analysis
