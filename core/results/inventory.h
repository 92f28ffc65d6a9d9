#pragma once

#include <cstdint>
#include <string>

namespace crosstalk {

// What an agent tells of its host.
struct Inventory {
  std::string hostname;
  std::string version;  // crosstalk's.
  std::string kernel;
  std::string boot_id;  // Agents with the same one share a machine, and so its cores.
  std::uint32_t cpus = 0;
};

}  // namespace crosstalk
