#pragma once

#include <map>
#include <memory>

#include "collectives/link.h"
#include "core/algorithms/schedule.h"
#include "rdma/device.h"

// Runs a collective over RDMA verbs. rdma/links.h describes the protocol on each link.

namespace crosstalk::rdma {

// Creates queue pairs and staging buffers for each link of `schedule`. `device` must outlive the
// result.
std::unique_ptr<collectives::Transport> make_transport(const Device& device,
                                                       const Assignment& assignment,
                                                       const collectives::Schedule& schedule);

// Divides such a transport's endpoint into the part that each peer needs. The key is the peer's
// rank.
std::map<std::uint32_t, Endpoint> split_endpoint(const Endpoint& endpoint);

}  // namespace crosstalk::rdma
