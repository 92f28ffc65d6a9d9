#pragma once

#include "etl/tcp/device.h"

namespace crosstalk::etl::tcp {

// Sends a segment in frames of its piece_size, which the NIC cuts if it can, and gives their count.
std::size_t send_segment(Device& device, const Envelope& envelope, const Segment& segment);

}  // namespace crosstalk::etl::tcp
