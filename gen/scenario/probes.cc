#include "gen/scenario/workload_keys.h"

namespace crosstalk::scenario {

WorkloadPlan read_probe(Section& section, const ParseContext& context) {
  WorkloadPlan workload = read_common(section, "probe");
  ProbeSpec spec;
  section.read("every", spec.every, [&](const std::string& text) {
    return parse_period(text, context.timing, ", or the probe would be a load");
  });
  section.read("service_level", spec.service_level, between<std::uint8_t>(0, 15));
  workload.spec = spec;
  workload.ranks = read_ring(section, "probe", context.host_list, TransportKind::rdma);
  read_nic(section, workload.ranks);
  return workload;
}

}  // namespace crosstalk::scenario
