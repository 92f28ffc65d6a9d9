#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace crosstalk {

using Dscp = std::uint8_t;

// The number of IEEE 802.1p priorities.
inline constexpr int kPriorityCount = 8;

// Takes 0 to 63, or a name such as CS1, AF31, EF or LE.
Dscp parse_dscp(std::string_view text);

// "DSCP 8 (CS1)".
std::string format_dscp(Dscp dscp);

// Of an IPv4 or IPv6 header. None if it is neither.
std::optional<Dscp> dscp_in_header(std::span<const std::uint8_t> header);

constexpr std::uint8_t tos_byte(Dscp dscp) { return static_cast<std::uint8_t>(dscp << 2); }

}  // namespace crosstalk
