#pragma once

#include <cstdint>

namespace crosstalk::etl::dpdk {

// How DPDK reaches a port.
enum class Attachment : std::uint8_t {
  pci,             // The NIC's own poll-mode driver.
  packet_socket,   // A kernel interface, through net_af_packet.
  virtual_device,  // Such as memif or vhost-user.
};

}  // namespace crosstalk::etl::dpdk
