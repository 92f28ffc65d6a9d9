#include "analysis/studies/doctor/dscp_priorities.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "analysis/format/text_format.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// Headers and acknowledgements add the same share to every DSCP's payload.
constexpr double kMinWireShare = 0.98;
constexpr double kMaxWireShare = 1.3;
// A count may miss its DSCPs' sum by this share of the smallest payload.
constexpr double kMaxMisfit = 0.25;

using PrioritiesOf = DscpPriorities MeasuredPriorities::*;

bool is_measured(const DscpPriorities& priorities) {
  return std::ranges::any_of(priorities, [](std::optional<int> each) { return each.has_value(); });
}

// For example, "DSCP 0-25: 0, 26: 3, 27-63: 0".
std::string ranges_text(const DscpPriorities& priorities) {
  std::vector<std::string> parts;
  for (std::size_t first = 0, last = 0; first < kDscpCount; first = ++last) {
    while (last + 1 < kDscpCount && priorities.at(last + 1) == priorities.at(first)) {
      ++last;
    }
    const std::optional<int> priority = priorities.at(first);
    parts.push_back(fmt::format("{}{}: {}", first, last > first ? fmt::format("-{}", last) : "",
                                priority ? std::to_string(*priority) : "unknown"));
  }
  return "DSCP " + join(parts, ", ");
}

// Returns the priority that most ports give a DSCP. A tie has none.
std::optional<int> usual_priority(std::span<const MeasuredPriorities> ports, PrioritiesOf side,
                                  std::size_t dscp) {
  std::array<int, kPriorityCount> votes{};
  for (const MeasuredPriorities& port : ports) {
    if (const std::optional<int> priority = (port.*side).at(dscp)) {
      ++votes.at(static_cast<std::size_t>(*priority));
    }
  }
  const auto* const most = std::ranges::max_element(votes);
  return std::ranges::count(votes, *most) == 1
             ? std::optional(static_cast<int>(most - votes.begin()))
             : std::nullopt;
}

// Collects what is wrong at each port, and reports ports with the same faults together.
class PriorityFaults {
 public:
  void add(const std::string& port, std::string fault) {
    faults_[port].push_back(std::move(fault));
  }

  void report(Diagnosis& diagnosis) const {
    std::map<std::vector<std::string>, std::vector<std::string>> ports_by_faults;
    for (const auto& [port, faults] : faults_) {
      ports_by_faults[faults].push_back(port);
    }
    for (const auto& [faults, ports] : ports_by_faults) {
      const std::size_t more = faults.size() - 1;
      diagnosis.add({FindingCode::wrong_class, ports,
                     faults.front() + (more > 0 ? fmt::format(", and there are {} like it",
                                                              count_of(more, "other difference"))
                                                : ""),
                     "give every NIC and switch port the same trust mode and DSCP map"});
    }
  }

 private:
  std::map<std::string, std::vector<std::string>> faults_;
};

void find_unusual_priorities(std::span<const MeasuredPriorities> ports, bool on_switch,
                             PriorityFaults& faults) {
  const PrioritiesOf side =
      on_switch ? &MeasuredPriorities::on_switch : &MeasuredPriorities::on_nic;
  for (std::size_t dscp = 0; dscp < kDscpCount; ++dscp) {
    const std::optional<int> usual = usual_priority(ports, side, dscp);
    for (const MeasuredPriorities& port : ports) {
      if (const std::optional<int> own = (port.*side).at(dscp); own && own != usual) {
        faults.add(port.name, fmt::format("the {} gives DSCP {} priority {}, {}",
                                          on_switch ? "switch port" : "NIC", dscp, *own,
                                          usual ? fmt::format("where most give it {}", *usual)
                                                : "and other ports do not"));
      }
    }
  }
}

