#include "core/plan/dscp.h"

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk {
namespace {

constexpr Dscp kMaxDscp = kDscpCount - 1;

// The standard name from RFC 2474, 2597, 3246 or 8622. It is empty if the code point has none.
std::string dscp_name(Dscp dscp) {
  const int traffic_class = dscp / 8;
  const int low_bits = dscp % 8;
  if (low_bits == 0) {
    return fmt::format("CS{}", traffic_class);
  }
  if (traffic_class >= 1 && traffic_class <= 4 && low_bits % 2 == 0) {
    return fmt::format("AF{}{}", traffic_class, low_bits / 2);
  }
  if (dscp == 1) {
    return "LE";
  }
  return dscp == 46 ? "EF" : "";
}

}  // namespace

Dscp parse_dscp(std::string_view text) {
  const std::string word = lowercase(trim(text));
  if (const auto number = parse_integer(word)) {
    if (*number >= 0 && *number <= kMaxDscp) {
      return static_cast<Dscp>(*number);
    }
    if (*number > kMaxDscp && *number <= 255) {
      fail("{0} is not a DSCP (0 to 63): it is the ToS byte of DSCP {1}; write {1}", *number,
           *number >> 2);
    }
  }
  for (Dscp dscp = 0; dscp <= kMaxDscp && !word.empty(); ++dscp) {
    if (lowercase(dscp_name(dscp)) == word) {
      return dscp;
    }
  }
  fail("{} is not a DSCP; write 0 to 63, or a name such as CS1, AF31, EF or LE", quote(text));
}

std::string format_dscp(Dscp dscp) {
  const std::string name = dscp_name(dscp);
  if (name.empty() || dscp == 0) {
    return fmt::format("DSCP {}", dscp);
  }
  return fmt::format("DSCP {} ({})", dscp, name);
}

std::optional<Dscp> dscp_in_header(std::span<const std::uint8_t> header) {
  const int version = header.size() >= 2 ? header[0] >> 4 : 0;
  if (version == 4) {
    return header[1] >> 2;
  }
  if (version == 6) {
    return (header[0] & 0x0f) << 2 | header[1] >> 6;
  }
  return std::nullopt;
}

}  // namespace crosstalk
