#pragma once

#include <memory>

#include "collectives/link.h"
#include "core/algorithms/schedule.h"

namespace crosstalk::collectives {

// One kernel TCP connection for each link of `schedule`.
std::unique_ptr<Transport> make_tcp_transport(const Assignment& assignment,
                                              const Schedule& schedule);

}  // namespace crosstalk::collectives
