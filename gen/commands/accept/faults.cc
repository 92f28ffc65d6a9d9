#include "gen/commands/accept/faults.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "analysis/fabric/cabling.h"
#include "analysis/findings/blame.h"
#include "core/util/text.h"

namespace crosstalk::accept {
namespace {

using namespace analysis;
using ResultRefs = std::vector<const GroupResult*>;

std::string result_in_words(const GroupResult& result) {
  const TestResult& outcome = result.outcome;
  return fmt::format("{}: {}{}; its run is in the folder {}", list_briefly(outcome.nics),
                     outcome.text(), outcome.note.empty() ? "" : "; " + outcome.note, outcome.run);
}

// Describes the worst of `failed`, which must not be empty and must all be of one kind of test.
// Corrupted data ranks worst, then loss, and then the lowest rate or the longest time.
Finding finding_about(const ResultRefs& failed, std::size_t test_count,
                      std::vector<std::string> where) {
  const GroupResult& worst = **std::ranges::min_element(failed, {}, [](const GroupResult* each) {
    const TestResult& outcome = each->outcome;
    return std::tuple{each->cause != FindingCode::wrong_sum, each->cause != FindingCode::loss,
                      outcome.value.value_or(0) * (outcome.test == TestKind::latency ? -1 : 1)};
  });
  return {worst.cause, std::move(where),
          fmt::format("{} failed in {} of {}{}. The worst was {}", worst.outcome.title(),
                      failed.size(), count_of(test_count, "test"),
                      worst.outcome.retested ? ", and did not pass a retest on the same path" : "",
                      result_in_words(worst)),
          std::string(info_of(worst.cause).advice)};
}

ResultRefs failures_in(const ResultRefs& results) {
  ResultRefs failed;
  std::ranges::copy_if(results, std::back_inserter(failed), [](const GroupResult* each) {
    return each->outcome.verdict == Verdict::fail;
  });
  return failed;
}

// Blames a NIC that failed with every one of its partners. Any other failure is blamed on the path
// between the two NICs.
void blame_pairs(const ResultRefs& results, AcceptSetup& setup, std::vector<Finding>& findings) {
  std::vector<PathTrial> trials;
  std::map<std::string, ResultRefs> results_by_nic;
  for (const GroupResult* result : results) {
    const std::vector<std::string>& pair = result->outcome.nics;
    if (result->outcome.verdict != Verdict::inconclusive) {
      for (const auto& [from, to] : {std::pair{pair[0], pair[1]}, {pair[1], pair[0]}}) {
        trials.push_back({from, to, result->outcome.verdict == Verdict::fail});
        results_by_nic[from].push_back(result);
      }
    }
  }
  ResultRefs unexplained = failures_in(results);
  // Each pair gave two trials, so this means that every pair failed.
  if (results_by_nic.size() > 2 && 2 * unexplained.size() == trials.size()) {
    findings.push_back(finding_about(unexplained, results.size(), {}));
    findings.back().advice =
        "no pair passed, so check what they all share: the switches' settings, PCIe, the MTU, or "
        "the profile's limit";
    return;
  }
  for (const std::string& name : blame(trials)) {
    const ResultRefs& nic_results = results_by_nic[name];
    if (const ResultRefs failed = failures_in(nic_results); failed.size() == nic_results.size()) {
      findings.push_back(finding_about(failed, nic_results.size(), {name}));
      std::erase_if(unexplained, [&](const GroupResult* each) {
        return std::ranges::count(nic_results, each) > 0;
      });
      std::ranges::find(setup.nics, name, &Nic::name)->excluded |=
          nic_results.front()->outcome.test == TestKind::bandwidth;
    }
  }
  if (!unexplained.empty()) {
    std::set<std::string> ends;
    for (const GroupResult* result : unexplained) {
      ends.insert(result->outcome.nics.begin(), result->outcome.nics.end());
    }
    findings.push_back(finding_about(unexplained, results.size(), {ends.begin(), ends.end()}));
    findings.back().advice =
        "each of these NICs passes with other partners, so look at the links between their "
        "switches";
  }
}

// Names the NICs that the runs' own findings blame. Failing that, it names an incast's receiver, or
// a bisection pair. If half of the bisection pairs or more failed, no single NIC is at fault.
std::vector<std::string> suspects_of(const ResultRefs& failed, std::size_t test_count,
                                     const AcceptSetup& setup) {
  std::set<std::string> names;
  for (const GroupResult* result : failed) {
    NicGroup group = result->suspects;
    if (group.empty() && result->outcome.test == TestKind::incast) {
      group = {result->group.front()};
    } else if (group.empty() && result->outcome.test == TestKind::bisection &&
               2 * failed.size() < test_count) {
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
    for (const auto& [kind, delta] : row.counters) {
      const bool is_error = kind == CounterKind::crc_errors ||
                            kind == CounterKind::fec_uncorrectable ||
                            kind == CounterKind::link_flaps;
      if (is_error && delta.total > 0 && links.contains(row.port)) {
        counts_[links[row.port]][kind] += delta.total;
      }
    }
  }
}

std::vector<Finding> LinkErrors::take_findings(AcceptSetup& setup) {
  std::vector<Finding> findings;
  std::erase_if(counts_, [&](const auto& entry) {
    const auto& [link, counts] = entry;
    std::vector<std::string> errors;
    for (const auto& [kind, count] : counts) {
      if (kind != CounterKind::crc_errors || count > setup.options.profile.crc_errors) {
        errors.push_back(fmt::format("{:.0f} {}", count, name_of(kind)));
      }
    }
    if (!errors.empty()) {
      findings.push_back(
          {FindingCode::loss,
           {link},
           "its link counted " + join(errors, " and "),
           "clean or replace the cable and its optics, and check that both ends use the same FEC"});
    }
    return !errors.empty();
  });
  for (Nic& nic : setup.nics) {
    nic.excluded |= std::ranges::count(findings, std::vector{nic.name}, &Finding::where) > 0;
  }
  return findings;
}

std::vector<Finding> findings_from(std::span<const GroupResult> results, AcceptSetup& setup) {
  std::map<TestKind, ResultRefs> by_test;
  for (const GroupResult& result : results) {
    if (result.outcome.verdict != Verdict::none) {
      by_test[result.outcome.test].push_back(&result);
    }
  }
  std::vector<Finding> findings;
  for (auto& [test, all] : by_test) {
    // Slow round trips over a link that is already known to be bad need no second finding.
    std::erase_if(all, [&, is_time = test == TestKind::latency](const GroupResult* each) {
      return is_time && std::ranges::any_of(
                            each->group, [&](std::size_t nic) { return setup.nics[nic].excluded; });
    });
    if (info_of(test).rotates_partners) {
      blame_pairs(all, setup, findings);
    } else if (const ResultRefs failed = failures_in(all); !failed.empty()) {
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
    for (const std::string& location : finding.where) {
      for (Nic& nic : setup.nics) {
        nic.excluded |= unfit && setup.is_named_by(nic, location);
      }
    }
  }
}

void append_switch_ports(const AcceptSetup& setup, Finding& finding) {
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
