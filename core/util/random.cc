#include "core/util/random.h"

#include <unistd.h>

#include "core/util/error.h"

namespace crosstalk {

void fill_secure_random(std::span<std::byte> bytes) {
  if (::getentropy(bytes.data(), bytes.size()) != 0) {
    fail("cannot get random bytes from the kernel: {}", errno_text());
  }
}

std::uint64_t secure_random_number() {
  std::uint64_t number = 0;
  fill_secure_random(std::as_writable_bytes(std::span{&number, 1}));
  return number;
}

}  // namespace crosstalk
