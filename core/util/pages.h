#pragma once

#include <cstddef>

#include "core/util/file_descriptor.h"
#include "core/util/owned.h"
#include "core/util/units.h"

namespace crosstalk {

// Zeroed memory on the calling thread's NUMA node. A large block lies in hugepages if the host has
// some to spare, or else asks for transparent ones.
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

// A file in memory that holds 2 MiB of zeros, in one hugepage where the kernel allows.
FileDescriptor file_of_zeros();

}  // namespace crosstalk
