#include "core/algorithms/operations.h"

namespace crosstalk {

double bus_factor(const CollectiveSpec& spec, std::uint32_t ranks) {
  const double one_lap = (ranks - 1.0) / ranks;
  if (spec.is_fsdp()) {
    return 3 * one_lap;
  }
  if (spec.op == Op::all_reduce) {
    return 2 * one_lap;
  }
  return has_part_per_rank(spec.op) ? one_lap : 1;
}

}  // namespace crosstalk
