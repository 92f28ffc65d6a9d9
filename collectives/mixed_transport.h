#pragma once

#include <functional>

#include "collectives/host_bus.h"

// Combines several transports for a rank whose links leave by different paths. A link uses the
// rank's own NIC, the host bus, or another local rank's NIC on the receiver's rail, as with NCCL's
// PXN. The sending thread drives that other NIC directly, so no rank relays messages.

namespace crosstalk::collectives {

// Makes the transport for some of a schedule's links, on the NIC of the local rank `nic_rank`.
using NicTransportMaker =
    std::function<std::unique_ptr<Transport>(std::uint32_t nic_rank, const Schedule& links)>;

// If all links use the rank's own NIC, this returns that NIC's transport without a wrapper.
std::unique_ptr<Transport> make_mixed_transport(const Assignment& assignment,
                                                const Schedule& schedule, HostBus& bus,
                                                const NicTransportMaker& make);

}  // namespace crosstalk::collectives
