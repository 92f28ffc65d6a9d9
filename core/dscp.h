#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace crosstalk {

using Dscp = std::uint8_t;

// Takes 0 to 63, or a name such as CS1, AF31, EF or LE.
Dscp parse_dscp(std::string_view text);

// "DSCP 8 (CS1)".
std::string format_dscp(Dscp dscp);

constexpr std::uint8_t tos_byte(Dscp dscp) { return static_cast<std::uint8_t>(dscp << 2); }

}  // namespace crosstalk
