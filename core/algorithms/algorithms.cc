#include "core/algorithms/algorithms.h"

#include <algorithm>
#include <array>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::collectives {

// Declares and calls the function that an algorithm's source file defines, so that the algorithm
// needs no header.
#define CROSSTALK_ALGORITHM(function) \
  [] {                                \
    extern Algorithm function();      \
    return function();                \
  }()

std::span<const Algorithm> algorithms() {
  static const std::array table{
      CROSSTALK_ALGORITHM(ring_algorithm),
      CROSSTALK_ALGORITHM(tree_algorithm),
  };
  return table;
}

std::vector<std::string> algorithm_names() {
  std::vector<std::string> names;
  for (const Algorithm& algorithm : algorithms()) {
    names.emplace_back(algorithm.name);
  }
  return names;
}

const Algorithm& algorithm_of(const CollectiveSpec& spec) {
  const std::span all = algorithms();
  const auto found = std::ranges::find(all, spec.algorithm, &Algorithm::name);
  if (found == all.end()) {
    throw Error(Problem{
        fmt::format("this version of crosstalk has no algorithm {}", quote(spec.algorithm)),
        "upgrade crosstalk if a newer version stored the run; otherwise the run is damaged"});
  }
  return *found;
}

Shape shape_of(const WorkloadPlan& collective) {
  const auto& spec = std::get<CollectiveSpec>(collective.spec);
  return {collective.ring_size(), spec.bucket(), spec.channels,
          spec.datatype,          spec.root,     collective.rotated_nics()};
}

Schedule schedule_of(const WorkloadPlan& collective, std::uint32_t rank, std::uint32_t thread) {
  const auto& spec = std::get<CollectiveSpec>(collective.spec);
  const Shape shape = shape_of(collective);
  const ThreadPosition position{rank % shape.ranks, thread, collective.threads};
  Schedule schedule = algorithm_of(spec).schedule(spec, shape, position);
  for (auto* links : {&schedule.outbound, &schedule.inbound}) {
    for (StreamKey& link : *links) {
      link.peer += rank - position.rank;
    }
  }
  return schedule;
}

}  // namespace crosstalk::collectives
