#include "gen/scenario/cabling/cable_list.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "gen/scenario/cabling/csv_cables.h"
#include "gen/scenario/cabling/devices.h"
#include "gen/scenario/cabling/dot_cables.h"
#include "gen/scenario/cabling/file_text.h"
#include "gen/scenario/cabling/roles.h"

namespace crosstalk::scenario {
namespace {

std::string quoted_end(const ListedEnd& end) {
  return quote(end.port.empty() ? end.device : fmt::format("{}/{}", end.device, end.port));
}

// Picks the cables of the test from those of the file, and checks that they agree.
class CableSelection {
 public:
  CableSelection(const std::string& path, std::string_view text,
                 std::span<const ListedCable> cables, std::span<const Host> hosts)
      : path_(path),
        text_(text),
        cables_(cables),
        devices_(identify_devices(path, cables, hosts)),
        roles_(cables, devices_) {}

  CableList select() && {
    // A cable in service takes precedence over a planned one at the same port.
    for (const bool in_service : {true, false}) {
      for (std::size_t cable = 0; cable < cables_.size(); ++cable) {
        if (cables_[cable].in_service == in_service && is_first_listing(cable)) {
          add(cable);
        }
      }
    }
    list_.count = seen_.size();
    return std::move(list_);
  }

  bool names_a_host() const {
    return std::ranges::any_of(devices_.all,
                               [](const ListedDevice& device) { return device.host.has_value(); });
  }

 private:
  const ListedDevice& device_at(std::size_t cable, std::size_t side) const {
    return devices_.all[devices_.of_cable[cable][side]];
  }

  SwitchPort port_at(std::size_t cable, std::size_t side) const {
    return {device_at(cable, side).name, cables_[cable].ends[side].port};
  }

  std::string port_key(std::size_t cable, std::size_t side) const {
    return std::to_string(devices_.of_cable[cable][side]) + '/' +
           lowercase(cables_[cable].ends[side].port);
  }

  bool is_first_listing(std::size_t cable) {
    const std::string one = port_key(cable, 0);
    const std::string other = port_key(cable, 1);
    return seen_.insert(std::min(one, other) + '\0' + std::max(one, other)).second;
  }

  std::size_t line_of(std::size_t cable) const {
    return cables_[cable].line != 0 ? cables_[cable].line : find_dot_line(text_, cables_[cable]);
  }

  std::string place_of(std::size_t cable) const {
    const std::size_t line = line_of(cable);
    return line != 0 ? fmt::format("{}:{}", printable(path_), line) : printable(path_);
  }

  void add(std::size_t cable) {
    const ListedCable& listed = cables_[cable];
    const bool is_used = listed.in_service && roles_.carries_data(cable);
    if (is_used) {
      for (std::size_t side = 0; side < 2; ++side) {
        refuse_hidden_end(cable, side);
        claim_port(cable, side);
      }
      if (roles_.is_fabric_port(cable, 0) && roles_.is_fabric_port(cable, 1) &&
          devices_.of_cable[cable][0] != devices_.of_cable[cable][1]) {
        list_.between_switches.push_back({port_at(cable, 0), port_at(cable, 1)});
      }
    }
    for (std::size_t side = 0; side < 2; ++side) {
      const std::optional<std::uint32_t> host = device_at(cable, side).host;
      const bool ends_in_switch_column = listed.in_host_columns && side == 0;
      if (!host || (device_at(cable, 1 - side).host && !ends_in_switch_column)) {
        continue;
      }
      // A list with a host column says where each NIC belongs, whatever its other columns hold.
      if (is_used || (listed.in_host_columns &&
                      users_.try_emplace(port_key(cable, side), cable, side).second)) {
        list_.to_hosts.push_back({*host, listed.ends[side].port, port_at(cable, 1 - side)});
      }
    }
  }

  void refuse_hidden_end(std::size_t cable, std::size_t side) const {
    const ListedCable& listed = cables_[cable];
    if (!listed.in_host_columns && roles_.is_patch_panel(cable, 1 - side) &&
        (device_at(cable, side).host || roles_.is_fabric_port(cable, side))) {
      fail(
          "{}: {} is cabled to the patch panel {}, which hides the other end; replace the cables "
          "through the panel with one line from end to end, as NetBox's list of interface "
          "connections has them",
          place_of(cable), quoted_end(listed.ends[side]), quote(listed.ends[1 - side].device));
    }
  }

  void claim_port(std::size_t cable, std::size_t side) {
    const ListedEnd& end = cables_[cable].ends[side];
    // A panel's front and rear ports share their names.
    if ((end.port.empty() && !device_at(cable, side).host) || roles_.is_patch_panel(cable, side)) {
      return;
    }
    const auto [first, first_side] =
        users_.try_emplace(port_key(cable, side), cable, side).first->second;
    if (first == cable || (cables_[cable].is_breakout && cables_[first].line == line_of(cable))) {
      return;
    }
    const std::size_t first_line = line_of(first);
    fail("{}: {} is listed twice, here with {} and {} with {}; {}", place_of(cable),
         quoted_end(end), quoted_end(cables_[cable].ends[1 - side]),
         first_line != 0 ? fmt::format("on line {}", first_line) : "earlier",
         quoted_end(cables_[first].ends[1 - first_side]),
         end.port.empty() ? "give each line its own `nic`"
                          : "correct one of them, or name each leg of a breakout cable, as in "
                            "swp1s0 and swp1s1");
  }

  const std::string& path_;
  std::string_view text_;
  std::span<const ListedCable> cables_;
  ListedDevices devices_;
  DeviceRoles roles_;
  std::unordered_set<std::string> seen_;
  // The cable in each port, and which of its ends that port is.
  std::unordered_map<std::string, std::pair<std::size_t, std::size_t>> users_;
  CableList list_;
};

}  // namespace

CableList read_cable_list(const std::string& path, std::string_view text,
                          std::span<const Host> hosts) {
  const std::string plain = decode_cabling_text(path, text);
  std::vector<ListedCable> cables;
  if (!trim(plain).empty()) {
    cables = is_dot_graph(plain) ? read_dot_cables(path, plain) : read_csv_cables(path, plain);
  }
  if (cables.empty()) {
    fail(
        "{}: the file lists no cables; write the header host,nic,switch,port and then one line for "
        "each cable",
        printable(path));
  }
  CableSelection selection(path, plain, cables, hosts);
  if (!selection.names_a_host()) {
    fail(
        "{}: no cable matches a host of this test: the file has names such as {} and {}, and the "
        "hosts have names such as {}; use the same names in both",
        printable(path), quote(cables[0].ends[0].device), quote(cables[0].ends[1].device),
        quote(hosts.empty() ? "" : hosts[0].name));
  }
  CableList list = std::move(selection).select();
  if (list.to_hosts.empty()) {
    fail(
        "{}: no host of this test has a data cable to a switch that is in service; add those "
        "cables, or change their status from planned to connected",
        printable(path));
  }
  return list;
}

CableList read_cable_file(const std::string& path, std::span<const Host> hosts) {
  return read_cable_list(path, read_cabling_bytes(path), hosts);
}

}  // namespace crosstalk::scenario
