#pragma once

#include <memory>

#include "core/runtime/workload.h"

// The PathCheck for kernel TCP. It reports the DSCP with which each SYN arrived.

namespace crosstalk {

std::unique_ptr<Workload> make_tcp_path_check(const Assignment& assignment,
                                              std::uint32_t max_targets);

}  // namespace crosstalk
