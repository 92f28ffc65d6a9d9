#include "analysis/studies/doctor/preflight_columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::string address_of(const PreflightRow& row) { return row.preferred_port().address; }

std::string speed_of(const PreflightRow& row) {
  const auto rate = row.preferred_port().link_rate;
  return rate ? format_rate(*rate) : "";
}

std::string pcie_of(const PreflightRow& row) {
  const Port port = row.preferred_port();
  return port.pcie_rate ? fmt::format("x{}, {}", port.pcie_lanes, format_rate(*port.pcie_rate))
                        : "";
}

std::string numa_of(const PreflightRow& row) {
  const auto node = row.preferred_port().numa_node;
  return node ? std::to_string(*node) : "";
}

std::string mtu_of(const PreflightRow& row) {
  std::vector<std::string> sizes;
  for (const std::optional<Port>& port : {row.port->tcp, row.port->rdma}) {
    if (port) {
      sizes.push_back(std::to_string(port->mtu));
    }
  }
  return join(sizes, "/");
}

std::string gid_of(const PreflightRow& row) {
  const std::optional<Port>& port = row.port->rdma;
  if (!port) {
    return "";
  }
  return fmt::format("{}{}", port->gid_index, port->ipv6 ? " (IPv6)" : "");
}

std::string firmware_of(const PreflightRow& row) { return row.preferred_port().firmware; }

std::string memlock_of(const PreflightRow& row) {
  const auto& limit = row.host->host_info.memlock;
  return limit ? format_size(*limit) : "unlimited";
}

std::string hugepages_of(const PreflightRow& row) {
  const Bytes bytes = row.host->host_info.hugepages;
  return bytes > 0 ? format_size(bytes) : "none";
}

std::string pfc_of(const PreflightRow& row) {
  const auto qos = row.preferred_port().qos;
  std::vector<std::string> priorities;
  for (int priority = 0; qos && priority < kPriorityCount; ++priority) {
    if ((qos->lossless >> priority & 1) != 0) {
      priorities.push_back(std::to_string(priority));
    }
  }
  return qos && priorities.empty() ? "off" : join(priorities, ",");
}

std::string link_pause_of(const PreflightRow& row) {
  const std::optional<bool> link_pause = row.preferred_port().link_pause;
  if (!link_pause) {
    return "";
  }
  return *link_pause ? "on" : "off";
}

std::string trust_of(const PreflightRow& row) {
  const auto qos = row.preferred_port().qos;
  if (!qos) {
    return "";
  }
  return qos->priorities.empty() ? "PCP" : "DSCP";
}

// For example, "DSCP/8, 26:5". If most DSCPs map to the priority DSCP/8, it prints that rule and
// its exceptions. Otherwise it prints every mapping.
std::string dscp_map_of(const PreflightRow& row) {
  const std::string map = row.preferred_port().qos.value_or(Qos{}).priorities;
  const auto is_usual = [&](std::size_t dscp) {
    return map[dscp] == static_cast<char>('0' + dscp / 8);
  };
  std::size_t usual = 0;
  for (std::size_t dscp = 0; dscp < map.size(); ++dscp) {
    usual += is_usual(dscp) ? 1 : 0;
  }
  const bool follows_rule = usual > map.size() / 2;
  std::vector<std::string> parts(follows_rule ? 1 : 0, "DSCP/8");
  for (std::size_t dscp = 0; dscp < map.size(); ++dscp) {
    if (follows_rule ? !is_usual(dscp) : map[dscp] != '-') {
      parts.push_back(fmt::format("{}:{}", dscp, map[dscp]));
    }
  }
  return join(parts, ", ");
}

struct Column {
  std::string_view title;
  std::string (*text_of)(const PreflightRow&);
  // The finding for a difference. Without one, the table only marks the difference, because it is
  // harmless or another check reports it.
  std::optional<FindingCode> code;
  std::string_view advice;
  bool is_compared = true;
};

constexpr FindingCode kMismatch = FindingCode::host_mismatch;

