#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/findings/findings.h"
#include "analysis/studies/doctor/dscp_priorities.h"
#include "core/results/host_info.h"
#include "core/results/samples.h"

// The analysis behind `crosstalk doctor`. The command gathers `PreflightData` from the agents
// without sending load. `assess` compares the ports, checks the hosts and paths, and returns a
// report.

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
  std::size_t rail = 0;  // Ports on the same rail are compared, and their paths are checked.

  // Prefers the RDMA view of the port, which has more details than the TCP view.
  Port preferred_port() const { return port->rdma.value_or(port->tcp.value_or(Port{})); }
};

// Assigns each host's ports to rails, leaving out any port position that no host can use. The rows
// point into `hosts`.
std::vector<PreflightRow> ports_by_rail(std::span<const NamedHostInfo> hosts);

struct PreflightData {
  std::vector<NamedHostInfo> hosts;
  std::vector<HostProblem> lost_agents;
  Dscp roce_dscp = 0;
  Plan plan;  // Has one workload for each rail and transport.
  std::vector<PathResult> paths;
  std::vector<CounterTrace> traces;
  Nanos sampled_for{};  // How long the counters in `traces` were sampled.
  std::vector<std::string> warnings;
  std::uint32_t max_routers = 0;  // The most that lay between two NICs.
  std::optional<std::vector<MeasuredPriorities>> dscp_priorities;  // Set by --all-dscps.
  std::vector<std::string> machines;  // The boot ID of each of `hosts`.
};

struct PreflightCell {
  std::string text;  // Empty if unknown.
  bool odd = false;  // The value differs from that of most ports on the rail.
};

// Counts the results of checking the paths between all pairs of one workload's ranks.
struct PathTotals {
  std::string name;
  Dscp dscp = 0;
  std::size_t tried = 0;
  std::size_t reached = 0;
  std::size_t full_size = 0;         // The paths that carried a packet of the full MTU.
  std::size_t dscp_observed = 0;     // The paths whose receiver could read the DSCP.
  std::size_t dscp_as_expected = 0;  // The paths on which that DSCP was the expected one.
};

struct PreflightReport {
  bool emulated = false;
  std::vector<std::string> columns;
  // Each port's name, and one cell for each column.
  std::vector<std::pair<std::string, std::vector<PreflightCell>>> rows;
  std::vector<PathTotals> paths;
  std::vector<std::vector<std::string>> leaves;  // The names of the NICs on each leaf.
  bool has_disconnected_leaves = false;          // Some leaves have no path between them.
  std::vector<PriorityGroup> dscp_priorities;
  std::vector<Finding> findings;
  std::vector<std::string> warnings;
};

PreflightReport assess_preflight(const PreflightData& preflight);
std::string preflight_to_text(const PreflightReport& report);

}  // namespace crosstalk::analysis
