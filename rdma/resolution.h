#pragma once

#include <functional>
#include <vector>

#include "core/util/clock.h"

// On RoCE, the verbs call that sets a peer's address also resolves it with ARP. The call blocks for
// up to a second, and then fails with ETIMEDOUT.

namespace crosstalk::rdma {

// How long the ranks of a workload wait for their peers to answer ARP.
inline constexpr Nanos kResolutionTimeout = 20s;

// Calls `attempt` for every index below `count`, and returns each one's last result, which is zero
// or an errno value. After the first timeout, the remaining calls run concurrently, and those that
// time out are repeated until `deadline`.
std::vector<int> resolve_all(std::size_t count, Time deadline,
                             const std::function<int(std::size_t)>& attempt);

}  // namespace crosstalk::rdma
