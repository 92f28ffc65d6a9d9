#include "rdma/memory.h"

namespace crosstalk::rdma {

MemoryRegion::MemoryRegion(const Device& device, Bytes size, Access access) : pages_(size) {
  // A device that cannot relax its ordering ignores the flag.
  const unsigned flags =
      (access.remote_write ? IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE : 0) |
      (access.relaxed_ordering ? IBV_ACCESS_RELAXED_ORDERING : 0);
  region_.reset(
      ibv_reg_mr_iova2(&device.protection_domain(), data(), pages_.size(), address(), flags));
  if (!region_) {
    const int cause = errno;
    device.fail_to("pin " + format_size(pages_.size()), cause);
  }
}

}  // namespace crosstalk::rdma
