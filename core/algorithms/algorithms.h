#pragma once

#include <algorithm>
#include <cstdint>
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

// What one rank sends to another in an exchange.
struct Transfer {
  std::uint32_t to = 0;
  // The data sent, as a multiple of the exchange's size, if every channel took part.
  double factor = 0;
  // Only the channels whose number modulo the number of groups equals this take part.
  std::uint32_t channel_group = 0;
};

struct Algorithm {
  std::string_view name;   // The name in a scenario.
  std::string_view title;  // The description in the header of a sweep.
  std::vector<Op> ops;     // The operations that it can run.
  // Channels are divided evenly among this many groups for each NIC of a host. Each group has links
  // of its own.
  std::uint32_t channel_groups = 1;
  // Whether each rank sends only to the next one, in every operation but all-to-all.
  bool is_ring = false;
  // Builds one thread's schedule. Ranks are numbered from zero within one communicator, here and in
  // `transfers`.
  Schedule (*schedule)(const Shape&, const ThreadPosition&) = nullptr;
  // Returns the schedule's totals in closed form, because building every rank's schedule would take
  // quadratic time. A test checks it against the schedule for every algorithm in the table.
  std::vector<Transfer> (*transfers)(const Shape&, std::uint32_t rank) = nullptr;

  bool runs(Op op) const { return std::ranges::count(ops, op) > 0; }
};

std::span<const Algorithm> algorithms();
std::vector<std::string> algorithm_names();
// Throws if the table has no such algorithm.
const Algorithm& algorithm_named(std::string_view name);
inline const Algorithm& algorithm_of(const CollectiveSpec& spec) {
  return algorithm_named(spec.algorithm);
}

}  // namespace crosstalk::collectives
