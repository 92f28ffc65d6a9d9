#pragma once

#include <vector>

#include "analysis/measurement.h"

namespace crosstalk::analysis {

// Through one rank's port.
struct Traffic {
  double sent = 0;
  double received = 0;

  double most() const { return std::max(sent, received); }
  void operator+=(const Traffic& other) {
    sent += other.sent;
    received += other.received;
  }
};

// nccl-tests' factor from algorithm bandwidth to bus bandwidth.
double bus_factor(const WorkloadPlan& workload);

// By rank: payload in bits per second. A probe's counts as none.
std::vector<Traffic> traffic_of(const Plan& plan, const WorkloadPlan& workload,
                                const Series& series);
// The same, as shares of what each link can carry. None where its rate is unknown.
std::vector<Traffic> link_shares_of(const Plan& plan, const WorkloadPlan& workload,
                                    const Series& series);
// As the figure `ceiling_share`.
std::optional<double> share_of_ceiling(const Plan& plan, const WorkloadPlan& workload,
                                       const Series& series);

}  // namespace crosstalk::analysis
