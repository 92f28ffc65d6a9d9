#pragma once

#include "core/plan/operation.h"

// What NCCL's protocols put on the wire. LL sends 8 bytes of data in every 16. LL128 sends 1,920 in
// every 2,048, and Simple sends only data.

namespace crosstalk::collectives {

// The smallest amount of data that a protocol sends, and its size on the wire.
struct ProtocolUnit {
  Bytes data = 1;
  Bytes wire = 1;
};

constexpr ProtocolUnit unit_of(Protocol protocol) {
  if (protocol == Protocol::ll) {
    return {8, 16};
  }
  return protocol == Protocol::ll128 ? ProtocolUnit{1920, 2048} : ProtocolUnit{};
}

constexpr Bytes wire_size(Protocol protocol, Bytes data) {
  return divide_up(data, unit_of(protocol).data) * unit_of(protocol).wire;
}

constexpr double wire_factor(Protocol protocol) {
  return static_cast<double>(unit_of(protocol).wire) / static_cast<double>(unit_of(protocol).data);
}

// The data in one of the eight steps into which NCCL divides the protocol's buffer.
constexpr Bytes step_data(Protocol protocol) {
  if (protocol == Protocol::ll) {
    return 32 * kKiB;
  }
  return protocol == Protocol::ll128 ? 576'000 : 512 * kKiB;
}

}  // namespace crosstalk::collectives
