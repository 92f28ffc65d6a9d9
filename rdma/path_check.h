#pragma once

#include <memory>

#include "core/runtime/workload.h"
#include "rdma/device.h"

namespace crosstalk::rdma {

// A PathCheck by unreliable datagrams: one queue pair reaches every peer, and only a datagram's
// receiver is shown its IP header. `device` must outlive it.
std::unique_ptr<Workload> make_path_check(const Device& device, const Assignment& assignment,
                                          std::uint32_t reach);

}  // namespace crosstalk::rdma
