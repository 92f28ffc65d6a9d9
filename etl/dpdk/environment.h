#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/results/traces.h"
#include "etl/dpdk/port_setup.h"

namespace crosstalk::etl::dpdk {

// What DPDK needs beside its ports' pools.
inline constexpr Bytes kEnvironmentBytes = 16 * kMiB;

// A port that has been started.
class StartedPort : NonMovable {
 public:
  virtual ~StartedPort() = default;

  virtual std::span<tcp::Device* const> queues() const = 0;
  virtual std::string driver() const = 0;
  virtual std::vector<std::string> offloads() const = 0;
  virtual std::optional<BitRate> link_rate() const = 0;
  // Any thread may ask these while the queues are polled.
  virtual bool link_is_up() const = 0;
  virtual std::vector<NamedCount> extended_statistics() const = 0;
};

// The arguments that start DPDK with these ports and no others.
std::vector<std::string> environment_arguments(std::span<const PortSpec> ports, int cpu);

// Starts DPDK and the ports. A process can do this only once.
std::vector<std::unique_ptr<StartedPort>> start(std::span<const PortSpec> ports);

}  // namespace crosstalk::etl::dpdk
