#pragma once

#include <array>
#include <memory>

#include "etl/dpdk/port_setup.h"

// Two DPDK ports, back to back, that complete at once and copy no payload. The shipped queue code
// (etl/dpdk/queue.cc) and DPDK's buffer pools run as they do on a NIC. Only the driver is replaced,
// by functions whose names start with `instant_`, so that callgrind can leave them out.

namespace crosstalk::bench {

class InstantPorts : NonMovable {
 public:
  // What a port has put on the wire.
  struct Sent {
    std::int64_t data_frames = 0;  // A TSO segment counts as the frames that it is cut into.
    Bytes payload = 0;
  };
  struct Port;

  // Both ports report received checksums as good, as every NIC does. With `offloads` they also have
  // TSO, and LRO into one buffer as on mlx5. This starts DPDK, which a process can do only once.
  InstantPorts(const std::array<etl::tcp::Identity, 2>& identities, bool offloads);
  ~InstantPorts();

  etl::tcp::Device& device(std::size_t port) const;
  Sent sent(std::size_t port) const;
  bool has_received(std::size_t port) const;

  // Does the NICs' work: moves the headers of the port's queued frames into the other port's
  // receive buffers. Frames wait while that port's ring is full, so none is lost.
  void carry_from(std::size_t port);

 private:
  std::array<std::unique_ptr<Port>, 2> ports_;
};

}  // namespace crosstalk::bench
