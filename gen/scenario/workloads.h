#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/plan/plan.h"
#include "gen/scenario/hosts.h"
#include "gen/scenario/toml/section.h"

// Reads a scenario's [[collective]], [[job]], [[shuffle]], [[ingest]] and [[probe]] tables. Each
// kind has a source file in workloads/ with its table of keys and the rules between those keys.

namespace crosstalk::scenario {

// The parts of the scenario that have already been read when a workload's table is.
struct ParseContext {
  HostList host_list;  // Empty if the hosts were invalid, which has already been reported.
  // The TCP engine of each host, if its [host.NAME] table sets one.
  std::vector<std::optional<TransportKind>> engines;
  Timing timing;
  std::uint64_t seed = 1;
  std::span<const WorkloadPlan> earlier_workloads;
};

// How one kind of workload is read from a scenario and described in the manual.
struct WorkloadSyntax {
  WorkloadPlan (*read)(Section&, const ParseContext&) = nullptr;
  std::string (*reference)() = nullptr;  // Returns Markdown, without a heading.
};

WorkloadSyntax syntax_of(WorkloadKind kind);

WorkloadSyntax collective_syntax();
WorkloadSyntax job_syntax();
WorkloadSyntax shuffle_syntax();
WorkloadSyntax ingest_syntax();
WorkloadSyntax probe_syntax();

// Command-line flags accept the same values as the keys, so they share the following.

TransportKind parse_engine(const std::string& text);
TransportKind parse_transport(const std::string& text);

// Each throws, with the remedy, if the spec asks for something that its algorithm cannot do.
void require_algorithm_runs_op(const CollectiveSpec& spec);
void require_protocol_runs_op(const CollectiveSpec& spec);
void require_channels_fit_algorithm(const CollectiveSpec& spec);

}  // namespace crosstalk::scenario
