#pragma once

#include "gen/scenario/workloads.h"

// What the tables of several kinds of workload have in common.

namespace crosstalk::scenario {

inline constexpr Nanos kMinPeriod = 10us;

Bytes parse_size_up_to(const std::string& text, Bytes largest);
// `if_shorter` ends the message about a period that is too short.
Nanos parse_period(const std::string& text, const Timing& timing, std::string_view if_shorter);

// For an enumeration whose values are in the order of `names`.
template <typename Value>
auto named(std::span<const std::string_view> names = kEnumNames<Value>) {
  return [names](const std::string& text) {
    return static_cast<Value>(parse_choice(text, {names.begin(), names.end()}));
  };
}

WorkloadPlan read_common(Section& section, std::string default_name);
// For a workload that loads the fabric.
WorkloadPlan read_load(Section& section, std::string default_name);

// The ranks that `key` names, or `otherwise` without it. Nothing if there was an error.
std::optional<std::vector<Rank>> read_ranks(Section& section, std::string_view key,
                                            const HostList& host_list,
                                            std::optional<std::vector<Rank>> otherwise);
// Those of `hosts`: at least two.
std::vector<Rank> read_ring(Section& section, std::string_view noun, const HostList& host_list,
                            TransportKind transport_kind);
// Gives `nic` to the ranks that have picked none.
void read_nic(Section& section, std::vector<Rank>& ranks);

// Whether the file has `key`, and --set gave `rival`, which cannot be used with it. The flag wins.
bool is_replaced(const Section& section, std::string_view key, std::string_view rival);

// Reports `key` if the table has it, and `allowed` is false.
void allow_if(Section& section, std::string_view key, bool allowed, std::string_view otherwise);

}  // namespace crosstalk::scenario
