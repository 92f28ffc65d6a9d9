#include "gen/host/ethtool.h"

#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <memory>

#include "core/net/netlink.h"

namespace crosstalk::host {
namespace {

FileDescriptor open_socket() {
  return FileDescriptor{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
}

bool ethtool_ioctl(const FileDescriptor& socket, const std::string& interface, void* command) {
  ifreq request{};
  interface.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = static_cast<char*>(command);
  return ::ioctl(socket.get(), SIOCETHTOOL, &request) == 0;
}

ethtool_drvinfo driver_of(const FileDescriptor& socket, const std::string& interface) {
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  ethtool_ioctl(socket, interface, &driver);
  return driver;
}

std::optional<std::uint16_t> ethtool_family() {
  const NetlinkRequest request(GENL_ID_CTRL, genlmsghdr{.cmd = CTRL_CMD_GETFAMILY, .version = 1});
  mnl_attr_put_strz(request.message(), CTRL_ATTR_FAMILY_NAME, ETHTOOL_GENL_NAME);
  return value_in<std::uint16_t>(
      attribute_in(request.ask(NETLINK_GENERIC, sizeof(genlmsghdr)), CTRL_ATTR_FAMILY_ID));
}

}  // namespace

DriverStatistics::DriverStatistics(std::string interface,
                                   std::function<bool(std::string_view)> wanted)
    : interface_(std::move(interface)), wanted_(std::move(wanted)), socket_(open_socket()) {}

// The names are read every time, because a change of PFC can reorder mlx5's statistics without
// changing their number.
std::vector<NamedCount> DriverStatistics::read() const {
  const std::uint32_t count = driver_of(socket_, interface_).n_stats;
  // The kernel ignores the buffer's size, and their number may have grown, so leave ample room.
  const std::size_t capacity = 4 * std::size_t{count} + 1024;
  const auto name_bytes = std::make_unique_for_overwrite<std::byte[]>(sizeof(ethtool_gstrings) +
                                                                      capacity * ETH_GSTRING_LEN);
  const auto value_bytes = std::make_unique_for_overwrite<std::byte[]>(
      sizeof(ethtool_stats) + capacity * sizeof(std::uint64_t));
  auto* names = new (name_bytes.get())
      ethtool_gstrings{.cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS, .len = count};
  auto* values = new (value_bytes.get()) ethtool_stats{.cmd = ETHTOOL_GSTATS, .n_stats = count};
  if (count == 0 || !ethtool_ioctl(socket_, interface_, names) ||
      !ethtool_ioctl(socket_, interface_, values) || names->len != count ||
      values->n_stats != count) {
    return {};
  }
  std::vector<NamedCount> counts;
  for (std::size_t index = 0; index < count; ++index) {
    const auto* text = reinterpret_cast<const char*>(names->data) + index * ETH_GSTRING_LEN;
    if (const std::string_view name(text, ::strnlen(text, ETH_GSTRING_LEN)); wanted_(name)) {
      counts.push_back({std::string(name), values->data[index]});
    }
  }
  return counts;
}

std::string read_firmware(const std::string& interface) {
  const ethtool_drvinfo driver = driver_of(open_socket(), interface);
  return {driver.fw_version, ::strnlen(driver.fw_version, sizeof driver.fw_version)};
}

std::optional<bool> read_link_pause(const std::string& interface) {
  ethtool_pauseparam pause{.cmd = ETHTOOL_GPAUSEPARAM};
  return ethtool_ioctl(open_socket(), interface, &pause)
             ? std::optional(pause.rx_pause != 0 || pause.tx_pause != 0)
             : std::nullopt;
}

std::vector<NamedCount> read_fec_counts(const std::string& interface) {
  static const auto family = ethtool_family();
  if (!family) {
    return {};
  }
  const NetlinkRequest request(
      *family, genlmsghdr{.cmd = ETHTOOL_MSG_FEC_GET, .version = ETHTOOL_GENL_VERSION});
  nlattr* header = mnl_attr_nest_start(request.message(), ETHTOOL_A_FEC_HEADER);
  mnl_attr_put_strz(request.message(), ETHTOOL_A_HEADER_DEV_NAME, interface.c_str());
  mnl_attr_put_u32(request.message(), ETHTOOL_A_HEADER_FLAGS,
                   ETHTOOL_FLAG_STATS | ETHTOOL_FLAG_COMPACT_BITSETS);
  mnl_attr_nest_end(request.message(), header);
  return parse_fec_counts(request.ask(NETLINK_GENERIC, sizeof(genlmsghdr)));
}

// Each statistic is an array with the total first, then any per-lane counts. It is empty if the
// driver lacks that statistic.
std::vector<NamedCount> parse_fec_counts(NetlinkPayload attributes) {
  const NetlinkPayload statistics = attribute_in(attributes, ETHTOOL_A_FEC_STATS);
  std::vector<NamedCount> counts;
  for (const auto& [type, name] : {std::pair{ETHTOOL_A_FEC_STAT_CORRECTED, "fec:corrected_blocks"},
                                   {ETHTOOL_A_FEC_STAT_UNCORR, "fec:uncorrectable_blocks"}}) {
    if (const auto total =
            value_in<std::uint64_t>(attribute_in(statistics, static_cast<std::uint16_t>(type)))) {
      counts.push_back({name, *total});
    }
  }
  return counts;
}

}  // namespace crosstalk::host
