#pragma once

#include "analysis/findings.h"
#include "core/examination.h"
#include "core/samples.h"

// What `crosstalk doctor` learns, and what follows from it.

namespace crosstalk::analysis {

struct ExaminedHost {
  std::string name;
  Examination examination;
};

// One port of one host.
struct CheckupRow {
  const ExaminedHost* host = nullptr;
  const ExaminedPort* port = nullptr;
  std::string name;
  std::size_t rail = 0;  // Ports of one rail are compared, and tried against each other.
};

// A rail that no host can use is left out.
std::vector<CheckupRow> rows_of(std::span<const ExaminedHost> hosts);

struct Checkup {
  std::vector<ExaminedHost> hosts;
  std::vector<HostProblem> lost_agents;
  Dscp roce_dscp = 0;
  Plan plan;  // A workload for each rail and carrier.
  std::vector<PathResult> paths;
  std::vector<Trace> traces;
  Nanos watched{};
  std::vector<std::string> warnings;
};

struct CheckupCell {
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

struct CheckupReport {
  bool emulated = false;
  std::vector<std::string> columns;
  std::vector<std::pair<std::string, std::vector<CheckupCell>>> rows;  // By port.
  std::vector<PathTotals> paths;
  std::vector<std::vector<std::string>> leaves;
  bool planes_apart = false;
  std::vector<Finding> findings;
  std::vector<std::string> warnings;
};

CheckupReport assess(const Checkup& checkup);
std::string checkup_to_text(const CheckupReport& report);

}  // namespace crosstalk::analysis
