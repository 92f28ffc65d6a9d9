#include "gen/commands/accept/faults.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/findings/blame.h"
#include "core/util/text.h"

namespace crosstalk::accept {
namespace {

using namespace analysis;
using Results = std::vector<const Result*>;

std::string advice_for(FindingCode code) {
  static const std::map<FindingCode, std::string_view> by_code{
      {FindingCode::slow_link,
       "compare its speed, lanes and PCIe link with the others'; then reseat or replace the cable "
       "and its optics"},
      {FindingCode::loss,
       "clean or replace the cable and its optics, and check that RoCE's priority is lossless all "
       "the way"},
      {FindingCode::wrong_sum,
       "data is damaged where no checksum sees it; take these hosts out, and test their memory and "
       "NICs"},
      {FindingCode::slow_receiver,
       "the host pauses its switch; check its PCIe link, NUMA placement and firmware"},
      {FindingCode::high_latency,
       "look for a longer route, a standing queue, or power saving on the host"},
      {FindingCode::slow_across_rails,
       "these NICs are on different rails, so look at the links between their leaves and the "
       "spines"},
      {FindingCode::low_bisection,
       "look for a missing uplink, ECMP collisions, or NICs that share a PCIe switch; if the "
       "fabric is oversubscribed, lower `bisection` in the profile"},
      {FindingCode::slow_incast,
       "check PFC's headroom and the ECN thresholds on the receiver's switch port"},
      {FindingCode::slow_ring,
       "look for ECMP collisions between the ring's switches; that run's report.html shows each "
       "host's messages"},
      {FindingCode::shared_queue,
       "map the two DSCPs to different priorities on the switches and NICs, and give RoCE's half "
       "of the link or more"},
      {FindingCode::slow_beside_tcp,
       "a little TCP in RoCE's class costs it too much; check that class's ECN and PFC "
       "thresholds"}};
  return std::string(by_code.at(code));
}

std::string told(const Result& result) {
  const TestResult& outcome = result.outcome;
  return fmt::format("{}: {}{}; the run is {}", list_briefly(outcome.nics), outcome.text(),
                     outcome.note.empty() ? "" : "; " + outcome.note, outcome.run);
}

// `failed` are of one test, and not empty.
Finding finding_about(const Results& failed, std::size_t tried, std::vector<std::string> where) {
  const Result& worst = **std::ranges::min_element(failed, {}, [](const Result* each) {
    const TestResult& outcome = each->outcome;
    return std::tuple{each->cause != FindingCode::wrong_sum, each->cause != FindingCode::loss,
                      outcome.value.value_or(0) * (outcome.test == TestKind::latency ? -1 : 1)};
  });
  return {worst.cause, std::move(where),
          fmt::format("{} failed in {} of {}{}. The worst was {}", worst.outcome.title(),
                      failed.size(), count_of(tried, "test"),
                      worst.outcome.retested ? ", and did not pass a retest on the same path" : "",
                      told(worst)),
          advice_for(worst.cause)};
}

Results failures_in(const Results& results) {
  Results failed;
  std::ranges::copy_if(results, std::back_inserter(failed),
                       [](const Result* each) { return each->outcome.verdict == Verdict::fail; });
  return failed;
}

// A NIC that failed with all its partners is at fault. Of other failures, the path is.
void blame_pairs(const Results& results, AcceptSetup& setup, std::vector<Finding>& findings) {
  std::vector<Trial> trials;
  std::map<std::string, Results> by_nic;
  for (const Result* result : results) {
    const std::vector<std::string>& pair = result->outcome.nics;
    if (result->outcome.verdict != Verdict::inconclusive) {
      for (const auto& [from, to] : {std::pair{pair[0], pair[1]}, {pair[1], pair[0]}}) {
        trials.push_back({from, to, result->outcome.verdict == Verdict::fail});
        by_nic[from].push_back(result);
      }
    }
  }
  Results unexplained = failures_in(results);
  if (by_nic.size() > 2 && 2 * unexplained.size() == trials.size()) {
    findings.push_back(finding_about(unexplained, results.size(), {}));
    findings.back().advice =
        "no pair passed, so look at what all share: the switches' settings, PCIe, the MTU, or the "
        "profile's limit";
    return;
  }
  for (const std::string& name : blame(trials)) {
    const Results& own = by_nic[name];
    if (const Results failed = failures_in(own); failed.size() == own.size()) {
      findings.push_back(finding_about(failed, own.size(), {name}));
      std::erase_if(unexplained,
                    [&](const Result* each) { return std::ranges::count(own, each) > 0; });
      std::ranges::find(setup.nics, name, &Nic::name)->excluded |=
          own.front()->outcome.test == TestKind::bandwidth;
    }
  }
  if (!unexplained.empty()) {
    std::set<std::string> ends;
    for (const Result* result : unexplained) {
      ends.insert(result->outcome.nics.begin(), result->outcome.nics.end());
    }
    findings.push_back(finding_about(unexplained, results.size(), {ends.begin(), ends.end()}));
    findings.back().advice =
        "each of these passes with other partners, so look at the links between their switches";
  }
}

// Where many fail at once, no one NIC is at fault.
std::vector<std::string> suspects_of(const Results& failed, std::size_t tried,
                                     const AcceptSetup& setup) {
  std::set<std::string> names;
  for (const Result* result : failed) {
    Group group = result->suspects;
    if (group.empty() && result->outcome.test == TestKind::incast) {
      group = {result->group.front()};
    } else if (group.empty() && result->outcome.test == TestKind::bisection &&
               2 * failed.size() < tried) {
      group = result->group;
    }
    for (const std::size_t nic : group) {
      names.insert(setup.nics[nic].name);
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace

void LinkErrors::add(const Summary& summary, AcceptSetup& setup) {
  std::map<PortId, std::string> peers;
  for (const PortRow& row : summary.ports) {
    peers[row.port] = row.peer;
  }
  const Cabling cabling(summary.run.plan, peers);
  std::map<PortId, std::string> links;
  for (const PortId& uplink : cabling.uplinks()) {
    links[uplink] = uplink.text();
  }
  for (Nic& nic : setup.nics) {
    if (const Cable* cable = cabling.cable_at({false, setup.host_of(nic), nic.port.cable})) {
      links[cable->nic] = nic.name;
      if (const auto& port = cable->switch_port) {
        links[*port] = nic.name;
        nic.switch_port =
            nic.switch_port.empty() ? port->device + " port " + port->name : nic.switch_port;
      }
    }
  }
  for (const PortRow& row : summary.ports) {
    for (const auto& [counter_kind, delta] : row.counters) {
      const bool is_error = counter_kind == CounterKind::crc_errors ||
                            counter_kind == CounterKind::fec_uncorrectable ||
                            counter_kind == CounterKind::link_flaps;
      if (is_error && delta.total > 0 && links.contains(row.port)) {
        counts_[links[row.port]][counter_kind] += delta.total;
      }
    }
  }
}

std::vector<Finding> LinkErrors::take_findings(AcceptSetup& setup) {
  std::vector<Finding> findings;
  std::erase_if(counts_, [&](const auto& entry) {
    const auto& [link, counts] = entry;
    std::vector<std::string> signs;
    for (const auto& [counter_kind, count] : counts) {
      if (counter_kind != CounterKind::crc_errors || count > setup.options.profile.crc_errors) {
        signs.push_back(fmt::format("{:.0f} {}", count, name_of(counter_kind)));
      }
    }
    if (!signs.empty()) {
      findings.push_back(
          {FindingCode::loss,
           {link},
           "its link counted " + join(signs, " and "),
           "clean or replace the cable and its optics, and check that both ends use the same FEC"});
    }
    return !signs.empty();
  });
  for (Nic& nic : setup.nics) {
    nic.excluded |= std::ranges::count(findings, std::vector{nic.name}, &Finding::where) > 0;
  }
  return findings;
}

std::vector<Finding> findings_from(std::span<const Result> results, AcceptSetup& setup) {
  std::map<TestKind, Results> by_test;
  for (const Result& result : results) {
    if (result.outcome.verdict != Verdict::none) {
      by_test[result.outcome.test].push_back(&result);
    }
  }
  std::vector<Finding> findings;
  for (auto& [test, all] : by_test) {
    // A bad link's slow round trips say nothing new.
    std::erase_if(all, [&, is_time = test == TestKind::latency](const Result* each) {
      return is_time && std::ranges::any_of(
                            each->group, [&](std::size_t nic) { return setup.nics[nic].excluded; });
    });
    if (test <= TestKind::latency) {
      blame_pairs(all, setup, findings);
    } else if (const Results failed = failures_in(all); !failed.empty()) {
      findings.push_back(finding_about(failed, all.size(), suspects_of(failed, all.size(), setup)));
    }
  }
  return findings;
}

void exclude_unfit(std::span<const Finding> findings, AcceptSetup& setup) {
  for (const Finding& finding : findings) {
    const bool unfit =
        finding.code == FindingCode::unreachable || finding.code == FindingCode::mtu_mismatch ||
        finding.code == FindingCode::wrong_rail || finding.code == FindingCode::slow_receiver;
    for (const std::string& place : finding.where) {
      for (Nic& nic : setup.nics) {
        nic.excluded |= unfit && setup.is_called(nic, place);
      }
    }
  }
}

void add_switch_ports(const AcceptSetup& setup, Finding& finding) {
  std::vector<std::string> cables;
  for (const Nic& nic : setup.nics) {
    if (!nic.switch_port.empty() && std::ranges::count(finding.where, nic.name) > 0) {
      cables.push_back(fmt::format("{} is on {}", nic.name, nic.switch_port));
    }
  }
  if (!cables.empty()) {
    finding.advice += ". " + list_briefly(cables);
  }
}

}  // namespace crosstalk::accept
