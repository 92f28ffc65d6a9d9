#include "gen/scenario/cabling/devices.h"

#include <limits>
#include <unordered_map>

#include "analysis/fabric/cabling.h"

namespace crosstalk::scenario {
namespace {

// Finds a host by its whole name, or else its whole address, or else either without the domain.
class HostsByName {
 public:
  explicit HostsByName(std::span<const Host> hosts) {
    for (std::uint32_t host = 0; host < hosts.size(); ++host) {
      add(whole_[0], lowercase(hosts[host].name), host);
      add(whole_[1], lowercase(hosts[host].address), host);
      add(without_domain_[0], device_key(hosts[host].name), host);
      add(without_domain_[1], device_key(hosts[host].address), host);
    }
  }

  std::optional<std::uint32_t> find(const std::string& path, const std::string& name) const {
    const std::string key = device_key(name);
    std::optional<std::uint32_t> host = look_up(whole_, name);
    host = host ? host : look_up(without_domain_, key);
    if (host != kSeveral) {
      return host;
    }
    if (key == name) {
      fail("{}: {} matches more than one host; write each host's whole name", printable(path),
           quote(name));
    }
    return std::nullopt;
  }

 private:
  using Index = std::unordered_map<std::string, std::uint32_t>;
  static constexpr std::uint32_t kSeveral = std::numeric_limits<std::uint32_t>::max();

  static void add(Index& index, const std::string& name, std::uint32_t host) {
    if (const auto [entry, is_new] = index.try_emplace(name, host); !is_new) {
      entry->second = kSeveral;
    }
  }

  static std::optional<std::uint32_t> look_up(const std::array<Index, 2>& indices,
                                              const std::string& name) {
    for (const Index& index : indices) {
      if (const auto found = index.find(name); found != index.end()) {
        return found->second;
      }
    }
    return std::nullopt;
  }

  std::array<Index, 2> whole_;
  std::array<Index, 2> without_domain_;
};

// Maps "leaf1" to "leaf1.dc1", or to an empty string if the file also has "leaf1.dc2".
std::unordered_map<std::string, std::string> qualified_names(std::span<const ListedCable> cables) {
  std::unordered_map<std::string, std::string> names;
  for (const ListedCable& cable : cables) {
    for (const ListedEnd& end : cable.ends) {
      if (end.device.find('.') != std::string::npos) {
        const std::string name = lowercase(end.device);
        if (const auto entry = names.try_emplace(device_key(name), name).first;
            entry->second != name) {
          entry->second.clear();
        }
      }
    }
  }
  return names;
}

}  // namespace

ListedDevices identify_devices(const std::string& path, std::span<const ListedCable> cables,
                               std::span<const Host> hosts) {
  const HostsByName hosts_by_name(hosts);
  const auto qualified = qualified_names(cables);
  ListedDevices devices;
  std::unordered_map<std::string, std::uint32_t> by_spelling;
  std::unordered_map<std::string, std::uint32_t> by_name;
  std::unordered_map<std::uint32_t, std::uint32_t> by_host;
  const auto identify = [&](const std::string& spelling) {
    if (const auto known = by_spelling.find(spelling); known != by_spelling.end()) {
      return known->second;
    }
    std::string name = lowercase(spelling);
    const std::optional<std::uint32_t> host = hosts_by_name.find(path, name);
    if (const auto whole = qualified.find(name);
        whole != qualified.end() && !whole->second.empty()) {
      name = whole->second;
    }
    const auto next = static_cast<std::uint32_t>(devices.all.size());
    const std::uint32_t index = host ? by_host.try_emplace(*host, next).first->second
                                     : by_name.try_emplace(name, next).first->second;
    if (index == next) {
      devices.all.push_back({spelling, host});
    }
    by_spelling.emplace(spelling, index);
    return index;
  };
  devices.of_cable.reserve(cables.size());
  for (const ListedCable& cable : cables) {
    devices.of_cable.push_back({identify(cable.ends[0].device), identify(cable.ends[1].device)});
  }
  return devices;
}

}  // namespace crosstalk::scenario
