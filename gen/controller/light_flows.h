#pragma once

#include <optional>

#include "core/model/steady_flow.h"
#include "core/plan/plan.h"

// Slow steady flows that only make byte counters move, far below the rate of any link.

namespace crosstalk::controller {

// Returns a flow from a rank to the next rank of its rail on another host, if there is one. Its
// rate is `factor` times 1% of the slowest link, or of 400 Mb/s if that is less.
std::optional<SteadyFlow> light_flow(const Plan& plan, std::uint32_t workload, std::uint32_t from,
                                     double factor);

// The flows must last until counters with this update interval have shown them.
Timing light_flow_timing(Nanos refresh);

}  // namespace crosstalk::controller
