#include "rdma/ports.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <net/if.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "core/util/error.h"
#include "core/util/text.h"
#include "rdma/completions.h"
#include "rdma/path.h"

namespace crosstalk::rdma {
namespace {

GidType type_of(const ibv_gid_entry& entry) {
  if (entry.gid_type == IBV_GID_TYPE_IB) {
    return GidType::infiniband;
  }
  return entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? GidType::roce_v2 : GidType::roce_v1;
}

std::vector<Gid> read_gids(ibv_context& context, std::uint8_t port, int table_size) {
  std::vector<Gid> gids;
  for (int index = 0; index < table_size; ++index) {
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(&context, port, index, &entry, 0) != 0) {
      continue;  // The table has gaps.
    }
    std::array<char, IF_NAMESIZE> interface{};
    ::if_indextoname(entry.ndev_ifindex, interface.data());
    gids.push_back(
        {entry.gid_index, type_of(entry), {std::to_array(entry.gid.raw)}, interface.data()});
  }
  return gids;
}

std::vector<std::uint16_t> read_partition_keys(ibv_context& context, std::uint8_t port,
                                               const ibv_port_attr& attributes) {
  std::vector<std::uint16_t> keys(
      attributes.link_layer == IBV_LINK_LAYER_ETHERNET ? 0 : attributes.pkey_tbl_len);
  for (int index = 0; std::uint16_t& key : keys) {
    ibv_query_pkey(&context, port, index++, &key);
    key = ntohs(key);
  }
  return keys;
}

// Parses a line such as "400 Gb/sec (4X NDR)" from sysfs, because older versions of libibverbs
// misreport the newest lane speeds.
std::optional<BitRate> read_rate(const std::string& device_path, std::uint8_t port) {
  const auto line = read_first_line(fmt::format("{}/ports/{}/rate", device_path, port));
  const double gigabits = line ? std::strtod(line->c_str(), nullptr) : 0;
  return gigabits > 0 ? std::optional(BitRate{gigabits * 1e9}) : std::nullopt;
}

// Only NVIDIA's out-of-tree driver has this file.
std::optional<std::uint8_t> read_forced_class(const std::string& device_path, std::uint8_t port) {
  constexpr std::string_view kPrefix = "Global tclass=";
  const auto line = read_first_line(fmt::format("{}/tc/{}/traffic_class", device_path, port));
  const auto value = line && line->starts_with(kPrefix)
                         ? parse_integer(line->substr(kPrefix.size()))
                         : std::nullopt;
  return value && *value >= 0 ? std::optional(static_cast<std::uint8_t>(*value)) : std::nullopt;
}

void add_ports(ibv_device& device, std::vector<PortDetails>& ports) {
  const Context context{ibv_open_device(&device)};
  ibv_device_attr device_attributes{};
  if (!context || ibv_query_device(context.get(), &device_attributes) != 0) {
    return;
  }
  const std::string path = device.ibdev_path;
  for (std::uint8_t number = 1; number <= device_attributes.phys_port_cnt; ++number) {
    ibv_port_attr attributes{};
    if (ibv_query_port(context.get(), number, &attributes) != 0) {
      continue;
    }
    ports.push_back({
        .device = ibv_get_device_name(&device),
        .number = number,
        .active = attributes.state == IBV_PORT_ACTIVE,
        .infiniband = attributes.link_layer != IBV_LINK_LAYER_ETHERNET,
        .software = read_first_line(path + "/parent").has_value(),
        .mtu = mtu_bytes(attributes.active_mtu),
        .rate = read_rate(path, number),
        .gids = read_gids(*context, number, attributes.gid_tbl_len),
        .forced_traffic_class = read_forced_class(path, number),
        .firmware = device_attributes.fw_ver,
        .has_completion_timestamps = supports_timestamps(*context),
        .partition_keys = read_partition_keys(*context, number, attributes),
    });
  }
}

bool matches_settings(const Gid& gid, const HostSettings& settings) {
  if (settings.gid_index) {
    return gid.index == *settings.gid_index && gid.type != GidType::roce_v1;
  }
  return gid.type == GidType::roce_v2 && !gid.address.is_link_local() &&
         is_of_family(gid.address, settings.address_family);
}

}  // namespace

std::vector<PortDetails> list_ports() {
  std::vector<PortDetails> ports;
  const DeviceList list;
  for (ibv_device* device : list.devices()) {
    if (device->transport_type == IBV_TRANSPORT_IB) {  // Not iWARP.
      add_ports(*device, ports);
    }
  }
  return ports;
}

// The library's file is named like libibverbs.so.1.14.44.0, for version 44.0.
std::optional<std::uint32_t> rdma_core_version() {
  Dl_info library{};
  if (::dladdr(ibv_port_state_str(IBV_PORT_ACTIVE), &library) == 0) {
    return std::nullopt;
  }
  std::error_code error;
  const std::string name = std::filesystem::canonical(library.dli_fname, error).filename();
  const auto parts = split(name, '.');
  constexpr std::size_t kMajorVersion = 4;
  const auto version =
      parts.size() > kMajorVersion ? parse_integer(parts[kMajorVersion]) : std::nullopt;
  return version ? std::optional(static_cast<std::uint32_t>(*version)) : std::nullopt;
}

std::vector<Gid> usable_gids(const PortDetails& port, const HostSettings& settings) {
  if (port.infiniband) {
    // NCCL looks for the floating LID in the same entry.
    const auto routable = std::ranges::find(port.gids, 1, &Gid::index);
    const auto chosen = routable != port.gids.end() && floating_lid_in(routable->address) != 0
                            ? routable
                            : port.gids.begin();
    return chosen == port.gids.end() ? std::vector<Gid>{} : std::vector{*chosen};
  }
  std::vector<Gid> usable;
  for (const bool ipv4 : {true, false}) {
    std::ranges::copy_if(port.gids, std::back_inserter(usable), [&](const Gid& gid) {
      return gid.address.is_ipv4() == ipv4 && matches_settings(gid, settings);
    });
  }
  return usable;
}

}  // namespace crosstalk::rdma
