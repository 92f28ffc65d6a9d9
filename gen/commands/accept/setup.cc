#include "gen/commands/accept/setup.h"

#include <algorithm>
#include <map>

#include "core/model/pcie.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/commands/accept/fabric/make_fabric.h"

namespace crosstalk::accept {
namespace {

constexpr Dscp kCommonRoceDscp = 26;

// The DSCPs that the NICs map to a priority with PFC if `lossless`, or else to one without. Empty
// unless PFC is on and every NIC has the same settings.
std::vector<Dscp> agreed_dscps(std::span<const Nic> nics, bool lossless) {
  const Qos qos = nics.front().port.qos.value_or(Qos{});
  std::vector<Dscp> found;
  if (qos.lossless != 0 &&
      std::ranges::all_of(nics, [&](const Nic& nic) { return nic.port.qos == qos; })) {
    for (Dscp dscp = 0; const auto priority = qos.priority_of(dscp); ++dscp) {
      if (qos.is_lossless(*priority) == lossless) {
        found.push_back(dscp);
      }
    }
  }
  return found;
}

// Without --roce-dscp, it takes the only lossless DSCP. If several share the one lossless priority,
// it takes 26 if that is among them.
void choose_roce_dscp(AcceptSetup& setup) {
  std::string source = "--roce-dscp";
  const std::vector<Dscp> lossless = agreed_dscps(setup.nics, true);
  const std::string map = setup.nics.front().port.qos.value_or(Qos{}).priorities;
  const bool one_priority =
      std::ranges::all_of(lossless, [&](Dscp each) { return map[each] == map[lossless.front()]; });
  if (const auto given = setup.options.roce_dscp) {
    setup.roce_dscp = *given;
  } else if (lossless.size() == 1 ||
             (one_priority && std::ranges::count(lossless, kCommonRoceDscp) > 0)) {
    setup.roce_dscp = lossless.size() == 1 ? lossless.front() : kCommonRoceDscp;
    source = "the NICs' DCB settings, which map it to their only priority with PFC";
  } else {
    fail(
        "cannot tell which DSCP RoCE uses, because the NICs' DCB settings {}; give --roce-dscp, "
        "which is NCCL_IB_TC divided by 4{}",
        lossless.empty() ? "are missing, differ, or have no lossless DSCP"
                         : "have several lossless DSCPs",
        setup.options.tcp_dscp ? "" : ", and --tcp-dscp for other traffic");
  }
  setup.dscp_notes.push_back(
      fmt::format("RoCE uses {}, from {}", format_dscp(setup.roce_dscp), source));
}

void choose_tcp_dscp(AcceptSetup& setup) {
  std::string source = "--tcp-dscp";
  if (const auto given = setup.options.tcp_dscp) {
    setup.tcp_dscp = *given;
  } else if (const std::vector<Dscp> lossy = agreed_dscps(setup.nics, false); !lossy.empty()) {
    setup.tcp_dscp = lossy.front();
    source = "the NICs' DCB settings, which map it to a priority without PFC";
  } else if (setup.options.stages.contains(Stage::interference)) {
    fail(
        "cannot tell from the NICs' DCB settings which DSCP TCP uses; give --tcp-dscp (0 for "
        "unmarked traffic), or use --only to skip the interference stage");
  } else {
    return;
  }
  if (setup.tcp_dscp == setup.roce_dscp && setup.options.stages.contains(Stage::interference)) {
    fail("--tcp-dscp: RoCE already uses {}; give the DSCP that other traffic is meant to use",
         format_dscp(setup.tcp_dscp));
  }
  setup.dscp_notes.push_back(
      fmt::format("TCP uses {}, from {}", format_dscp(setup.tcp_dscp), source));
}

// Traffic between two ranks on one NIC never reaches the fabric, so it would pass any test.
void require_distinct_nics(const AcceptSetup& setup, const analysis::PreflightData& inspection) {
  std::map<std::string, std::string> machines;
  for (std::size_t host = 0; host < inspection.machines.size(); ++host) {
    machines[inspection.hosts[host].name] = inspection.machines[host];
  }
  std::map<std::string, const Nic*> by_identity;
  for (const Nic& nic : setup.nics) {
    const Port& port = nic.port;
    const std::string& host = setup.host_of(nic);
    for (const std::string& identity :
         {port.address.empty() ? "" : "the address " + port.address,
          port.cable.empty() ? "" : fmt::format("the port {} of {}", port.cable, host),
          port.pci_address.empty() ? ""
                                   : fmt::format("the port {} at PCI address {} of the machine {}",
                                                 port.cable, port.pci_address, machines[host])}) {
      if (const auto [first, is_new] = by_identity.try_emplace(identity, &nic);
          !is_new && !identity.empty()) {
        fail(
            "{} and {} both use {}, so traffic between them would not cross the fabric; list each "
            "NIC once, under one agent",
            first->second->name, nic.name, identity);
      }
    }
  }
}

BitRate median_rate_of(std::span<const Nic> nics) {
  std::vector<BitRate> rates;
  std::ranges::transform(nics, std::back_inserter(rates), &Nic::link_rate);
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

// A host with one NIC has only one link to load, so its DPDK port need not be known to share it.
std::string dpdk_port_beside(const analysis::PreflightRow& row, const Port& port) {
  const HostInfo& host = row.host->host_info;
  const auto found = std::ranges::find(host.dpdk_ports, port.cable, &DpdkPortInfo::cable);
  if (found == host.dpdk_ports.end() && host.ports.size() > 1) {
    fail(
        "{}: no usable DPDK port is known to share this NIC's link; start the agent with a "
        R"(--dpdk-port for it, followed by --dpdk-cable {}, or set engine = "kernel" in the profile)",
        row.name, printable(port.cable));
  }
  return found == host.dpdk_ports.end() ? "" : found->name;
}

}  // namespace

std::vector<std::vector<std::size_t>> AcceptSetup::rails() const {
  std::vector<std::vector<std::size_t>> all;
  for (std::size_t index = 0; index < nics.size(); ++index) {
    all.resize(std::max(all.size(), nics[index].rail + 1));
    if (!nics[index].excluded) {
      all[nics[index].rail].push_back(index);
    }
  }
  return all;
}

std::vector<std::size_t> AcceptSetup::usable(std::span<const std::size_t> indexes) const {
  std::vector<std::size_t> working;
  std::ranges::copy_if(indexes, std::back_inserter(working),
                       [&](std::size_t nic) { return !nics[nic].excluded; });
  return working;
}

std::vector<std::string> AcceptSetup::names_of(std::span<const std::size_t> indexes) const {
  std::vector<std::string> names;
  std::ranges::transform(indexes, std::back_inserter(names),
                         [&](std::size_t nic) { return nics[nic].name; });
  return names;
}

bool AcceptSetup::is_named_by(const Nic& nic, std::string_view location) const {
  const std::string& host = host_of(nic);
  return location == nic.name || location == host || location == host + "/" + nic.device;
}

AcceptSetup make_setup(AcceptOptions options, const analysis::PreflightData& inspection) {
  AcceptSetup setup{std::move(options)};
  const bool rdma = setup.options.transport == TransportKind::rdma;
  std::map<std::string, std::uint32_t> host_indexes;
  for (const Host& host : setup.options.host_list.hosts) {
    host_indexes.emplace(host.name, host_indexes.size());
  }
  for (const Host& host : inspection.plan.hosts) {
    setup.options.host_list.hosts[host_indexes.at(host.name)].nics = host.nics;
  }
  std::string remedy = "list more hosts";
  std::map<std::pair<std::uint32_t, std::string>, std::string> slot_by_cable;
  for (const analysis::PreflightRow& row : analysis::ports_by_rail(inspection.hosts)) {
    const std::optional<Port>& port = rdma ? row.port->rdma : row.port->tcp;
    if (!port) {
      remedy = fmt::format("{}: {}", row.name,
                           (rdma ? row.port->why_no_rdma : row.port->why_no_tcp).text());
      continue;
    }
    if (!port->link_rate) {
      fail(
          "{}: this port does not report its link speed, which the limits depend on; start its "
          "agent with --link-rate",
          row.name);
    }
    // With Socket Direct, a cable has two devices. It is tested through the first.
    const std::uint32_t host = host_indexes.at(row.host->name);
    const std::string slot = pcie_slot_of(port->pci_address);
    if (slot_by_cable.try_emplace({host, port->cable}, slot).first->second != slot) {
      continue;
    }
    setup.nics.push_back({row.name, host, row.port->name, row.rail, *port});
    if (setup.options.profile.engine == TransportKind::dpdk) {
      setup.nics.back().dpdk_port = dpdk_port_beside(row, *port);
    }
  }
  if (setup.nics.size() < 2) {
    fail("an acceptance test needs two NICs with {}\n  {}{}", rdma ? "RDMA" : "TCP", remedy,
         rdma ? "\n  To test over TCP, give --transport tcp" : "");
  }
  std::ranges::stable_sort(setup.nics, {}, &Nic::rail);
  require_distinct_nics(setup, inspection);
  choose_roce_dscp(setup);
  choose_tcp_dscp(setup);
  setup.median_link_rate = median_rate_of(setup.nics);
  make_fabric(inspection, setup);
  return setup;
}

AcceptSetup assumed_setup(AcceptOptions options) {
  constexpr std::uint32_t kAssumedMtu = 4096;
  AcceptSetup setup{std::move(options)};
  std::vector<std::size_t> nic_counts(setup.options.host_list.hosts.size());
  setup.nics.reserve(setup.options.host_list.ranks.size());
  for (const Rank& rank : setup.options.host_list.ranks) {
    setup.nics.push_back(
        {rank_name({.hosts = {setup.options.host_list.hosts[rank.host]}}, {0, rank.nic}),
         rank.host,
         rank.nic,
         nic_counts[rank.host]++,
         {.mtu = kAssumedMtu}});
  }
  std::ranges::stable_sort(setup.nics, {}, &Nic::rail);
  setup.median_link_rate = median_rate_of(setup.nics);
  assume_fabric(setup);
  return setup;
}

std::vector<std::pair<std::uint32_t, const analysis::LinkResult*>> earlier_uplinks_by_leaf(
    const AcceptSetup& setup) {
  if (!setup.options.earlier) {
    return {};
  }
  std::map<std::string, std::uint32_t> leaf_by_nic;
  for (const Nic& nic : setup.nics) {
    leaf_by_nic[nic.name] = nic.leaf;
  }
  std::map<std::string, std::uint32_t> leaf_by_earlier_name;
  std::vector<std::pair<std::uint32_t, const analysis::LinkResult*>> uplinks;
  for (const analysis::LinkResult& link : setup.options.earlier->fabric.links) {
    const std::map<std::string, std::uint32_t>& leaves =
        link.is_uplink ? leaf_by_earlier_name : leaf_by_nic;
    if (const auto leaf = leaves.find(link.lower); leaf != leaves.end() && link.is_uplink) {
      uplinks.emplace_back(leaf->second, &link);
    } else if (leaf != leaves.end()) {
      leaf_by_earlier_name.try_emplace(link.upper, leaf->second);
    }
  }
  return uplinks;
}

}  // namespace crosstalk::accept
