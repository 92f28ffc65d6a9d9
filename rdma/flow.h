#pragma once

#include <memory>

#include "core/runtime/flow_end.h"
#include "rdma/device.h"

// One end of a steady flow over RDMA. Each message is one write, which the receiving NIC
// acknowledges without its CPU.

namespace crosstalk::rdma {

std::unique_ptr<Workload> make_flow_end(const Device& device, const SteadyFlow& flow,
                                        const Assignment& assignment);

}  // namespace crosstalk::rdma
