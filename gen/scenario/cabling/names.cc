#include "gen/scenario/cabling/names.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <vector>

#include "core/util/text.h"

namespace crosstalk::scenario {
namespace {

using NameList = std::initializer_list<std::string_view>;

// Returns the runs of letters, in lower case.
std::vector<std::string> letter_runs(std::string_view text) {
  std::vector<std::string> runs;
  bool in_run = false;
  for (const char each : lowercase(text)) {
    const bool is_letter = each >= 'a' && each <= 'z';
    if (is_letter && !in_run) {
      runs.emplace_back();
    }
    if (is_letter) {
      runs.back() += each;
    }
    in_run = is_letter;
  }
  return runs;
}

bool has_word(const std::vector<std::string>& words, NameList wanted) {
  return std::ranges::find_first_of(words, wanted) != words.end();
}

}  // namespace

std::string name_pattern(std::string_view name) {
  std::string pattern;
  for (const char each : lowercase(name)) {
    if (std::isdigit(static_cast<unsigned char>(each)) == 0) {
      pattern += each;
    } else if (!pattern.ends_with('#')) {
      pattern += '#';
    }
  }
  return pattern;
}

PortKind kind_of_port(std::string_view port) {
  const std::vector<std::string> words = letter_runs(port);
  if (words.empty()) {
    return PortKind::unknown;
  }
  const auto starts_with = [&](NameList wanted) {
    return std::ranges::find(wanted, words.front()) != wanted.end();
  };
  if (has_word(words, {"console", "con",  "serial", "tty", "ttys", "aux",    "usb",
                       "power",   "psu",  "ps",     "pwr", "pem",  "outlet", "inlet",
                       "bmc",     "ipmi", "idrac",  "ilo", "xcc",  "cimc"})) {
    return PortKind::no_data;
  }
  if (has_word(words, {"mgmt", "management", "mgmteth", "mgt", "oob"}) ||
      starts_with({"ma", "em", "me", "meth", "fxp", "vme", "re"})) {
    return PortKind::management;
  }
  if (starts_with({"front", "rear", "frontport", "rearport"})) {
    return PortKind::patch_panel;
  }
  if (name_pattern(port) == "eth#") {
    return PortKind::plain_eth;
  }
  if (starts_with({"ens", "enp", "eno", "enx", "ibp", "ibs", "mlx", "bnxt", "rdma", "roce", "rocep",
                   "rxe", "nic", "hca", "vmnic", "ocp", "slot"})) {
    return PortKind::host_nic;
  }
  if (starts_with({"swp", "ethernet", "et", "etp", "xe", "ge", "te", "fo", "hu", "fh"}) ||
      words.front().ends_with("gige") || words.front().ends_with("gigabitethernet") ||
      name_pattern(port).starts_with("eth#/")) {
    return PortKind::switch_data;
  }
  return PortKind::unknown;
}

DeviceRole role_named_by(std::string_view text) {
  // The order matters: "oob-leaf1" is not in the fabric, and "gpu-leaf1" is not a host.
  const std::vector<std::string> words = letter_runs(text);
  if (has_word(words, {"oob", "mgmt", "mgt", "management", "ipmi", "bmc", "console", "pdu", "ups",
                       "firewall", "fw", "fake"})) {
    return DeviceRole::other;
  }
  if (has_word(words, {"patch", "panel", "patchpanel", "pp", "odf"})) {
    return DeviceRole::patch_panel;
  }
  if (has_word(words, {"leaf", "spine", "superspine", "tor"})) {
    return DeviceRole::fabric_switch;
  }
  if (has_word(words, {"switch", "sw"})) {
    return DeviceRole::any_switch;
  }
  if (has_word(words, {"host", "server", "srv", "node", "compute", "gpu", "dgx", "hgx", "dpu",
                       "storage", "nas", "login"})) {
    return DeviceRole::host;
  }
  return has_word(words, {"router"}) ? DeviceRole::other : DeviceRole::unknown;
}

bool status_is_in_service(std::string_view status) {
  return !has_word(letter_runs(status), {"planned", "future", "reserved", "spare", "unused", "not",
                                         "inactive", "disabled", "disconnected", "decommissioning",
                                         "decommissioned", "removed", "retired"});
}

bool type_carries_data(std::string_view type) {
  return !has_word(letter_runs(type), {"console", "consoleport", "consoleserverport", "serial",
                                       "usb", "power", "powerport", "poweroutlet", "powerfeed",
                                       "circuittermination", "management", "mgmt", "oob"});
}

bool type_is_patch_panel(std::string_view type) {
  return has_word(letter_runs(type), {"frontport", "rearport", "front", "rear"});
}

}  // namespace crosstalk::scenario
