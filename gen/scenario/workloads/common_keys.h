#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gen/scenario/toml/key_table.h"
#include "gen/scenario/workloads.h"

// The keys, parsers and rules that several kinds of workload share.

namespace crosstalk::scenario {

inline constexpr Nanos kMinPeriod = 10us;

// Holds nothing if the hosts were invalid. That error has been reported, so rules that need the
// ranks are skipped.
using RankList = std::optional<std::vector<Rank>>;

Bytes parse_size_up_to(const std::string& text, Bytes maximum);
// Parses a time from kMinPeriod up to `maximum`, or up to one phase. `too_short_hint` is appended
// to the error about a time below the minimum.
Nanos parse_period(const std::string& text, Nanos maximum, std::string_view too_short_hint);
Nanos parse_period(const std::string& text, const Timing& timing, std::string_view too_short_hint);
ChoiceParser<TransportKind> engine_choices();

// A workload with the defaults of its kind, and named after that kind.
WorkloadPlan default_workload(WorkloadKind kind);

// The keys of every workload.
KeyTable common_keys(WorkloadPlan& workload);
// The keys of every workload that loads the fabric, which a probe does not.
KeyTable load_keys(WorkloadPlan& workload);
// The key `nic` of a workload that takes a single NIC. Pass its value to set_default_nic().
Key nic_key(std::string& nic);

// Parses names of NICs, given as an array, as a list or with a range such as "mlx5_[0-7]".
KeyReader into_nics(std::vector<std::string>& nics);

// One rank for each item of the scenario's top-level `hosts`.
RankList all_ranks(const HostList& host_list);
// Parses a list of the run's hosts into `ranks`.
KeyReader into_ranks(RankList& ranks, const HostList& host_list);

// Returns the ranks with their transport set, and reports an error if there are fewer than two.
// `noun` names the workload in that error.
std::vector<Rank> make_ring(Section& section, std::string_view noun, RankList ranks,
                            TransportKind transport_kind);
// Gives `nic` to the ranks for which the host list named none.
void set_default_nic(std::vector<Rank>& ranks, const std::string& nic);

}  // namespace crosstalk::scenario
