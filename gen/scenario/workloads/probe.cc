// The keys of a [[probe]] table.

#include <string>

#include "gen/scenario/workloads/common_keys.h"

namespace crosstalk::scenario {
namespace {

// The values of the keys, before they are combined into a WorkloadPlan.
struct ProbeInput {
  WorkloadPlan workload = default_workload(WorkloadKind::probe);
  ProbeSpec spec;
  RankList hosts;
  std::string nic;
};

KeyTable probe_keys(ProbeInput& input, const ParseContext& context) {
  const auto parse_every = [&context](const std::string& text) {
    return parse_period(text, context.timing, ", because faster pings would load the fabric");
  };
  const KeyTable own{
      {"every", into(input.spec.every, parse_every),
       "The time between pings, from 10 µs up to the phase. Up to 16 pings are in flight. If a "
       "ping "
       "has to wait for an earlier one, the wait is included in its time."},
      {"service_level", into(input.spec.service_level, between<std::uint8_t>(0, 15)),
       "The InfiniBand service level."},
      {"hosts", into_ranks(input.hosts, context.host_list),
       "The ranks, of which there must be at least two.", "all hosts"},
      nic_key(input.nic),
  };
  return concatenate({common_keys(input.workload), own});
}

WorkloadPlan read_probe(Section& section, const ParseContext& context) {
  ProbeInput input{.hosts = all_ranks(context.host_list)};
  read_keys(section, probe_keys(input, context));
  WorkloadPlan& workload = input.workload;
  workload.spec = input.spec;
  workload.ranks = make_ring(section, "probe", input.hosts, TransportKind::rdma);
  set_default_nic(workload.ranks, input.nic);
  return workload;
}

std::string probe_reference() {
  ProbeInput input;
  return R"(Each rank pings the next with a 64-byte RDMA write, and times the reply. Between hosts that carry no
load, a probe shows whether [PFC pauses spread](../guides/measure-pfc-interference.md). Give it the
`dscp` and `service_level` of the job that it represents.

)" + markdown_table(probe_keys(input, {}));
}

}  // namespace

WorkloadSyntax probe_syntax() { return {read_probe, probe_reference}; }

}  // namespace crosstalk::scenario
