#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/verdict/summary.h"

// What a run was made with, and what differs between two.

namespace crosstalk::analysis {

struct MetadataItem {
  std::string what;   // "MTU".
  std::string where;  // A host or a port. Empty for the whole run.
  std::string value;
};

struct Difference {
  std::string what;
  std::vector<std::string> where;
  std::string before;  // This and the next: empty where that run has none.
  std::string after;
};

// Each host's kernel and version, and each port's speed, firmware, MTU and QoS.
std::vector<MetadataItem> inventory_of(const RunHeader& run);
// Those; the scenario's settings; and the priority that carried each workload.
std::vector<MetadataItem> metadata_of(const Summary& summary);

// Each once, with all the places that have it. A place that only one side has is left out.
std::vector<Difference> differences_between(std::span<const MetadataItem> before,
                                            std::span<const MetadataItem> after);

}  // namespace crosstalk::analysis
