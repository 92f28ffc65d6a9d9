#pragma once

#include <functional>
#include <span>

#include "core/results/traces.h"
#include "core/util/file_descriptor.h"

namespace crosstalk::host {

// What `ethtool -S` prints. Drivers' own statistics have no netlink interface, only an ioctl.
class DriverStatistics {
 public:
  DriverStatistics(std::string interface, std::function<bool(std::string_view)> wanted);

  // Empty if the driver has none.
  std::vector<NamedCount> read() const;

 private:
  std::string interface_;
  std::function<bool(std::string_view)> wanted_;
  FileDescriptor socket_;
};

// Empty if the driver does not tell.
std::string read_firmware(const std::string& interface);

// Corrected and uncorrectable blocks, where the driver counts them.
std::vector<NamedCount> read_fec_counts(const std::string& interface);
// `attributes` answer ETHTOOL_MSG_FEC_GET.
std::vector<NamedCount> parse_fec_counts(std::span<const std::byte> attributes);

}  // namespace crosstalk::host
