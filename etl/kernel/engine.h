#pragma once

#include <memory>

#include "core/plan/stream_key.h"
#include "etl/engine.h"

namespace crosstalk::etl::kernel {

// Creates a shuffle engine that uses the kernel's TCP through ordinary sockets.
std::unique_ptr<Engine> make_engine(const Assignment& assignment,
                                    std::span<const StreamKey> outgoing,
                                    std::span<const StreamKey> incoming);

}  // namespace crosstalk::etl::kernel
