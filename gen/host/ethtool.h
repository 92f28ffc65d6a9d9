#pragma once

#include <functional>
#include <span>

#include "core/results/traces.h"
#include "core/util/file_descriptor.h"

// Reads what the ethtool command shows for an interface: driver statistics, firmware and FEC
// counts.

namespace crosstalk::host {

// Reads the `wanted` statistics of `ethtool -S`. They have no netlink interface, only an ioctl.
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

// Empty if the driver does not report it.
std::string read_firmware(const std::string& interface);

// Whether IEEE 802.3x pause is on in either direction. Unset if the driver does not report it.
std::optional<bool> read_link_pause(const std::string& interface);

// The corrected and uncorrectable blocks, if the driver counts them.
std::vector<NamedCount> read_fec_counts(const std::string& interface);
// `attributes` are those of a reply to ETHTOOL_MSG_FEC_GET.
std::vector<NamedCount> parse_fec_counts(std::span<const std::byte> attributes);

}  // namespace crosstalk::host
