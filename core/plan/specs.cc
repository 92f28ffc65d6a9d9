#include "core/plan/specs.h"

#include <stdexcept>

#include "core/util/traits.h"

namespace crosstalk {

std::vector<WorkloadKind> all_workload_kinds() {
  std::vector<WorkloadKind> kinds(kEnumNames<WorkloadKind>.size());
  for (std::size_t index = 0; index < kinds.size(); ++index) {
    kinds[index] = static_cast<WorkloadKind>(index);
  }
  return kinds;
}

WorkloadKind workload_kind_of(const WorkloadSpec& spec) {
  return std::visit(
      Overloaded{[](const CollectiveSpec& collective) {
                   return collective.job ? WorkloadKind::job : WorkloadKind::collective;
                 },
                 [](const ShuffleSpec& shuffle) {
                   return shuffle.ingest ? WorkloadKind::ingest : WorkloadKind::shuffle;
                 },
                 [](const ProbeSpec&) { return WorkloadKind::probe; }},
      spec);
}

WorkloadSpec default_spec_of(WorkloadKind kind) {
  switch (kind) {
    case WorkloadKind::collective:
      return CollectiveSpec{};
    case WorkloadKind::job:
      return CollectiveSpec{.datatype = Datatype::bfloat16,
                            .step = TrainingStep{},
                            .cross_rail = CrossRail::host,
                            .chooses_algorithm = true,
                            .chooses_protocol = true,
                            .job = Job{}};
    case WorkloadKind::shuffle:
      return ShuffleSpec{};
    case WorkloadKind::ingest:
      return ShuffleSpec{.ingest = Ingest{}};
    case WorkloadKind::probe:
      return ProbeSpec{};
  }
  throw std::logic_error("invalid WorkloadKind");
}

}  // namespace crosstalk
