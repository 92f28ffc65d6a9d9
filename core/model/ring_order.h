#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/plan/plan.h"

// Assigns NICs, rails and leaves to a collective's ranks, and orders them into rings.

namespace crosstalk::scenario {

// Replaces each rank that names no NIC by one rank for each NIC of its host, numbers the rails, and
// orders the ranks by the placement. A ring rotates if its ranks are then listed host by host, with
// the same number on each. Throws if the hosts have different numbers of NICs, and the collective
// must stay on its rails or is a ring on every NIC.
void assign_nics(std::span<const Host> hosts, WorkloadPlan& collective,
                 std::span<const std::vector<std::string>> nics_by_host, std::uint64_t seed);

// Applies and clears CollectiveSpec::channels_per_nic. Call it after assign_nics().
void scale_channels_to_nics(WorkloadPlan& collective);

// Sets Rank::leaf for every rank whose NIC the topology lists.
void set_rank_leaves(Plan& plan);

// The indices of the ranks in the order that the placement requires, given the leaves known so far.
std::vector<std::uint32_t> ring_order(const WorkloadPlan& collective);

// Rounds the size so that it divides evenly among the ranks: up for a training step, and otherwise
// down, as nccl-tests does. Throws if the size is too small to divide, or a matrix does not fit.
void round_size_for_ranks(WorkloadPlan& collective);

}  // namespace crosstalk::scenario
