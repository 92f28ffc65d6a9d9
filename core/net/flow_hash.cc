#include "core/net/flow_hash.h"

#include <bit>

namespace crosstalk {

std::uint32_t flow_hash(const Flow& flow) {
  // The key repeats every 16 bits, so every 16-bit word of the input is hashed with the same key
  // bits. The words can therefore be XORed together first.
  constexpr std::uint32_t kFirstWindow = (kFlowKeyPattern[0] << 8 | kFlowKeyPattern[1]) * 0x10001U;
  const std::uint32_t addresses = flow.address ^ flow.other_address;
  const std::uint32_t folded = addresses ^ (addresses >> 16) ^ flow.port ^ flow.other_port;
  std::uint32_t hash = 0;
  for (int bit = 0; bit < 16; ++bit) {
    hash ^= (folded & (0x8000U >> bit)) != 0 ? std::rotl(kFirstWindow, bit) : 0;
  }
  return hash;
}

}  // namespace crosstalk
