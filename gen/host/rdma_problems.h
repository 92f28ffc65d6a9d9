#pragma once

#include <optional>

#include "core/util/error.h"
#include "gen/host/host_devices.h"

// Explains why a host, or one of its NICs, cannot carry RDMA.

namespace crosstalk::host {

// `nic` is an interface or an RDMA device. If it is empty, the answer is for the whole host.
Problem why_no_rdma(const HostDevices& devices, const HostSettings& settings,
                    const std::string& nic);

// Returns a problem if the card needs a newer rdma-core than the host has.
std::optional<Problem> why_rdma_core_is_too_old(const HostDevices& devices, const std::string& name,
                                                const std::optional<Hardware>& card);

}  // namespace crosstalk::host
