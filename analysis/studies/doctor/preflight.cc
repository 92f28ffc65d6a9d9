#include "analysis/studies/doctor/preflight.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/findings/blame.h"
#include "analysis/findings/detectors.h"
#include "analysis/findings/finding_text.h"
#include "analysis/format/table.h"
#include "analysis/format/text_format.h"
#include "analysis/studies/doctor/port_addresses.h"
#include "analysis/studies/doctor/preflight_columns.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// The default ring has two channels. Each registers 4 MiB to send, 4 MiB to receive, and its
// credits.
constexpr Bytes kMinMemlock = 17 * kMiB;

bool is_usable(const PortInfo& port) { return port.rdma || port.tcp; }

// Groups identical problems, so that each is reported once with all the ports that have it.
class PortProblems {
 public:
  void add(const std::string& location, std::string evidence, std::string advice) {
    locations_[{std::move(evidence), std::move(advice)}].push_back(location);
  }
  void add_error(const std::string& location, const Problem& error) {
    add(location, error.cause,
        error.remedy.empty() ? "fix this on the host, and run the command again" : error.remedy);
  }
  void report(FindingCode code, Diagnosis& diagnosis) const {
    for (const auto& [text, locations] : locations_) {
      diagnosis.add({code, locations, text.first, text.second});
    }
  }

 private:
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> locations_;
};

void inspect_port(const PreflightRow& row, const Port& port, Dscp roce_dscp,
                  PortProblems& problems) {
  if (port.pcie_lanes > 0 && port.pcie_lanes < port.pcie_max_lanes &&
      port.pcie_rate < port.link_rate) {
    problems.add(row.name,
                 fmt::format("the card has {} of its {} PCIe lanes, too few for its link",
                             port.pcie_lanes, port.pcie_max_lanes),
                 "reseat the card, or move it to a wider slot");
  }
  if (const auto& limit = row.host->host_info.memlock; limit && *limit < kMinMemlock) {
    problems.add(row.name, fmt::format("the agent may lock only {} of memory", format_size(*limit)),
                 row.host->host_info.in_pod
                     ? "add IPC_LOCK to the container's securityContext.capabilities, and run it "
                       "as root, since other users do not get it"
                     : "run `ulimit -l unlimited` before starting it, or give its service "
                       "LimitMEMLOCK=infinity");
  }
  // With PFC off altogether, the fabric is meant to be lossy.
  const Qos qos = port.qos.value_or(Qos{});
  if (const auto priority = qos.priority_of(roce_dscp);
      qos.lossless != 0 && priority && !qos.is_lossless(*priority)) {
    problems.add(
        row.name,
        fmt::format("{} has priority {}, for which PFC is off", format_dscp(roce_dscp), *priority),
        "map this DSCP to a priority with PFC, or give RoCE's DSCP with --roce-dscp");
  }
  if (qos.lossless != 0 && port.link_pause == true) {
    problems.add(row.name, "link pause is on beside PFC, so a pause stops every priority",
                 "run `ethtool -A IFACE rx off tx off`");
  }
}

void inspect_hosts(std::span<const PreflightRow> rows, PortProblems& problems) {
  std::map<const NamedHostInfo*, std::size_t> port_counts;
  for (const PreflightRow& row : rows) {
    ++port_counts[row.host];
  }
  std::size_t maximum = 0;
  for (const auto& [host, count] : port_counts) {
    maximum = std::max(maximum, count);
  }
  for (const auto& [host, count] : port_counts) {
    for (const Problem& dpdk_problem : host->host_info.dpdk_problems) {
      problems.add_error(host->name, dpdk_problem);
    }
    // The agent needs a core, and so do a shuffle and a ring on each port.
    if (const auto limit = host->host_info.cpu_limit; limit && *limit < real(2 * count + 1)) {
      problems.add(
          host->name,
          fmt::format("a CPU limit of {:g} cores would throttle the agent's polling threads",
                      *limit),
          fmt::format("remove the container's CPU limit, or raise it to {} or more",
                      2 * count + 1));
    }
    if (count < maximum) {
      problems.add(host->name,
                   fmt::format("this host has {}, but other hosts have {}", count_of(count, "port"),
                               maximum),
                   "check that `lspci`, `ibv_devinfo` and the agent's --nic flags list every NIC");
    }
  }
}

