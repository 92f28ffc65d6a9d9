#pragma once

#include <memory>

#include "collectives/link.h"
#include "core/algorithms/schedule.h"
#include "rdma/device.h"

namespace crosstalk::rdma {

// Queue pairs and staging buffers for each link of `schedule`. `device` must outlive it.
std::unique_ptr<collectives::Transport> make_transport(const Device& device,
                                                       const Assignment& assignment,
                                                       const collectives::Schedule& schedule);

}  // namespace crosstalk::rdma
