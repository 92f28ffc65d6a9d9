#pragma once

#include <cstddef>
#include <memory>

// Helpers for object lifetime and placement: owning pointers for C handles, and a non-movable base.

namespace crosstalk {

template <auto Release>
struct Releaser {
  template <typename T>
  void operator()(T* handle) const noexcept {
    Release(handle);
  }
};

// Owns a handle from a C library, and frees it with `Release`.
template <typename T, auto Release>
using Owned = std::unique_ptr<T, Releaser<Release>>;

// Data that different threads write is kept this far apart, to avoid false sharing.
inline constexpr std::size_t kCacheLine = 64;

// A base class for objects whose address must not change, because other objects point to them.
class NonMovable {
 public:
  NonMovable(const NonMovable&) = delete;
  NonMovable& operator=(const NonMovable&) = delete;

 protected:
  NonMovable() = default;
  ~NonMovable() = default;
};

}  // namespace crosstalk
