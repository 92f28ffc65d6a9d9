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

const Algorithm& algorithm_named(std::string_view name) {
  const std::span all = algorithms();
  const auto found = std::ranges::find(all, name, &Algorithm::name);
  if (found == all.end()) {
    throw Error(Problem{
        fmt::format("this version of crosstalk has no algorithm {}", quote(name)),
        "upgrade crosstalk if a newer version stored the run; otherwise the run is damaged"});
  }
  return *found;
}

}  // namespace crosstalk::collectives
