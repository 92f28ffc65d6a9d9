#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/algorithms/shape.h"
#include "core/plan/plan.h"

// The table of collective algorithms. Scenarios, sweeps, ceilings and the executor all read it.
//
// To add an algorithm, write one source file in this folder with a function that returns an
// Algorithm (tree.cc is a short example), and add a row to the table in algorithms.cc. The tests in
// tests/collectives then cover it without edits.

namespace crosstalk::collectives {

// What one rank sends to another in an iteration.
struct Transfer {
  std::uint32_t to = 0;
  // The bytes sent, as a multiple of the collective's size, if every channel took part.
  double factor = 0;
  // If set, only the channels whose number modulo the number of groups equals it take part.
  std::optional<std::uint32_t> channel_group;
};

struct Algorithm {
  std::string_view name;   // The name in a scenario.
  std::string_view title;  // The description in the header of a sweep.
  std::vector<Op> ops;     // The operations that it can run.
  // Channels are divided evenly among this many groups, each with links of its own.
  std::uint32_t channel_groups = 1;
  // Whether each rank sends only to the next one, in every operation but all-to-all.
  bool is_ring = false;
  // Builds one thread's schedule. Ranks are numbered from zero within one communicator, here and in
  // `transfers`.
  Schedule (*schedule)(const CollectiveSpec&, const Shape&, const ThreadPosition&) = nullptr;
  // Returns the schedule's totals in closed form, because building every rank's schedule would take
  // quadratic time. A test checks it against the schedule for every algorithm in the table. It
  // ignores the rotation of a ring, which CollectiveTraffic applies.
  std::vector<Transfer> (*transfers)(const CollectiveSpec&, std::uint32_t ranks,
                                     std::uint32_t rank) = nullptr;

  bool runs(Op op) const { return std::ranges::count(ops, op) > 0; }
};

std::span<const Algorithm> algorithms();
std::vector<std::string> algorithm_names();
// Throws if the table has no such algorithm.
const Algorithm& algorithm_of(const CollectiveSpec& spec);

// Returns the shape of one exchange in one of the collective's communicators.
Shape shape_of(const WorkloadPlan& collective);

// Returns one thread's schedule for one exchange. Peers are numbered as in the whole workload.
Schedule schedule_of(const WorkloadPlan& collective, std::uint32_t rank, std::uint32_t thread);
// An FSDP schedule has two routines. Routine 0 is the reduce-scatter, and this is the all-gather.
inline constexpr std::uint8_t kGatherRoutine = 1;

}  // namespace crosstalk::collectives
