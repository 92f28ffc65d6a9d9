#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gen/protocol/messages.h"

namespace crosstalk::protocol {

// MessagePack, with each struct as an array of its fields.
std::vector<std::uint8_t> encode(const Message& message);
// Throws on anything but a whole, well-formed message.
Message decode(std::span<const std::uint8_t> bytes);

}  // namespace crosstalk::protocol
