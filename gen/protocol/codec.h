#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gen/protocol/messages.h"

// Turns control messages into bytes and back. The encoding is MessagePack, with each struct as an
// array of its fields, so a new message or field needs no code here.

namespace crosstalk::protocol {

std::vector<std::uint8_t> encode(const Message& message);
// Throws on anything but a whole, well-formed message.
Message decode(std::span<const std::uint8_t> bytes);

// The number in every frame's header. It is derived from the layout of the messages (see layout.h)
// and from kProtocolRevision.
std::uint32_t protocol_version();

}  // namespace crosstalk::protocol
