#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Parses and formats DSCP values, and reads them from IP headers.

namespace crosstalk {

using Dscp = std::uint8_t;

inline constexpr std::size_t kDscpCount = 64;
// The number of IEEE 802.1p priorities.
inline constexpr int kPriorityCount = 8;

// Accepts 0 to 63, or a name such as CS1, AF31, EF or LE.
Dscp parse_dscp(std::string_view text);

// Returns text such as "DSCP 8 (CS1)".
std::string format_dscp(Dscp dscp);

// Returns nothing unless `header` is the start of an IPv4 or IPv6 header.
std::optional<Dscp> dscp_in_header(std::span<const std::uint8_t> header);

constexpr std::uint8_t tos_byte(Dscp dscp) { return static_cast<std::uint8_t>(dscp << 2); }

}  // namespace crosstalk