// A fabric without PFC may rely on link pause, so this is no fault.
void warn_of_link_pause(std::span<const PreflightRow> rows, std::vector<std::string>& warnings) {
  std::vector<std::string> names;
  for (const PreflightRow& row : rows) {
    const Port port = row.preferred_port();
    if (port.link_pause == true && port.qos.value_or(Qos{}).lossless == 0) {
      names.push_back(row.name);
    }
  }
  if (!names.empty()) {
    warnings.push_back(
        fmt::format("link pause is on at {}. If the switch sends it, congestion in any class stops "
                    "RoCE too; `ethtool -A IFACE rx off tx off` turns it off",
                    list_briefly(names)));
  }
}

void warn_of_virtual_functions(std::span<const PreflightRow> rows,
                               std::vector<std::string>& warnings) {
  std::vector<std::string> names;
  for (const PreflightRow& row : rows) {
    if (row.port->is_virtual_function) {
      names.push_back(row.name);
    }
  }
  if (!names.empty()) {
    warnings.push_back(fmt::format(
        "{}: a virtual function hides its physical port's pause, discard and CRC counters, so runs "
        "will report them as unknown; add a [[switch]] to read them at the other end",
        list_briefly(names)));
  }
}

// Maps the ranks of each workload to the names of their rows.
class RowNames {
 public:
  RowNames(const Plan& plan, std::span<const PreflightRow> rows) : plan_(plan) {
    for (const PreflightRow& row : rows) {
      names_[{row.host->name, row.rail}] = row.name;
    }
  }

  std::array<std::string, 2> ends_of(const PathResult& path) const {
    return {name_of(path.workload, path.from), name_of(path.workload, path.to)};
  }

 private:
  std::string name_of(std::uint32_t workload, std::uint32_t index) const {
    const Rank& rank = plan_.workloads.at(workload).ranks.at(index);
    const auto found = names_.find({plan_.hosts.at(rank.host).name, rank.rail});
    return found != names_.end() ? found->second : "";
  }

  const Plan& plan_;
  std::map<std::pair<std::string, std::size_t>, std::string> names_;
};

// Returns the ports with a fault that also explains their other differences and their failed paths.
std::set<std::string> find_unready_hosts(const PreflightData& preflight,
                                         std::span<const PreflightRow> rows,
                                         const RowNames& row_names, Diagnosis& diagnosis) {
  std::set<std::size_t> rails_with_rdma;
  std::set<std::size_t> rails_with_tcp;
  for (const PreflightRow& row : rows) {
    if (row.port->rdma) {
      rails_with_rdma.insert(row.rail);
    }
    if (row.port->tcp) {
      rails_with_tcp.insert(row.rail);
    }
  }
  std::set<std::string> with_failed_paths;
  for (const PathResult& path : preflight.paths) {
    if (!path.reached) {
      std::ranges::copy(row_names.ends_of(path),
                        std::inserter(with_failed_paths, with_failed_paths.end()));
    }
  }
  PortProblems problems;
  std::set<std::string> explained;
  for (const auto& [row, problem] : find_address_problems(
           rows, [&](const PreflightRow& each) { return with_failed_paths.contains(each.name); })) {
    problems.add_error(row->name, problem);
    explained.insert(row->name);
  }
  for (const PreflightRow& row : rows) {
    if (explained.contains(row.name)) {
      continue;
    }
    if (const std::optional<Port>& port = row.port->rdma) {
      inspect_port(row, *port, preflight.roce_dscp, problems);
    } else if (rails_with_rdma.contains(row.rail)) {
      problems.add_error(row.name, row.port->why_no_rdma);
      explained.insert(row.name);
      continue;
    }
    if (!row.port->tcp && (rails_with_tcp.contains(row.rail) || !row.port->rdma)) {
      problems.add_error(row.name, row.port->why_no_tcp);
      explained.insert(row.name);
    }
  }
  inspect_hosts(rows, problems);
  problems.report(FindingCode::host_not_ready, diagnosis);
  return explained;
}