constexpr auto kColumns = std::to_array<Column>({
    {.title = "address", .text_of = address_of, .is_compared = false},
    {"speed", speed_of},
    {"PCIe", pcie_of, kMismatch,
     "check LnkSta in `lspci -vv`; reseat the card, or move it to the same kind of slot as on the "
     "other hosts"},
    {"NUMA", numa_of},
    {"MTU", mtu_of, FindingCode::mtu_mismatch,
     "run `ip link set IFACE mtu BYTES` to match the other hosts; a RoCE MTU of 4096 needs an "
     "interface MTU of 4200"},
    {"GID", gid_of, kMismatch,
     "one NCCL_IB_GID_INDEX cannot suit every host; leave it unset, or remove the interface's "
     "extra addresses"},
    {"firmware", firmware_of, kMismatch, "install the same firmware on every NIC"},
    {"memlock", memlock_of},
    {"hugepages", hugepages_of},
    {"PFC", pfc_of, kMismatch,
     "enable PFC on the same priorities as on the other ports, for example with `dcb pfc set dev "
     "IFACE prio-pfc 3:on`"},
    {"link pause", link_pause_of, kMismatch, "turn it off with `ethtool -A IFACE rx off tx off`"},
    {"trust", trust_of, kMismatch,
     "add the DSCP entries that the other ports have, for example with `dcb app add dev IFACE "
     "dscp-prio 26:3`"},
    {"DSCP map", dscp_map_of, kMismatch,
     "use the same DSCP entries as the other ports, for example with `dcb app replace dev IFACE "
     "dscp-prio 26:3`"},
});

using RowsByText = std::map<std::string, std::vector<std::size_t>>;

// The value that the most ports have. Returns nothing if there is a tie.
std::optional<std::string> most_common(const RowsByText& groups) {
  const auto size_of = [](const auto& group) { return group.second.size(); };
  const auto maximum = std::ranges::max_element(groups, {}, size_of);
  return std::ranges::count(groups, size_of(*maximum), size_of) == 1 ? std::optional(maximum->first)
                                                                     : std::nullopt;
}

void mark_differences(const RowsByText& groups, std::size_t column, PreflightReport& report,
                      Diagnosis& diagnosis) {
  const Column& definition = kColumns.at(column);
  const auto usual = most_common(groups);
  std::vector<std::string> where;
  std::vector<std::string> parts;
  for (const auto& [text, members] : groups) {
    std::vector<std::string> names;
    for (const std::size_t row : members) {
      names.push_back(report.rows[row].first);
      report.rows[row].second[column].odd = text != usual;
    }
    parts.push_back(fmt::format("{} on {}", text, list_briefly(names)));
    if (text != usual) {
      where.insert(where.end(), names.begin(), names.end());
    }
  }
  if (definition.code) {
    diagnosis.add({*definition.code, where,
                   fmt::format("{} is {}", definition.title, join(parts, "; ")),
                   std::string(definition.advice), 1});
  }
}

}  // namespace

void compare_ports(std::span<const PreflightRow> rows, const std::set<std::string>& explained,
                   PreflightReport& report, Diagnosis& diagnosis) {
  for (const PreflightRow& row : rows) {
    report.rows.emplace_back(row.name, std::vector<PreflightCell>(kColumns.size()));
  }
  for (std::size_t column = 0; column < kColumns.size(); ++column) {
    report.columns.emplace_back(kColumns[column].title);
    std::map<std::size_t, RowsByText> by_rail;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const std::string text = kColumns[column].text_of(rows[row]);
      report.rows[row].second[column].text = text;
      if (!text.empty() && kColumns[column].is_compared && !explained.contains(rows[row].name)) {
        by_rail[rows[row].rail][text].push_back(row);
      }
    }
    for (const auto& [rail, groups] : by_rail) {
      if (groups.size() > 1) {
        mark_differences(groups, column, report, diagnosis);
      }
    }
  }
}

std::vector<NamedText> metadata_of(const Port& port, TransportKind transport_kind) {
  const NamedHostInfo host;
  PortInfo port_info;
  (transport_kind == TransportKind::rdma ? port_info.rdma : port_info.tcp) = port;
  std::vector<NamedText> items{{"driver", port.driver}};
  for (const Column& column : kColumns) {
    if (column.is_compared && column.text_of != memlock_of && column.text_of != hugepages_of) {
      items.push_back({std::string(column.title), column.text_of({&host, &port_info})});
    }
  }
  items.push_back({"congestion control", port.congestion_control});
  std::erase_if(items, [](const NamedText& item) { return item.text.empty(); });
  return items;
}

}  // namespace crosstalk::analysis
