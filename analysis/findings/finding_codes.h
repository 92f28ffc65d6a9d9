#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

// Every kind of finding. docs/findings.md and docs/accept.md explain them to users.

namespace crosstalk::analysis {

// Findings are reported in this order: what puts the figures in doubt, then faults, then their
// effects, then the generator's own limits. Those after generator_limited come only from `accept`.
enum class FindingCode : std::uint8_t {
  wrong_sum,
  unfinished,
  overloaded,
  above_ceiling,
  rail_down,
  steering_failed,
  wrong_rail,
  unreachable,
  mtu_mismatch,
  slow_link,
  slow_receiver,
  loss,
  marks_rewritten,
  pause_spreading,
  pfc_pause,
  congestion_control_off,
  ecmp_collision,
  shared_queue,
  no_fabric_congestion,
  host_mismatch,
  host_not_ready,
  generator_limited,
  high_latency,
  slow_across_rails,
  low_bisection,
  slow_incast,
  slow_ring,
  slow_beside_tcp,
};

struct FindingInfo {
  FindingCode code;
  std::string_view name;  // As JSON has it.
  std::string_view title;
  bool once_per_place = false;  // Only the strongest evidence against each place is reported.
};

inline constexpr auto kFindings = std::to_array<FindingInfo>({
    {FindingCode::wrong_sum, "wrong_sum", "damaged data"},
    {FindingCode::unfinished, "unfinished", "transfers that never finished"},
    {FindingCode::overloaded, "overloaded", "more load than got through"},
    {FindingCode::above_ceiling, "above_ceiling", "a rate above what the links can carry"},
    {FindingCode::rail_down, "rail_down", "a rail that is down", true},
    {FindingCode::steering_failed, "steering_failed", "flows that did not take their traced paths",
     true},
    {FindingCode::wrong_rail, "wrong_rail", "a NIC on the wrong rail", true},
    {FindingCode::unreachable, "unreachable", "no connection", true},
    {FindingCode::mtu_mismatch, "mtu_mismatch", "a mismatch of MTUs", true},
    {FindingCode::slow_link, "slow_link", "a slow link", true},
    {FindingCode::slow_receiver, "slow_receiver", "a receiver that pauses its switch", true},
    {FindingCode::loss, "loss", "packet loss", true},
    {FindingCode::marks_rewritten, "marks_rewritten", "a DSCP that is rewritten", true},
    {FindingCode::pause_spreading, "pause_spreading", "PFC pauses that spread from congestion",
     true},
    {FindingCode::pfc_pause, "pfc_pause", "PFC pauses", true},
    {FindingCode::congestion_control_off, "congestion_control_off",
     "congestion control that does not act", true},
    {FindingCode::ecmp_collision, "ecmp_collision", "flows that collide on one link", true},
    {FindingCode::shared_queue, "shared_queue", "a queue that the workloads share", true},
    {FindingCode::no_fabric_congestion, "no_fabric_congestion",
     "contention only within the sending NICs", true},
    {FindingCode::host_mismatch, "host_mismatch", "settings unlike the other hosts'"},
    {FindingCode::host_not_ready, "host_not_ready", "a host that is not ready"},
    {FindingCode::generator_limited, "generator_limited",
     "a rate set by the hosts, not the fabric"},
    {FindingCode::high_latency, "high_latency", "slow round trips"},
    {FindingCode::slow_across_rails, "slow_across_rails", "too little bandwidth between rails"},
    {FindingCode::low_bisection, "low_bisection", "too little bandwidth with all NICs at once"},
    {FindingCode::slow_incast, "slow_incast", "a slow incast"},
    {FindingCode::slow_ring, "slow_ring", "a slow All-Reduce"},
    {FindingCode::slow_beside_tcp, "slow_beside_tcp",
     "an All-Reduce that a little TCP slows too much"},
});

constexpr const FindingInfo& info_of(FindingCode code) {
  return kFindings.at(static_cast<std::size_t>(code));
}
constexpr std::string_view name_of(FindingCode code) { return info_of(code).name; }

static_assert(std::ranges::all_of(kFindings,
                                  [](const FindingInfo& row) {
                                    return &info_of(row.code) == &row;
                                  }),
              "list the findings in the order of their codes");

}  // namespace crosstalk::analysis