PathTotals count_paths(const PreflightData& preflight, std::uint32_t index) {
  const WorkloadPlan& workload = preflight.plan.workloads[index];
  PathTotals totals{workload.name, workload.dscp};
  for (const PathResult& path : preflight.paths) {
    if (path.workload == index) {
      ++totals.tried;
      totals.reached += path.reached ? 1 : 0;
      totals.full_size += path.full_size == true ? 1 : 0;
      totals.dscp_observed += path.dscp ? 1 : 0;
      totals.dscp_as_expected += path.dscp == workload.expect_dscp.value_or(workload.dscp) ? 1 : 0;
    }
  }
  return totals;
}

void find_unreachable_ports(const AnalysisContext& context, std::uint32_t index,
                            Diagnosis& diagnosis) {
  const WorkloadPlan& workload = context.plan.workloads[index];
  std::vector<PathTrial> trials;
  for (const PathResult& path : context.observed.paths) {
    if (path.workload == index) {
      trials.push_back({context.cabling.cable_of(index, path.from).name,
                        context.cabling.cable_of(index, path.to).name, !path.reached});
    }
  }
  if (auto where = blame(trials); !where.empty()) {
    diagnosis.add({FindingCode::unreachable, std::move(where),
                   fmt::format("{}: nothing arrived from {}", workload.name, list_failures(trials)),
                   "check that port's cable, address, VLAN and routes, and any firewall or ACL for "
                   "UDP port 4791 and TCP ports 20000 to 20999"});
  }
}

std::string ports_text(const PreflightReport& report) {
  Table table(report.columns.size() + 1);
  std::vector<std::string> titles{"port"};
  titles.insert(titles.end(), report.columns.begin(), report.columns.end());
  table.add_row(titles);
  bool any_odd = false;
  for (const auto& [name, cells] : report.rows) {
    std::vector<std::string> row{printable(name)};
    for (const PreflightCell& cell : cells) {
      row.push_back(cell.text.empty() ? "-" : printable(cell.text) + (cell.odd ? " *" : ""));
      any_odd |= cell.odd;
    }
    table.add_row(row);
  }
  return table.text() +
         paragraph(fmt::format(
             "MTU shows the interface's and then RoCE's. A dash means that the port does not "
             "report it.{}",
             any_odd ? " A star marks a value that differs from the other ports on the same rail."
                     : ""));
}

std::string paths_text(const PreflightReport& report) {
  Table table(2);
  table.add_row({"", "sent with", "paths", "reachable", "at full MTU", "DSCP as expected"});
  for (const PathTotals& totals : report.paths) {
    table.add_row({totals.name, format_dscp(totals.dscp), std::to_string(totals.tried),
                   std::to_string(totals.reached), std::to_string(totals.full_size),
                   totals.dscp_observed > 0 ? std::to_string(totals.dscp_as_expected) : "-"});
  }
  return report.paths.empty()
             ? "\nNo path was checked, because no two hosts have a working port on the same rail.\n"
             : "\nPaths between all pairs of ports, in both directions\n" + table.text();
}

std::string leaves_note(const PreflightReport& report) {
  return report.leaves.size() < 2
             ? ""
             : paragraph(fmt::format("The ports are on {} leaves{}; `crosstalk paths` lists them.",
                                     report.leaves.size(),
                                     report.has_disconnected_leaves
                                         ? ", some of which have no path between them"
                                         : ""));
}

std::string conclusion_text(const PreflightReport& report) {
  if (report.findings.empty()) {
    return "No problem was found.\n";
  }
  std::vector<std::string> titles;
  std::ranges::transform(report.findings, std::back_inserter(titles), title_in_words);
  return paragraph(
      fmt::format(
          "{} found: {}. Follow the advice under Findings, and then run `crosstalk doctor` again.",
          count_of(titles.size(), "problem"), list_briefly(titles)),
      0);
}

}  // namespace

