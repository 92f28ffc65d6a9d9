#pragma once

#include "analysis/findings/findings.h"
#include "core/results/host_info.h"
#include "core/results/samples.h"

// What `crosstalk doctor` learns, and what follows from it.

namespace crosstalk::analysis {

struct NamedHostInfo {
  std::string name;
  HostInfo host_info;
};

// One port of one host.
struct PreflightRow {
  const NamedHostInfo* host = nullptr;
  const PortInfo* port = nullptr;
  std::string name;
  std::size_t rail = 0;  // Ports of one rail are compared, and tried against each other.
};

// A rail that no host can use is left out.
std::vector<PreflightRow> rows_of(std::span<const NamedHostInfo> hosts);

struct PreflightData {
  std::vector<NamedHostInfo> hosts;
  std::vector<HostProblem> lost_agents;
  Dscp roce_dscp = 0;
  Plan plan;  // A workload for each rail and carrier.
  std::vector<PathResult> paths;
  std::vector<CounterTrace> traces;
  Nanos watched{};
  std::vector<std::string> warnings;
};

struct PreflightCell {
  std::string text;  // Empty if unknown.
  bool odd = false;
};

// Between all pairs of one workload.
struct PathTotals {
  std::string name;
  Dscp dscp = 0;
  std::size_t tried = 0;
  std::size_t reached = 0;
  std::size_t full_size = 0;
  std::size_t marks_seen = 0;
  std::size_t marks_kept = 0;
};

struct PreflightReport {
  bool emulated = false;
  std::vector<std::string> columns;
  std::vector<std::pair<std::string, std::vector<PreflightCell>>> rows;  // By port.
  std::vector<PathTotals> paths;
  std::vector<std::vector<std::string>> leaves;
  bool planes_apart = false;
  std::vector<Finding> findings;
  std::vector<std::string> warnings;
};

PreflightReport assess(const PreflightData& preflight);
std::string preflight_to_text(const PreflightReport& report);

}  // namespace crosstalk::analysis
