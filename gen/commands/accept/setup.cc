#include "gen/commands/accept/setup.h"

#include <algorithm>
#include <map>

#include "analysis/fabric/cabling.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::accept {
namespace {

constexpr Dscp kUsualRoce = 26;

// The DSCPs that every NIC maps to a priority with PFC; or to one without. None unless all agree.
std::vector<Dscp> mapped(std::span<const Nic> nics, bool lossless) {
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

void choose_roce_class(AcceptSetup& setup) {
  std::string source = "--roce-dscp";
  const std::vector<Dscp> lossless = mapped(setup.nics, true);
  const std::string map = setup.nics.front().port.qos.value_or(Qos{}).priorities;
  const bool one_priority =
      std::ranges::all_of(lossless, [&](Dscp each) { return map[each] == map[lossless.front()]; });
  if (const auto given = setup.options.roce_dscp) {
    setup.roce = *given;
  } else if (lossless.size() == 1 ||
             (one_priority && std::ranges::count(lossless, kUsualRoce) > 0)) {
    setup.roce = lossless.size() == 1 ? lossless.front() : kUsualRoce;
    source = "the NICs' DCB maps, which put it in their one priority with PFC";
  } else {
    fail(
        "RoCE's class is unknown, since the NICs' DCB maps {}; give --roce-dscp, which is "
        "NCCL_IB_TC divided by 4{}",
        lossless.empty() ? "are missing, differ, or have no lossless DSCP"
                         : "have several lossless DSCPs",
        setup.options.tcp_dscp ? "" : ", and --tcp-dscp for other traffic");
  }
  setup.classes.push_back(fmt::format("RoCE uses {}, from {}", format_dscp(setup.roce), source));
}

void choose_tcp_class(AcceptSetup& setup) {
  std::string source = "--tcp-dscp";
  if (const auto given = setup.options.tcp_dscp) {
    setup.tcp = *given;
  } else if (const std::vector<Dscp> lossy = mapped(setup.nics, false); !lossy.empty()) {
    setup.tcp = lossy.front();
    source = "the NICs' DCB maps, which put it in a priority without PFC";
  } else if (setup.options.parts.contains(Stage::interference)) {
    fail(
        "TCP's class is unknown, and the NICs' DCB maps do not tell it; give --tcp-dscp, which is "
        "0 "
        "for unmarked traffic, or leave interference out with --only");
  } else {
    return;
  }
  if (setup.tcp == setup.roce && setup.options.parts.contains(Stage::interference)) {
    fail("--tcp-dscp: {} is RoCE's own; name the class that other traffic is meant to use",
         format_dscp(setup.tcp));
  }
  setup.classes.push_back(fmt::format("TCP uses {}, from {}", format_dscp(setup.tcp), source));
}

void find_switch_ports(AcceptSetup& setup) {
  std::map<std::pair<std::string, std::string>, std::string> listed;
  for (const ListedCable& cable : setup.options.cables) {
    listed[{analysis::device_key(cable.host), cable.nic}] = cable.switch_port;
  }
  for (Nic& nic : setup.nics) {
    const bool only_one = nic.name == setup.host_of(nic);
    for (const std::string& alias :
         {std::string(), nic.port.name, nic.port.cable, nic.port.rdma_device}) {
      if (const auto found = listed.find({analysis::device_key(setup.host_of(nic)), alias});
          found != listed.end() && (only_one || !alias.empty())) {
        nic.switch_port = found->second;
      }
    }
  }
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

bool AcceptSetup::is_called(const Nic& nic, std::string_view place) const {
  const std::string& host = host_of(nic);
  return place == nic.name || place == host || place == host + "/" + nic.pick;
}

AcceptSetup setup_of(AcceptOptions options, std::span<const analysis::NamedHostInfo> hosts) {
  AcceptSetup setup{std::move(options)};
  const bool rdma = setup.options.transport == TransportKind::rdma;
  const std::vector<Host>& listed = setup.options.host_list.hosts;
  std::string lack = "list more hosts";
  for (const analysis::PreflightRow& row : analysis::rows_of(hosts)) {
    const std::optional<Port>& port = rdma ? row.port->rdma : row.port->tcp;
    if (!port) {
      lack = fmt::format("{}: {}", row.name,
                         (rdma ? row.port->why_no_rdma : row.port->why_no_tcp).text());
      continue;
    }
    if (!port->link_rate) {
      fail(
          "{}: the limits are shares of the link, and this port does not tell its rate; give the "
          "agent --link-rate",
          row.name);
    }
    const auto host = std::ranges::find(listed, row.host->name, &Host::name) - listed.begin();
    setup.nics.push_back(
        {row.name, static_cast<std::uint32_t>(host), row.port->name, row.rail, *port});
  }
  if (setup.nics.size() < 2) {
    fail("an acceptance test needs two NICs with {}\n  {}{}", rdma ? "RDMA" : "TCP", lack,
         rdma ? "\n  To test over TCP, give --transport tcp" : "");
  }
  if (setup.options.profile.engine == TransportKind::dpdk && setup.rails().size() > 1) {
    fail(R"(nothing tells which DPDK port is on which rail; set engine = "kernel" in the profile)");
  }
  std::ranges::stable_sort(setup.nics, {}, &Nic::rail);
  choose_roce_class(setup);
  choose_tcp_class(setup);
  find_switch_ports(setup);
  return setup;
}

void find_planes(const Plan& visit, AcceptSetup& setup) {
  std::map<std::pair<std::string, std::string>, std::uint32_t> planes;
  for (const Leaf& leaf : visit.topology.leaves) {
    for (const auto& [host, cable] : leaf.nics) {
      planes[{visit.hosts[host].name, cable}] = leaf.plane;
    }
  }
  for (Nic& nic : setup.nics) {
    if (const auto found = planes.find({setup.host_of(nic), nic.port.cable});
        found != planes.end()) {
      nic.plane = found->second;
    }
  }
}

AcceptSetup assumed_setup(AcceptOptions options) {
  AcceptSetup setup{std::move(options)};
  std::map<std::uint32_t, std::size_t> rails;
  for (const Rank& rank : setup.options.host_list.ranks) {
    setup.nics.push_back({"", rank.host, rank.nic, rails[rank.host]++});
  }
  return setup;
}

}  // namespace crosstalk::accept
