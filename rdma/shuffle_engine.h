#pragma once

#include <memory>

#include "core/plan/stream_key.h"
#include "etl/engine.h"
#include "rdma/device.h"

// A shuffle engine whose streams are RDMA queue pairs, for checkpoints and KV-cache transfers.
//
// Data is sent as plain writes into one buffer that is never read. After each batch of writes, the
// sender writes its running total of bytes into the peer's mailbox, which the peer polls. So the
// receiver posts no receives, and a slow one causes no RNR retries.

namespace crosstalk::rdma {

// `device` must outlive the result.
std::unique_ptr<etl::Engine> make_shuffle_engine(const Device& device, const Assignment& assignment,
                                                 std::span<const StreamKey> outgoing,
                                                 std::span<const StreamKey> incoming);

}  // namespace crosstalk::rdma
