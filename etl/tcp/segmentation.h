#pragma once

#include "etl/tcp/device.h"

namespace crosstalk::etl::tcp {

// Sends a segment as frames with at most `gso_size` bytes of payload each. It uses TSO if the
// queue supports it, and otherwise segments in software. Returns the number of buffers that it
// queued.
std::size_t send_segment(TransmitQueue& queue, const PacketAddresses& addresses,
                         const Segment& segment);

}  // namespace crosstalk::etl::tcp
