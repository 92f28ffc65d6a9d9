#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/util/error.h"
#include "core/util/text.h"

// A cable as a file lists it, before its ends are known to be hosts or switches. The reader of each
// format returns these.

namespace crosstalk::scenario {

inline constexpr std::size_t kMaxCables = 524'288;

enum class DeviceRole : std::uint8_t {
  unknown,
  host,
  fabric_switch,  // A leaf or a spine.
  any_switch,     // A switch that may belong to the fabric or to the management network.
  patch_panel,
  other,  // Such as a management switch, a firewall or a PDU.
};

struct ListedEnd {
  std::string device;
  std::string port;
  DeviceRole role = DeviceRole::unknown;  // What the file states, apart from the device's name.
};

struct ListedCable {
  std::array<ListedEnd, 2> ends;
  std::size_t line = 0;          // Zero in a DOT file.
  bool in_service = true;        // False if it is planned or decommissioned.
  bool carries_data = true;      // False if its type is console, power or management.
  bool in_host_columns = false;  // The file's columns call its ends "host" and "switch".
  bool is_breakout = false;      // It is one leg of a cable whose legs share a port.
};

inline void check_cable_count(const std::string& path, std::size_t count) {
  if (count > kMaxCables) {
    fail("{}: the file lists more than the maximum of {} cables; list only the fabric under test",
         printable(path), kMaxCables);
  }
}

}  // namespace crosstalk::scenario
