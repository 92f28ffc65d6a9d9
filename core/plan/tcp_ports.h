#pragma once

#include <cstdint>

// The ports of a TCP connection whose 5-tuple, and so its ECMP path, the controller chose.

namespace crosstalk {

struct TcpPorts {
  std::uint16_t source = 0;
  std::uint16_t listening = 0;
};

}  // namespace crosstalk