std::vector<PreflightRow> ports_by_rail(std::span<const NamedHostInfo> hosts) {
  std::set<std::ptrdiff_t> usable_counts;
  std::set<std::size_t> usable_positions;
  for (const NamedHostInfo& host : hosts) {
    const std::vector<PortInfo>& ports = host.host_info.ports;
    usable_counts.insert(std::ranges::count_if(ports, is_usable));
    for (std::size_t position = 0; position < ports.size(); ++position) {
      if (is_usable(ports[position])) {
        usable_positions.insert(position);
      }
    }
  }
  // If all hosts have the same number of working ports, those form the rails, and spare ports are
  // ignored. Otherwise ports are matched by position, so that a dead port is reported.
  const bool same_count = usable_counts.size() == 1 && !usable_counts.contains(0);
  std::vector<PreflightRow> rows;
  for (const NamedHostInfo& host : hosts) {
    const std::size_t first = rows.size();
    for (std::size_t position = 0; const PortInfo& port : host.host_info.ports) {
      if (same_count ? is_usable(port)
                     : usable_positions.empty() || usable_positions.contains(position)) {
        rows.push_back({&host, &port, host.name + "/" + port.name, rows.size() - first});
      }
      ++position;
    }
    if (rows.size() == first + 1) {
      rows.back().name = host.name;
    }
  }
  return rows;
}

PreflightReport assess_preflight(const PreflightData& preflight) {
  PreflightReport report{.emulated = is_emulated(preflight.plan), .warnings = preflight.warnings};
  report.leaves = nics_by_leaf(preflight.plan);
  report.has_disconnected_leaves = preflight.plan.topology.has_multiple_planes();
  Diagnosis diagnosis;
  PortProblems lost;
  for (const auto& [host, error] : preflight.lost_agents) {
    lost.add_error(host, error);
  }
  lost.report(FindingCode::unreachable, diagnosis);

  const std::vector<PreflightRow> rows = ports_by_rail(preflight.hosts);
  const RowNames row_names(preflight.plan, rows);
  const std::set<std::string> explained = find_unready_hosts(preflight, rows, row_names, diagnosis);
  compare_ports(rows, explained, report, diagnosis);
  warn_of_link_pause(rows, report.warnings);
  warn_of_virtual_functions(rows, report.warnings);
  if (preflight.dscp_priorities) {
    report.dscp_priorities =
        compare_priorities(*preflight.dscp_priorities, diagnosis, report.warnings);
  }

  Observations observations(preflight.plan);
  std::ranges::copy_if(
      preflight.paths, std::back_inserter(observations.paths), [&](const PathResult& path) {
        const auto [from, to] = row_names.ends_of(path);
        return path.reached || (!explained.contains(from) && !explained.contains(to));
      });
  observations.phase_groups.push_back({"without load", all_workloads(preflight.plan)});
  observations.phase_groups.back().counter_totals.add(preflight.traces, 0ns, preflight.sampled_for);
  const AnalysisContext context(preflight.plan, observations);
  for (const auto find :
       {find_wrong_rails, find_slow_links, find_pauses, find_faulty_paths, find_loss}) {
    find(context, diagnosis);
  }
  for (const std::uint32_t workload : all_workloads(preflight.plan)) {
    report.paths.push_back(count_paths(preflight, workload));
    find_unreachable_ports(context, workload, diagnosis);
  }
  report.findings = diagnosis.ranked();
  return report;
}

std::string preflight_to_text(const PreflightReport& report) {
  return fmt::format(
      "{}{}{}{}{}\n{}",
      report.emulated ? "These ports are emulated: Soft-RoCE or virtual, not hardware.\n\n" : "",
      ports_text(report),
      paths_text(report) + leaves_note(report) + priorities_text(report.dscp_priorities),
      list_text("Warnings", report.warnings), findings_text(report.findings),
      conclusion_text(report));
}

}  // namespace crosstalk::analysis
