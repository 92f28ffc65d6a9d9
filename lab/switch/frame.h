#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/plan/dscp.h"
#include "core/util/units.h"

// The frames that the lab's software switch forwards.

namespace crosstalk::lab {

using Mac = std::uint64_t;

// An Ethernet frame without its FCS, with access to the fields that a switch reads and rewrites.
class Frame {
 public:
  static constexpr Bytes kHeaderBytes = 14;

  // `bytes` must hold at least an Ethernet header.
  explicit Frame(std::vector<std::uint8_t> bytes) : bytes_(std::move(bytes)) {}

  const std::vector<std::uint8_t>& bytes() const { return bytes_; }
  Bytes size() const { return bytes_.size(); }
  Bytes payload_size() const { return size() - network_offset(); }
  Mac destination() const { return number_at(0, 6); }
  Mac source() const { return number_at(6, 6); }

  // Unset unless the frame carries IP.
  std::optional<Dscp> dscp() const;
  void clear_dscp();
  // Sets ECN's CE mark. Returns false if the packet is not ECN-capable, or is already marked.
  bool mark_congestion();

 private:
  std::uint64_t number_at(std::size_t offset, std::size_t length) const;
  void put_word(std::size_t offset, std::uint64_t word);
  std::size_t network_offset() const;
  bool carries(std::uint16_t type, std::size_t header_bytes) const;
  std::optional<std::uint8_t> traffic_class() const;
  void set_traffic_class(std::uint8_t value);

  std::vector<std::uint8_t> bytes_;
};

}  // namespace crosstalk::lab