void find_disagreeing_ends(const MeasuredPriorities& port, PriorityFaults& faults) {
  const Qos qos = port.qos.value_or(Qos{});
  for (std::size_t dscp = 0; dscp < kDscpCount; ++dscp) {
    const std::optional<int> on_nic =
        port.on_nic.at(dscp) ? port.on_nic.at(dscp) : qos.priority_of(static_cast<Dscp>(dscp));
    const std::optional<int> on_switch = port.on_switch.at(dscp);
    if (on_nic && on_switch && on_nic != on_switch && qos.is_lossless(*on_switch)) {
      faults.add(port.name, fmt::format("DSCP {} has priority {} on the NIC, so the NIC ignores "
                                        "the switch's pauses of priority {}",
                                        dscp, *on_nic, *on_switch));
    }
  }
}

std::optional<std::array<int, kDscpsInAStep>> decode_step(const DscpStepCounts& step) {
  const auto& [payloads, counted] = step;
  const double smallest = std::ranges::min(payloads);
  const double wire_share = std::accumulate(counted.begin(), counted.end(), 0.0) /
                            std::accumulate(payloads.begin(), payloads.end(), 0.0);
  if (smallest <= 0 || wire_share < kMinWireShare || wire_share > kMaxWireShare) {
    return std::nullopt;
  }
  std::array<int, kDscpsInAStep> priorities{};
  unsigned placed = 0;
  for (std::size_t priority = 0; priority < counted.size(); ++priority) {
    // Bit N of a subset stands for the step's DSCP number N.
    std::vector<unsigned> subsets;
    for (unsigned subset = 0; subset < 1U << kDscpsInAStep; ++subset) {
      double payload = 0;
      for (std::size_t index = 0; index < kDscpsInAStep; ++index) {
        payload += (subset >> index & 1) != 0 ? payloads.at(index) : 0;
      }
      if (std::abs(counted.at(priority) / wire_share - payload) <= kMaxMisfit * smallest) {
        subsets.push_back(subset);
      }
    }
    if (subsets.size() != 1 || (placed & subsets.front()) != 0) {
      return std::nullopt;
    }
    placed |= subsets.front();
    for (std::size_t index = 0; index < kDscpsInAStep; ++index) {
      if ((subsets.front() >> index & 1) != 0) {
        priorities.at(index) = static_cast<int>(priority);
      }
    }
  }
  return placed + 1 == 1U << kDscpsInAStep ? std::optional(priorities) : std::nullopt;
}

}  // namespace

std::optional<std::array<int, kDscpsInAStep>> decode_priorities(
    const std::array<DscpStepCounts, 2>& steps) {
  const auto first = decode_step(steps[0]);
  return first == decode_step(steps[1]) ? first : std::nullopt;
}

std::vector<PriorityGroup> compare_priorities(std::span<const MeasuredPriorities> ports,
                                              Diagnosis& diagnosis,
                                              std::vector<std::string>& warnings) {
  PriorityFaults faults;
  std::vector<PriorityGroup> groups;
  for (const bool on_switch : {false, true}) {
    find_unusual_priorities(ports, on_switch, faults);
    std::map<DscpPriorities, std::vector<std::string>> names;
    for (const MeasuredPriorities& port : ports) {
      names[on_switch ? port.on_switch : port.on_nic].push_back(port.name);
    }
    for (const auto& [priorities, members] : names) {
      if (is_measured(priorities)) {
        groups.push_back({on_switch, members, priorities});
      } else {
        warnings.push_back(
            fmt::format("the DSCPs' priorities were not measured on the {} of {}, which needs byte "
                        "counters by priority and no other traffic",
                        on_switch ? "switch ports" : "NICs", list_briefly(members)));
      }
    }
  }
  for (const MeasuredPriorities& port : ports) {
    find_disagreeing_ends(port, faults);
  }
  faults.report(diagnosis);
  return groups;
}

std::string priorities_text(std::span<const PriorityGroup> groups) {
  std::vector<std::string> items;
  for (const auto& [on_switch, names, priorities] : groups) {
    items.push_back(fmt::format("The {} of {}: {}", on_switch ? "switch ports" : "NICs",
                                printable(list_briefly(names)), ranges_text(priorities)));
  }
  return list_text("Measured priority of each DSCP", items);
}

}  // namespace crosstalk::analysis
