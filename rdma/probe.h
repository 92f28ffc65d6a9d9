#pragma once

#include <memory>

#include "core/runtime/workload.h"
#include "rdma/device.h"

// The latency probe. At fixed intervals each rank pings the next rank with a 64-byte RDMA write,
// and measures the time until the answering write arrives.

namespace crosstalk::rdma {

// `device` must outlive the result.
std::unique_ptr<Workload> make_probe(const Device& device, const Assignment& assignment);

}  // namespace crosstalk::rdma
