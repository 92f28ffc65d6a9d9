#pragma once

#include <vector>

#include "gen/commands/accept/schedule.h"

// Plans the runs of the stages that use flows. These functions contact nothing.

namespace crosstalk::accept {

// One half of the leaves exchanges traffic with the other half, as fast as the NICs and the uplinks
// allow. Where a plane has only one leaf, the halves of each rail do.
std::vector<TestRun> bisection_runs(const AcceptSetup& setup, const Steerer& steer_round);

// Up to seven NICs send to one. The groups stay within a leaf where it has enough NICs.
std::vector<TestRun> incast_runs(const AcceptSetup& setup);

// RoCE and TCP compete for one switch port. One NIC sends RoCE to the receiver, and another sends
// TCP. In `tcp_outside` the first also sends TCP: with PFC, a shared queue would otherwise give
// each sender half of the port, just as two queues of equal weight do.
std::vector<TestRun> interference_runs(const AcceptSetup& setup);

}  // namespace crosstalk::accept
