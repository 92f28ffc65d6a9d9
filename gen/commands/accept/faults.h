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
  // `run` is the folder of the run in which the ports counted these.
  void add(std::span<const analysis::PortRow> ports, const std::string& run,
           const AcceptSetup& setup);
  void add(std::span<const analysis::PortRecord> ports, const std::string& run,
           const AcceptSetup& setup);
  // Returns a finding for each link whose errors exceed the limits, excludes the link from later
  // stages, and resets its counts.
  std::vector<analysis::Finding> take_findings(AcceptSetup& setup);
  // Fails the links that have had a finding. The counters do not say in which direction.
  void mark_failed(std::span<analysis::LinkResult> links) const;

 private:
  struct Errors {
    std::map<CounterKind, double> counts;
    std::vector<std::string> runs;
  };

  std::map<std::string, Errors> by_link_;  // The key is the link's name in findings.
  std::map<std::string, std::string> run_by_failed_link_;
};

// Explains the failures of one stage. Excludes a NIC whose bandwidth failed with every partner.
std::vector<analysis::Finding> findings_from(std::span<const GroupResult> results,
                                             AcceptSetup& setup);

// Excludes the NICs that the doctor stage's findings show to be unfit to carry load.
void exclude_unfit(std::span<const analysis::Finding> findings, AcceptSetup& setup);

// Appends to each finding's advice the switch port of each NIC that it names, where that is known.
void append_switch_ports(const AcceptSetup& setup, std::span<analysis::Finding> findings);

}  // namespace crosstalk::accept
