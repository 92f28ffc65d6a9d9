#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/verdict/summary.h"

// Lists the settings, hosts and NICs that a run used, and finds the differences between two runs.

namespace crosstalk::analysis {

struct MetadataItem {
  std::string what;   // Such as "MTU".
  std::string where;  // A host or a port. Empty for the whole run.
  std::string value;
};

struct Difference {
  std::string what;
  std::vector<std::string> where;
  std::string before;  // Empty if that run has no such item, like `after`.
  std::string after;
};

// Returns each host's kernel and version, and each port's speed, firmware, MTU and QoS.
std::vector<MetadataItem> inventory_of(const RunHeader& run);
// Returns the inventory, the scenario's settings and the priority that carried each workload.
std::vector<MetadataItem> metadata_of(const Summary& summary);

// Returns each difference once, with all the hosts or ports that have it. A host or port that only
// one run has is left out.
std::vector<Difference> differences_between(std::span<const MetadataItem> before,
                                            std::span<const MetadataItem> after);

}  // namespace crosstalk::analysis
