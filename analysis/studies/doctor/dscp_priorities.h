#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "analysis/findings/findings.h"
#include "core/results/traces.h"

// `doctor --all-dscps` measures the priority of every DSCP on each NIC and on its switch port. In
// each step a NIC sends a few DSCPs, each at twice the rate of the one before. So the bytes that a
// priority counts tell which of them it carried. Other traffic could mimic another answer, so the
// next step repeats those DSCPs with the rates in reverse order.

namespace crosstalk::analysis {

inline constexpr std::size_t kDscpsInAStep = 4;

// Each DSCP's priority, or nothing if the counters did not show it.
using DscpPriorities = std::array<std::optional<int>, kDscpCount>;

// What a NIC sent in each of a step's DSCPs, and what one port counted in each priority.
struct DscpStepCounts {
  std::array<double, kDscpsInAStep> payloads{};
  std::array<double, kPriorityCount> counted{};
};

// Returns the priority of each DSCP, or nothing unless one assignment explains the counts of both
// steps.
std::optional<std::array<int, kDscpsInAStep>> decode_priorities(
    const std::array<DscpStepCounts, 2>& steps);

struct MeasuredPriorities {
  std::string name;  // The NIC's.
  std::optional<Qos> qos;
  DscpPriorities on_nic;
  DscpPriorities on_switch;
};

// NICs, or the switch ports of NICs, that give every DSCP the same priority.
struct PriorityGroup {
  bool on_switch = false;
  std::vector<std::string> names;
  DscpPriorities priorities;
};

// Finds the ports that differ from most others, and those whose two ends disagree on a priority
// that has PFC. It warns of the ports that could not be measured.
std::vector<PriorityGroup> compare_priorities(std::span<const MeasuredPriorities> ports,
                                              Diagnosis& diagnosis,
                                              std::vector<std::string>& warnings);
std::string priorities_text(std::span<const PriorityGroup> groups);

}  // namespace crosstalk::analysis
