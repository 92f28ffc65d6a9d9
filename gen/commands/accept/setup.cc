#include "gen/commands/accept/setup.h"

#include <algorithm>
#include <map>

#include "analysis/fabric/cabling.h"
#include "core/model/shuffle_size.h"
#include "core/util/error.h"
#include "core/util/text.h"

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

void find_switch_ports(AcceptSetup& setup) {
  std::map<std::pair<std::string, std::string>, std::string> listed;
  for (const ListedCable& cable : setup.options.cables) {
    listed[{analysis::device_key(cable.host), cable.nic}] = cable.switch_port;
  }
  for (Nic& nic : setup.nics) {
    const bool is_only_nic = nic.name == setup.host_of(nic);
    for (const std::string& alias :
         {std::string(), nic.port.name, nic.port.cable, nic.port.rdma_device}) {
      if (const auto found = listed.find({analysis::device_key(setup.host_of(nic)), alias});
          found != listed.end() && (is_only_nic || !alias.empty())) {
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

bool AcceptSetup::is_named_by(const Nic& nic, std::string_view location) const {
  const std::string& host = host_of(nic);
  return location == nic.name || location == host || location == host + "/" + nic.device;
}

BitRate AcceptSetup::median_link_rate() const {
  std::vector<BitRate> rates;
  rates.reserve(nics.size());
  for (const Nic& nic : nics) {
    rates.push_back(nic.port.link_rate.value_or(kAssumedLinkRate));
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

AcceptSetup make_setup(AcceptOptions options, std::span<const analysis::NamedHostInfo> hosts) {
  AcceptSetup setup{std::move(options)};
  const bool rdma = setup.options.transport == TransportKind::rdma;
  const std::vector<Host>& listed = setup.options.host_list.hosts;
  std::string remedy = "list more hosts";
  for (const analysis::PreflightRow& row : analysis::ports_by_rail(hosts)) {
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
    const auto host = std::ranges::find(listed, row.host->name, &Host::name) - listed.begin();
    setup.nics.push_back(
        {row.name, static_cast<std::uint32_t>(host), row.port->name, row.rail, *port});
  }
  if (setup.nics.size() < 2) {
    fail("an acceptance test needs two NICs with {}\n  {}{}", rdma ? "RDMA" : "TCP", remedy,
         rdma ? "\n  To test over TCP, give --transport tcp" : "");
  }
  if (setup.options.profile.engine == TransportKind::dpdk && setup.rails().size() > 1) {
    fail(
        "the DPDK engine cannot be used with several rails, because the rail of each DPDK port is "
        "unknown; set engine = \"kernel\" in the profile");
  }
  std::ranges::stable_sort(setup.nics, {}, &Nic::rail);
  choose_roce_dscp(setup);
  choose_tcp_dscp(setup);
  find_switch_ports(setup);
  return setup;
}

void assign_planes(const Plan& inspected, AcceptSetup& setup) {
  std::map<std::pair<std::string, std::string>, std::uint32_t> planes;
  for (const Leaf& leaf : inspected.topology.leaves) {
    for (const auto& [host, cable] : leaf.nics) {
      planes[{inspected.hosts[host].name, cable}] = leaf.plane;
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
  std::map<std::uint32_t, std::size_t> next_rail;
  for (const Rank& rank : setup.options.host_list.ranks) {
    setup.nics.push_back({"", rank.host, rank.nic, next_rail[rank.host]++});
  }
  return setup;
}

}  // namespace crosstalk::accept
