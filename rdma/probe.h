#pragma once

#include <memory>

#include "core/runtime/workload.h"
#include "rdma/device.h"

namespace crosstalk::rdma {

// Each rank pings the next with a 64-byte write, on a schedule, and times the answering write.
// `device` must outlive it.
std::unique_ptr<Workload> make_probe(const Device& device, const Assignment& assignment);

}  // namespace crosstalk::rdma
