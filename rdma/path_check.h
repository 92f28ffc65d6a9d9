#pragma once

#include <memory>

#include "core/runtime/workload.h"
#include "rdma/device.h"

// The PathCheck for RDMA. It uses unreliable datagrams, because one UD queue pair reaches every
// peer, and because only a UD receive exposes the IP header, and thus the DSCP that arrived.

namespace crosstalk::rdma {

// `device` must outlive the result.
std::unique_ptr<Workload> make_path_check(const Device& device, const Assignment& assignment,
                                          std::uint32_t max_targets);

}  // namespace crosstalk::rdma
