#pragma once

#include <span>
#include <string>
#include <vector>

namespace crosstalk::analysis {

// One direction between two ports.
struct Trial {
  std::string from;
  std::string to;
  bool failed = false;
};

// The fewest ports that explain the failures: those for which all that they sent failed, or all
// that they were sent. Where two explain them alike, both are named, unless `senders_first`. So are
// both ends of a failure that no port explains.
std::vector<std::string> blame(std::span<const Trial> trials, bool senders_first = false);

// "h1 to h2, h3 to h2".
std::string list_failures(std::span<const Trial> trials);

}  // namespace crosstalk::analysis
