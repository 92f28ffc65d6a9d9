#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/algorithms/shape.h"
#include "core/plan/plan.h"

// The table of collective algorithms. An algorithm is one source file in this folder that fills in
// an Algorithm, and one row in algorithms.cc. Scenarios, sweeps, ceilings and the executor all read
// the table.

namespace crosstalk::collectives {

// What one rank sends to another in an iteration.
struct Transfer {
  std::uint32_t to = 0;
  double factor = 0;  // A multiple of the collective's size, as if every channel took part.
  // If set, only the channels whose number modulo Algorithm::channel_groups equals it take part.
  std::optional<std::uint32_t> channel_group;
};

struct Algorithm {
  std::string_view name;   // As written in a scenario.
  std::string_view title;  // For the header of a sweep.
  std::vector<Op> ops;     // The operations that it can run.
  // Channels are divided evenly among this many groups, each with links of its own.
  std::uint32_t channel_groups = 1;
  // Whether each rank sends only to the next one, in every operation but all-to-all.
  bool is_ring = false;
  // Both number the ranks from zero within one communicator.
  Schedule (*schedule)(const CollectiveSpec&, const Shape&, const ThreadPosition&) = nullptr;
  // The schedule's totals in closed form, because building every rank's schedule would take
  // quadratic time. A test checks it against the schedule for every algorithm in the table.
  std::vector<Transfer> (*transfers)(const CollectiveSpec&, std::uint32_t ranks,
                                     std::uint32_t rank) = nullptr;

  bool runs(Op op) const { return std::ranges::count(ops, op) > 0; }
};

std::span<const Algorithm> algorithms();
std::vector<std::string> algorithm_names();
// Throws if the table has no such algorithm.
const Algorithm& algorithm_of(const CollectiveSpec& spec);

// The shape of one exchange, in one of the collective's communicators.
Shape shape_of(const WorkloadPlan& collective);

// One thread's part of one exchange. FSDP's schedule has two routines: reduce-scatter, then gather.
Schedule schedule_of(const WorkloadPlan& collective, std::uint32_t rank, std::uint32_t thread);
inline constexpr std::uint8_t kGatherRoutine = 1;

}  // namespace crosstalk::collectives
