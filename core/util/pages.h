#pragma once

#include <cstddef>

#include "core/util/file_descriptor.h"
#include "core/util/owned.h"
#include "core/util/units.h"

// Allocates large, page-aligned buffers for the data plane.

namespace crosstalk {

// Zeroed memory on the calling thread's NUMA node. A block of 2 MiB or more uses reserved hugepages
// if any are free, and otherwise asks for transparent hugepages.
class Pages : NonMovable {
 public:
  explicit Pages(Bytes min_size);
  ~Pages();

  std::byte* data() const { return data_; }
  Bytes size() const { return size_; }

 private:
  std::byte* data_ = nullptr;
  Bytes size_;
  void* mapping_;
  Bytes mapped_;
};

// Returns an in-memory file of 2 MiB of zeros, backed by one hugepage if the kernel allows it.
FileDescriptor file_of_zeros();

}  // namespace crosstalk
