#pragma once

#include "gen/commands/accept/judging.h"

// From failed tests and error counters to what must be pulled.

namespace crosstalk::accept {

// Errors at either end of each link, summed over runs.
class LinkErrors {
 public:
  // It also notes on the bench each switch port that a switch names.
  void add(const analysis::Summary& summary, AcceptSetup& setup);
  // Those past the limits. Each such NIC is set aside, and the counts begin anew.
  std::vector<analysis::Finding> take_findings(AcceptSetup& setup);

 private:
  // By NIC, or by a port between switches.
  std::map<std::string, std::map<CounterKind, double>> counts_;
};

// For one stage's results. A NIC that failed with every partner is set aside.
std::vector<analysis::Finding> findings_from(std::span<const Result> results, AcceptSetup& setup);

// Sets aside the NICs that a finding of the doctor's makes unfit for load.
void exclude_unfit(std::span<const analysis::Finding> findings, AcceptSetup& setup);

// Adds to its advice where each NIC that it names is cabled.
void add_switch_ports(const AcceptSetup& setup, analysis::Finding& finding);

}  // namespace crosstalk::accept
