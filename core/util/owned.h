#pragma once

#include <cstddef>
#include <memory>

namespace crosstalk {

template <auto Release>
struct Releaser {
  template <typename T>
  void operator()(T* handle) const noexcept {
    Release(handle);
  }
};

// A handle from a C library, with the function that frees it.
template <typename T, auto Release>
using Owned = std::unique_ptr<T, Releaser<Release>>;

// Data that different threads write is kept this far apart.
inline constexpr std::size_t kCacheLine = 64;

// A base for objects that others point to, and that therefore stay where they are.
class NonMovable {
 public:
  NonMovable(const NonMovable&) = delete;
  NonMovable& operator=(const NonMovable&) = delete;

 protected:
  NonMovable() = default;
  ~NonMovable() = default;
};

}  // namespace crosstalk
