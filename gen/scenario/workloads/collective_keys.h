#pragma once

#include "gen/scenario/workloads/common_keys.h"

// The keys and rules that [[collective]] and [[job]] share.

namespace crosstalk::scenario {

inline constexpr Bytes kMaxModelSize = 16 * 1024 * kGiB;
// The deadline must fit this many steps. After a phase, one step ends it and another verifies the
// sums. After a stop, up to two more may run.
inline constexpr int kStepsInDeadline = 3;

std::uint64_t parse_parameter_count(const std::string& text);
// Each returns nothing for "auto".
ChoiceParser<std::optional<std::string>> algorithm_choices();
ChoiceParser<std::optional<Protocol>> protocol_choices();

// The keys `algorithm`, `protocol` and `transport`.
KeyTable method_keys(CollectiveSpec& spec);
KeyTable rdma_keys(CollectiveSpec& spec);
// Applies the defaults and rules of rdma_keys().
void apply_rdma_keys(Section& section, WorkloadPlan& workload);

}  // namespace crosstalk::scenario
