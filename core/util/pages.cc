#include "core/util/pages.h"

#include <linux/mman.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "core/util/error.h"

namespace crosstalk {
namespace {

constexpr Bytes kHugePage = 2 * kMiB;

Bytes page_size_for(Bytes size) {
  return size >= kHugePage ? kHugePage : static_cast<Bytes>(::sysconf(_SC_PAGESIZE));
}

void* map_anonymous(Bytes size, int flags) {
  return ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

}  // namespace

Pages::Pages(Bytes min_size)
    : size_(round_up(min_size, page_size_for(min_size))), mapping_(MAP_FAILED), mapped_(size_) {
  const Bytes page = page_size_for(min_size);
  if (page == kHugePage) {
    mapping_ = map_anonymous(mapped_, MAP_HUGETLB | MAP_HUGE_2MB);
    // A cgroup may allow the mapping but refuse its pages. The first write would then raise SIGBUS,
    // so the pages are populated here, where the failure can be handled.
    if (mapping_ != MAP_FAILED && ::madvise(mapping_, mapped_, MADV_POPULATE_WRITE) != 0) {
      ::munmap(std::exchange(mapping_, MAP_FAILED), mapped_);
    }
  }
  if (mapping_ == MAP_FAILED) {
    mapped_ += page;  // Leaves room to align the start.
    mapping_ = map_anonymous(mapped_, 0);
  }
  if (mapping_ == MAP_FAILED) {
    fail("cannot allocate {}: {}; use fewer channels", format_size(size_), errno_text());
  }
  const auto start = reinterpret_cast<std::uintptr_t>(mapping_);
  data_ = static_cast<std::byte*>(mapping_) + (round_up<std::uintptr_t>(start, page) - start);
  ::madvise(data_, size_, MADV_HUGEPAGE);
  std::fill_n(data_, size_, std::byte{0});
}

Pages::~Pages() { ::munmap(mapping_, mapped_); }

FileDescriptor file_of_zeros() {
  FileDescriptor file{::memfd_create("zeros", MFD_CLOEXEC)};
  const Pages zeros(kHugePage);
  if (::write(file.get(), zeros.data(), kHugePage) != static_cast<ssize_t>(kHugePage)) {
    fail("cannot create an in-memory file: {}; check the agent's memory and `ulimit -n`",
         errno_text());
  }
  // MADV_COLLAPSE needs an aligned mapping, so the file is mapped over the aligned `zeros`.
  if (::mmap(zeros.data(), kHugePage, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(),
             0) != MAP_FAILED) {
    ::madvise(zeros.data(), kHugePage, MADV_COLLAPSE);
  }
  return file;
}

}  // namespace crosstalk
