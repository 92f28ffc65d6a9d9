#include "gen/scenario/cabling/roles.h"

#include <algorithm>

#include "analysis/fabric/cabling.h"

namespace crosstalk::scenario {

DeviceRoles::DeviceRoles(std::span<const ListedCable> cables, const ListedDevices& devices)
    : cables_(cables), devices_(devices), evidence_(devices.all.size()) {
  port_kinds_.reserve(cables.size());
  for (const ListedCable& cable : cables) {
    port_kinds_.push_back({kind_of_port(cable.ends[0].port), kind_of_port(cable.ends[1].port)});
  }
  for (const auto observe : {&DeviceRoles::observe_leaf, &DeviceRoles::observe_port}) {
    for (std::size_t cable = 0; cable < cables.size(); ++cable) {
      if (carries_data(cable)) {
        (this->*observe)(cable, 0);
        (this->*observe)(cable, 1);
      }
    }
  }
  leaf_count_ = std::ranges::count_if(evidence_, &Evidence::is_leaf);
  roles_.reserve(devices.all.size());
  for (std::uint32_t device = 0; device < devices.all.size(); ++device) {
    roles_.push_back(infer_role(device));
  }
  exclude_management_switches();
}

bool DeviceRoles::carries_data(std::size_t cable) const {
  return cables_[cable].carries_data &&
         std::ranges::count(port_kinds_[cable], PortKind::no_data) == 0;
}

bool DeviceRoles::is_fabric_port(std::size_t cable, std::size_t side) const {
  return is_switch(devices_.of_cable[cable][side]) && !is_management_port(cable, side);
}

bool DeviceRoles::is_patch_panel(std::size_t cable, std::size_t side) const {
  return roles_[devices_.of_cable[cable][side]] == DeviceRole::patch_panel;
}

void DeviceRoles::observe_leaf(std::size_t cable, std::size_t side) {
  const std::uint32_t leaf = devices_.of_cable[cable][side];
  const ListedDevice& peer = devices_.all[devices_.of_cable[cable][1 - side]];
  if (peer.host && !devices_.all[leaf].host && port_kinds_[cable][side] != PortKind::host_nic) {
    evidence_[leaf].is_leaf = true;
    host_names_.insert(name_pattern(device_key(peer.name)));
    host_ports_.insert(name_pattern(cables_[cable].ends[1 - side].port));
    leaf_names_.insert(name_pattern(device_key(devices_.all[leaf].name)));
    leaf_ports_.insert(name_pattern(cables_[cable].ends[side].port));
  }
}

void DeviceRoles::observe_port(std::size_t cable, std::size_t side) {
  const ListedEnd& end = cables_[cable].ends[side];
  const PortKind kind = port_kinds_[cable][side];
  Evidence& device = evidence_[devices_.of_cable[cable][side]];
  if (end.role != DeviceRole::unknown) {
    device.stated = end.role;
  }
  if (is_management_port(cable, side)) {
    return;
  }
  const std::string pattern = name_pattern(end.port);
  const bool is_like_hosts = !pattern.empty() && host_ports_.contains(pattern);
  const bool is_like_leaves = leaf_ports_.contains(pattern);
  device.has_data_port = true;
  device.has_switch_port |= kind == PortKind::switch_data && !is_like_hosts;
  device.has_nic |= (kind == PortKind::host_nic || is_like_hosts) && !is_like_leaves;
  device.has_panel_port |= kind == PortKind::patch_panel;
  device.has_port_like_leaves |= is_like_leaves;
  device.is_in_switch_column |= cables_[cable].in_host_columns && side == 1;
  if (const std::uint32_t peer = devices_.of_cable[cable][1 - side];
      evidence_[peer].is_leaf && is_like_leaves && !is_like_hosts) {
    device.leaves.insert(peer);
  }
}

// The strongest evidence comes first.
DeviceRole DeviceRoles::infer_role(std::uint32_t device) const {
  const Evidence& evidence = evidence_[device];
  if (devices_.all[device].host) {
    return DeviceRole::host;
  }
  if (evidence.stated != DeviceRole::unknown) {
    return evidence.stated;
  }
  const std::string name = device_key(devices_.all[device].name);
  const DeviceRole named = role_named_by(name);
  if (named == DeviceRole::other) {
    return named;
  }
  const DeviceRole as_switch = named == DeviceRole::fabric_switch ? named : DeviceRole::any_switch;
  if (evidence.has_switch_port) {
    return as_switch;
  }
  if (evidence.has_nic) {
    return DeviceRole::host;
  }
  if (named == DeviceRole::patch_panel || evidence.has_panel_port) {
    return DeviceRole::patch_panel;
  }
  if (evidence.is_leaf) {
    return as_switch;
  }
  const std::string pattern = name_pattern(name);
  if (!evidence.has_data_port || named == DeviceRole::host ||
      (host_names_.contains(pattern) && !leaf_names_.contains(pattern))) {
    return DeviceRole::host;
  }
  const bool joins_all_leaves = leaf_count_ > 1 && evidence.leaves.size() == leaf_count_;
  const bool is_called_switch = evidence.is_in_switch_column && evidence.has_port_like_leaves;
  return named != DeviceRole::unknown || joins_all_leaves || is_called_switch ? as_switch
                                                                              : DeviceRole::unknown;
}

// Whether the port would be a management port if its device were a switch.
bool DeviceRoles::is_management_port(std::size_t cable, std::size_t side) const {
  const PortKind kind = port_kinds_[cable][side];
  if (kind == PortKind::plain_eth) {
    return lowercase(cables_[cable].ends[side].port) == "eth0" || !leaf_ports_.contains("eth#");
  }
  return kind == PortKind::management;
}

bool DeviceRoles::is_switch(std::uint32_t device) const {
  return roles_[device] == DeviceRole::fabric_switch || roles_[device] == DeviceRole::any_switch;
}

// A switch that serves the management ports of others is not in the fabric, unless it is called a
// leaf or a spine.
void DeviceRoles::exclude_management_switches() {
  std::vector<std::uint32_t> serving;
  for (std::size_t cable = 0; cable < cables_.size(); ++cable) {
    for (std::size_t side = 0; side < 2; ++side) {
      if (cables_[cable].in_service && is_switch(devices_.of_cable[cable][side]) &&
          is_management_port(cable, side) && is_fabric_port(cable, 1 - side)) {
        serving.push_back(devices_.of_cable[cable][1 - side]);
      }
    }
  }
  for (const std::uint32_t device : serving) {
    if (roles_[device] == DeviceRole::any_switch) {
      roles_[device] = DeviceRole::other;
    }
  }
}

}  // namespace crosstalk::scenario
