#pragma once

#include "core/util/pages.h"
#include "rdma/device.h"

// A memory region: zeroed, page-aligned memory that is registered with an RDMA device.

namespace crosstalk::rdma {

class MemoryRegion {
 public:
  struct Access {
    bool remote_write = false;  // Peers may write to it.
    bool relaxed_ordering =
        false;  // Allows PCIe relaxed ordering, which some hosts need for full rate.
  };

  MemoryRegion(const Device& device, Bytes size, Access access);

  std::byte* data() const { return pages_.data(); }
  std::uint64_t address(Bytes offset = 0) const {
    return reinterpret_cast<std::uintptr_t>(data()) + offset;
  }
  std::uint32_t remote_key() const { return region_->rkey; }
  ibv_sge sge(Bytes offset, Bytes size) const {
    return {address(offset), static_cast<std::uint32_t>(size), region_->lkey};
  }

 private:
  Pages pages_;
  // Declared last, so that it is deregistered before the pages are freed.
  Owned<ibv_mr, ibv_dereg_mr> region_;
};

}  // namespace crosstalk::rdma
