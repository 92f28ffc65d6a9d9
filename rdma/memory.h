#pragma once

#include "core/util/pages.h"
#include "rdma/device.h"

namespace crosstalk::rdma {

// Zeroed, page-aligned memory that the device may use.
class Memory {
 public:
  struct Access {
    bool incoming = false;
    bool relaxed = false;  // PCIe may reorder its writes, which some hosts need for full rate.
  };

  Memory(const Device& device, Bytes size, Access access);

  std::byte* data() const { return pages_.data(); }
  std::uint64_t address(Bytes offset = 0) const {
    return reinterpret_cast<std::uintptr_t>(data()) + offset;
  }
  std::uint32_t remote_key() const { return region_->rkey; }
  ibv_sge piece(Bytes offset, Bytes size) const {
    return {address(offset), static_cast<std::uint32_t>(size), region_->lkey};
  }

 private:
  Pages pages_;
  Owned<ibv_mr, ibv_dereg_mr> region_;  // Last, so that it goes first.
};

}  // namespace crosstalk::rdma
