#pragma once

#include <optional>
#include <span>
#include <vector>

#include "gen/scenario/hosts.h"
#include "gen/scenario/toml/section.h"

namespace crosstalk::scenario {

// What a workload's table is read against.
struct ParseContext {
  HostList host_list;  // Empty if the hosts were bad, which has been reported.
  std::vector<std::optional<TransportKind>> engines;  // By host, where a [host] table sets one.
  Timing timing;
  std::uint64_t seed = 1;
  std::span<const WorkloadPlan> earlier;
};

WorkloadPlan read_collective(Section& section, const ParseContext& context);
WorkloadPlan read_shuffle(Section& section, const ParseContext& context);
WorkloadPlan read_ingest(Section& section, const ParseContext& context);
WorkloadPlan read_probe(Section& section, const ParseContext& context);

TransportKind parse_engine(const std::string& text);
TransportKind parse_transport(const std::string& text);

std::string parse_algorithm(const std::string& text);

// Each throws, with the remedy, if the spec asks for what its algorithm cannot do.
void require_algorithm_runs_op(const CollectiveSpec& spec);
void require_channels_fit_algorithm(const CollectiveSpec& spec);

}  // namespace crosstalk::scenario
