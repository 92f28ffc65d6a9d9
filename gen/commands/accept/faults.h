#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "gen/commands/accept/judging.h"

// Turns failed tests and error counters into findings that name the NIC, cable or path to fix. It
// also marks bad NICs as excluded in the `AcceptSetup`, so that later stages skip them.

namespace crosstalk::accept {

// Adds up the CRC errors, uncorrectable FEC blocks and flaps at both ends of each link, over runs.
class LinkErrors {
 public:
  // Also records in `setup` the switch port of each NIC that a switch reports as its neighbour.
  void add(const analysis::Summary& summary, AcceptSetup& setup);
  // Returns a finding for each link whose errors exceed the limits, excludes its NIC, and resets
  // its counts.
  std::vector<analysis::Finding> take_findings(AcceptSetup& setup);

 private:
  // The key is a NIC's name or, for a link between switches, a switch port's.
  std::map<std::string, std::map<CounterKind, double>> counts_;
};

// Explains the failures of one stage. Excludes a NIC whose bandwidth failed with every partner.
std::vector<analysis::Finding> findings_from(std::span<const GroupResult> results,
                                             AcceptSetup& setup);

// Excludes the NICs that the doctor stage's findings show to be unfit to carry load.
void exclude_unfit(std::span<const analysis::Finding> findings, AcceptSetup& setup);

// Appends to the finding's advice the switch port of each NIC that it names, where that is known.
void append_switch_ports(const AcceptSetup& setup, analysis::Finding& finding);

}  // namespace crosstalk::accept
