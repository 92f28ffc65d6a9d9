#pragma once

#include <cstdint>
#include <optional>
#include <string>

// The agent's command-line settings for a DPDK port. They are separate from the other DPDK headers
// because the control protocol carries them to the worker.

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
  std::string arguments;                 // DPDK's arguments for the device's driver.
  std::optional<std::uint32_t> address;  // If unset, the port borrows the kernel's address.
  int prefix_length = 0;
  std::optional<std::uint32_t> gateway;
  std::optional<std::uint32_t> mtu;
  std::optional<std::uint16_t> vlan;
  std::string cable;  // A kernel interface that uses the same physical link.
  bool tso = true;    // These two offloads are used only if the port has them.
  bool lro = true;
};

}  // namespace crosstalk::etl::dpdk
