#pragma once

#include <span>
#include <string>
#include <vector>

// Locates a fault from the paths that passed and failed a test. Callers describe each path that
// they tested, and get back the ports to name in a finding.

namespace crosstalk::analysis {

// The result of testing one direction of the path between two ports.
struct PathTrial {
  std::string from;
  std::string to;
  bool failed = false;
};

// Returns a small set of ports that explains the failures. A port is a suspect if every path from
// it failed, or if every path to it failed. Suspects that explain equally many failures are all
// named, unless `senders_first` breaks the tie. If no suspect explains a failure, both of its ends
// are named.
std::vector<std::string> blame(std::span<const PathTrial> trials, bool senders_first = false);

// Lists the failed paths: "h1 to h2, h3 to h2".
std::string list_failures(std::span<const PathTrial> trials);

}  // namespace crosstalk::analysis
