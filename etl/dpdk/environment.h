#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/results/traces.h"
#include "etl/dpdk/port_setup.h"

// Starts DPDK's environment (EAL) and its ports. No DPDK header is needed to use this interface.

namespace crosstalk::etl::dpdk {

// The memory that DPDK needs in addition to the ports' buffer pools.
inline constexpr Bytes kEnvironmentBytes = 16 * kMiB;

// A running DPDK port. Destroying it stops and closes the port.
class StartedPort : NonMovable {
 public:
  virtual ~StartedPort() = default;

  virtual std::span<tcp::Device* const> queues() const = 0;
  virtual std::string driver() const = 0;
  virtual std::vector<std::string> offloads() const = 0;
  virtual std::optional<BitRate> link_rate() const = 0;
  // Any thread may call these two functions while the queues are being polled.
  virtual bool link_is_up() const = 0;
  virtual std::vector<NamedCount> extended_statistics() const = 0;
};

// The arguments that start DPDK with these ports and no others.
std::vector<std::string> environment_arguments(std::span<const PortSpec> ports, int cpu);

// Starts DPDK and the ports. A process can do this only once.
std::vector<std::unique_ptr<StartedPort>> start(std::span<const PortSpec> ports);

}  // namespace crosstalk::etl::dpdk
