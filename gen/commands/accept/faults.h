#pragma once

#include "gen/accept/judging.h"

// From failed tests and error counters to what must be pulled.

namespace crosstalk::accept {

// Errors at either end of each link, summed over runs.
class LinkErrors {
 public:
  // It also notes on the bench each switch port that a switch names.
  void add(const analysis::Summary& summary, Bench& bench);
  // Those past the limits. Each such NIC is set aside, and the counts begin anew.
  std::vector<analysis::Finding> take_findings(Bench& bench);

 private:
  // By NIC, or by a port between switches.
  std::map<std::string, std::map<Meaning, double>> counts_;
};

// For one stage's results. A NIC that failed with every partner is set aside.
std::vector<analysis::Finding> findings_from(std::span<const Result> results, Bench& bench);

// Sets aside the NICs that a finding of the doctor's makes unfit for load.
void set_aside_unfit(std::span<const analysis::Finding> findings, Bench& bench);

// Adds to its advice where each NIC that it names is cabled.
void add_switch_ports(const Bench& bench, analysis::Finding& finding);

}  // namespace crosstalk::accept
