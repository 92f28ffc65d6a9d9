#include "gen/scenario/workloads.h"

#include <stdexcept>

namespace crosstalk::scenario {

WorkloadSyntax syntax_of(WorkloadKind kind) {
  switch (kind) {
    case WorkloadKind::collective:
      return collective_syntax();
    case WorkloadKind::job:
      return job_syntax();
    case WorkloadKind::shuffle:
      return shuffle_syntax();
    case WorkloadKind::ingest:
      return ingest_syntax();
    case WorkloadKind::probe:
      return probe_syntax();
  }
  throw std::logic_error("invalid WorkloadKind");
}

}  // namespace crosstalk::scenario
