#include "core/algorithms/operations.h"

namespace crosstalk {

double bus_factor(Op op, std::uint32_t ranks) {
  const double one_lap = (ranks - 1.0) / ranks;
  if (op == Op::all_reduce) {
    return 2 * one_lap;
  }
  return has_part_per_rank(op) ? one_lap : 1;
}

double bus_factor(const CollectiveSpec& spec, std::uint32_t ranks) {
  if (spec.job) {
    return 1;
  }
  return spec.is_fsdp() ? 3 * bus_factor(Op::all_gather, ranks) : bus_factor(spec.op, ranks);
}

}  // namespace crosstalk
