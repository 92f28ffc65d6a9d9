// A library to preload into an agent. It counts allocations in the file that ALLOCATION_COUNTS
// names, as two 64-bit numbers: one for the polling threads, and one for all other threads.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <string_view>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* old, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);
}

namespace {

using Counts = std::array<std::atomic<std::int64_t>, 2>;

Counts* map_counts() noexcept {
  const char* path = std::getenv("ALLOCATION_COUNTS");
  const int file = path != nullptr ? ::open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
  if (::ftruncate(file, sizeof(Counts)) != 0) {
    std::abort();
  }
  void* counts = ::mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  ::close(file);
  return static_cast<Counts*>(counts);
}

Counts* const counts = map_counts();

void* counted(void* allocated) {
  std::array<char, 16> thread{};
  ::prctl(PR_GET_NAME, thread.data());
  if (counts != nullptr) {
    ++(*counts)[std::string_view(thread.data()) == "crosstalk-poll" ? 0 : 1];
  }
  return allocated;
}

}  // namespace

extern "C" {
void* malloc(std::size_t size) noexcept { return counted(__libc_malloc(size)); }
void* calloc(std::size_t count, std::size_t size) noexcept {
  return counted(__libc_calloc(count, size));
}
void* realloc(void* old, std::size_t size) noexcept { return counted(__libc_realloc(old, size)); }
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return counted(__libc_memalign(alignment, size));
}
int posix_memalign(void** allocated, std::size_t alignment, std::size_t size) noexcept {
  *allocated = aligned_alloc(alignment, size);
  return *allocated != nullptr ? 0 : ENOMEM;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
