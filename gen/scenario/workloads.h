#pragma once

#include <optional>
#include <span>
#include <vector>

#include "gen/scenario/hosts.h"
#include "gen/scenario/section.h"

namespace crosstalk::scenario {

// What a workload's table is read against.
struct Surroundings {
  Roster roster;  // Empty if the hosts were bad, which has been reported.
  std::vector<std::optional<Carrier>> engines;  // By host, where a [host] table sets one.
  Timing timing;
  std::uint64_t seed = 1;
  std::span<const WorkloadPlan> earlier;
};

WorkloadPlan read_collective(Section& section, const Surroundings& surroundings);
WorkloadPlan read_shuffle(Section& section, const Surroundings& surroundings);
WorkloadPlan read_ingest(Section& section, const Surroundings& surroundings);
WorkloadPlan read_probe(Section& section, const Surroundings& surroundings);

Carrier parse_engine(const std::string& text);
Carrier parse_transport(const std::string& text);

}  // namespace crosstalk::scenario
