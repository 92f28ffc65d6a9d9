#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace crosstalk::etl::dpdk {

// How DPDK reaches a port.
enum class Attachment : std::uint8_t {
  pci,             // The NIC's own poll-mode driver.
  packet_socket,   // A kernel interface, through net_af_packet.
  virtual_device,  // Such as memif or vhost-user.
};

// An agent's flags for one DPDK port.
struct DpdkPortOption {
  std::string name;
  Attachment attachment = Attachment::packet_socket;
  std::string arguments;                 // A virtual device's.
  std::optional<std::uint32_t> address;  // Unset: the kernel's.
  int prefix_length = 0;
  std::optional<std::uint32_t> gateway;
  std::optional<std::uint32_t> mtu;
  std::optional<std::uint16_t> vlan;
  std::string cable;  // An interface whose link it shares.
};

}  // namespace crosstalk::etl::dpdk
