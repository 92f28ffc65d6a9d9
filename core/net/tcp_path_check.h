#pragma once

#include <memory>

#include "core/runtime/workload.h"

namespace crosstalk {

// A PathCheck by the kernel's TCP. The DSCP is that of the SYN.
std::unique_ptr<Workload> make_tcp_path_check(const Assignment& assignment, std::uint32_t reach);

}  // namespace crosstalk
