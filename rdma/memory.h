#pragma once

#include <cstdlib>

#include "rdma/device.h"

namespace crosstalk::rdma {

// Zeroed, page-aligned memory that the device may use.
class Memory {
 public:
  enum class Use : std::uint8_t { outgoing, incoming };

  Memory(const Device& device, Bytes size, Use use);

  std::byte* data() const { return bytes_.get(); }
  std::uint64_t address(Bytes offset = 0) const {
    return reinterpret_cast<std::uintptr_t>(data()) + offset;
  }
  std::uint32_t remote_key() const { return region_->rkey; }
  ibv_sge piece(Bytes offset, Bytes size) const {
    return {address(offset), static_cast<std::uint32_t>(size), region_->lkey};
  }

 private:
  Owned<std::byte, std::free> bytes_;
  Owned<ibv_mr, ibv_dereg_mr> region_;  // Last, so that it goes first.
};

}  // namespace crosstalk::rdma
