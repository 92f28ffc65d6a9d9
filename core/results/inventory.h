#pragma once

#include <cstdint>
#include <string>

// The identity of an agent's host, which is stored with every run.

namespace crosstalk {

struct Inventory {
  std::string hostname;
  std::string version;  // The agent's version of crosstalk.
  std::string kernel;
  std::string boot_id;  // Agents with the same boot ID share a machine and its cores.
  std::uint32_t cpus = 0;
};

}  // namespace crosstalk
