#include "rdma/memory.h"

#include <unistd.h>

#include <algorithm>

#include "core/error.h"

namespace crosstalk::rdma {

Memory::Memory(const Device& device, Bytes size, Use use) {
  const auto page = static_cast<Bytes>(::sysconf(_SC_PAGESIZE));
  size = round_up(size, page);
  bytes_.reset(static_cast<std::byte*>(std::aligned_alloc(page, size)));
  if (!bytes_) {
    fail("cannot allocate {}; use fewer channels", format_size(size));
  }
  std::fill_n(data(), size, std::byte{0});
  const unsigned access =
      use == Use::incoming ? IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE : 0;
  region_.reset(ibv_reg_mr_iova2(&device.protection_domain(), data(), size, address(), access));
  if (!region_) {
    const int cause = errno;
    device.fail_to("pin " + format_size(size), cause);
  }
}

}  // namespace crosstalk::rdma
