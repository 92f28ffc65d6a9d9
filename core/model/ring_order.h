#pragma once

#include <span>

#include "core/plan/plan.h"

// Which NICs a collective's ranks have, and in what order they stand.

namespace crosstalk::scenario {

// Gives each rank that names no NIC a rank on each of its host's, then numbers the rails and makes
// any random order. Throws if the collective keeps to rails, and hosts have unlike numbers of them.
void assign_nics(std::span<const Host> hosts, WorkloadPlan& collective,
                 std::span<const std::vector<std::string>> nics_by_host, std::uint64_t seed);

// Sets the leaf of every rank whose NIC is on one of the topology's.
void find_leaves(Plan& plan);

// Its ranks' numbers, in the order that its placement asks for, by the leaves known so far.
std::vector<std::uint32_t> ring_order(const WorkloadPlan& collective);

// Rounds its size to what its ranks can divide. Throws if it is too small for that.
void fit_size(WorkloadPlan& collective);

}  // namespace crosstalk::scenario
