#pragma once

#include <memory>

#include "collectives/link.h"
#include "core/algorithms/schedule.h"

// Runs a collective over the kernel's TCP, for hosts without RDMA.

namespace crosstalk::collectives {

// The transport opens one connection for each link of `schedule`.
std::unique_ptr<Transport> make_tcp_transport(const Assignment& assignment,
                                              const Schedule& schedule);

}  // namespace crosstalk::collectives
