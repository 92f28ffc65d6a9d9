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
  Finding finding{
      worst.cause, std::move(where),
      fmt::format("{} failed in {} of {}{}. The worst was {}", worst.outcome.title(), failed.size(),
                  count_of(test_count, "test"),
                  worst.outcome.retested ? ", and did not pass a retest on the same path" : "",
                  result_in_words(worst)),
      std::string(info_of(worst.cause).advice)};
  finding.runs = {worst.outcome.run};
  if (!worst.outcome.tries.empty()) {
    finding.runs = {worst.outcome.tries.front().run, worst.outcome.tries.back().run};
  }
  return finding;
}

ResultRefs failures_in(const ResultRefs& results) {
  ResultRefs failed;
  std::ranges::copy_if(results, std::back_inserter(failed), [](const GroupResult* each) {
    return each->outcome.verdict == Verdict::fail;
  });
  return failed;
}

std::vector<std::string> all_nics_of(const ResultRefs& results) {
  std::set<std::string> names;
  for (const GroupResult* result : results) {
    names.insert(result->outcome.nics.begin(), result->outcome.nics.end());
  }
  return {names.begin(), names.end()};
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
    findings.push_back(finding_about(unexplained, results.size(), all_nics_of(unexplained)));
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
    findings.push_back(finding_about(unexplained, results.size(), all_nics_of(unexplained)));
    findings.back().advice =
        "each of these NICs passes with other partners, so look at the links between their "
        "switches";
  }
}

// Names the NICs that the runs' own findings blame. Failing that, it names the leaves of a
// bisection, the receiver where several NICs sent to one, or else all NICs of the group.
std::vector<std::string> suspects_of(const ResultRefs& failed, const AcceptSetup& setup) {
  std::set<std::string> names;
  for (const GroupResult* result : failed) {
    const TestResult& outcome = result->outcome;
    std::vector<std::string> own = outcome.nics;
    if (!result->suspects.empty()) {
      own = setup.names_of(result->suspects);
    } else if (outcome.test == TestKind::bisection) {
      own = outcome.via.size() > 1 ? outcome.via : own;
    } else if (info_of(outcome.test).traffic == TestTraffic::flows) {
      own.resize(1);
    }
    names.insert(own.begin(), own.end());
  }
  return {names.begin(), names.end()};
}

// The name that findings use for the link at each port. Ports of other links have none.
class LinkNames {
 public:
  explicit LinkNames(const AcceptSetup& setup) : switches_(setup.fabric.counted_switches) {
    for (const Nic& nic : setup.nics) {
      names_[{false, setup.host_of(nic), nic.port.cable}] = names_[nic.counted_port] = nic.name;
    }
    for (const ListedUplink& link : setup.fabric.listed) {
      const std::string& leaf = setup.fabric.leaves[link.leaf].name;
      names_[{true, leaf, link.port}] = by_far_end_[{device_key(link.spine), device_key(leaf)}] =
          leaf + "/" + link.spine;
    }
  }

  std::string at(const PortRecord& port) const {
    if (const auto found = names_.find(port.port); found != names_.end()) {
      return found->second;
    }
    const std::string peer = split_peer(port.peer).first;
    if (const auto found = by_far_end_.find({device_key(port.port.device), device_key(peer)});
        found != by_far_end_.end()) {
      return found->second;
    }
    // A link above the spines may carry the load too.
    return switches_.contains(device_key(peer)) ? port.port.device + "/" + peer : "";
  }

 private:
  const std::set<std::string>& switches_;
  std::map<PortId, std::string> names_;
  std::map<std::pair<std::string, std::string>, std::string> by_far_end_;
};

void exclude_link(const std::string& name, AcceptSetup& setup) {
  for (Nic& nic : setup.nics) {
    nic.excluded |= nic.name == name;
  }
  Fabric& fabric = setup.fabric;
  for (const ListedUplink& link : fabric.listed) {
    FabricLeaf& leaf = fabric.leaves[link.leaf];
    leaf.has_bad_uplink |= leaf.name + "/" + link.spine == name;
  }
  for (Uplink& uplink : fabric.uplinks) {
    uplink.state = fabric.name_of(uplink) == name ? Uplink::State::faulty : uplink.state;
  }
}

}  // namespace

void LinkErrors::add(std::span<const PortRow> ports, const std::string& run,
                     const AcceptSetup& setup) {
  std::vector<PortRecord> records;
  for (const PortRow& row : ports) {
    for (const auto& [kind, delta] : row.counters) {
      if (std::ranges::count(kLinkErrorKinds, kind) > 0 && delta.total > 0) {
        records.push_back({.port = row.port, .peer = row.peer, .errors = {{kind, delta.total}}});
      }
    }
  }
  add(records, run, setup);
}

void LinkErrors::add(std::span<const PortRecord> ports, const std::string& run,
                     const AcceptSetup& setup) {
  if (std::ranges::all_of(ports, [](const PortRecord& port) { return port.errors.empty(); })) {
    return;
  }
  const LinkNames names(setup);
  for (const PortRecord& port : ports) {
    const std::string name = port.errors.empty() ? "" : names.at(port);
    if (name.empty()) {
      continue;
    }
    Errors& errors = by_link_[name];
    for (const auto& [kind, count] : port.errors) {
      errors.counts[kind] += count;
    }
    if (errors.runs.empty()) {
      errors.runs.push_back(run);
    }
  }
}

std::vector<Finding> LinkErrors::take_findings(AcceptSetup& setup) {
  std::vector<Finding> findings;
  std::erase_if(by_link_, [&](const auto& entry) {
    const auto& [link, errors] = entry;
    std::vector<std::string> counts;
    for (const auto& [kind, count] : errors.counts) {
      if (kind != CounterKind::crc_errors || count > setup.options.profile.crc_errors) {
        counts.push_back(fmt::format("{:.0f} {}", count, name_of(kind)));
      }
    }
    if (!counts.empty()) {
      findings.push_back({.code = FindingCode::loss,
                          .where = {link},
                          .evidence = "its link counted " + join(counts, " and "),
                          .advice = std::string(kReplaceCable),
                          .runs = errors.runs});
      run_by_failed_link_.try_emplace(link, errors.runs.front());
      exclude_link(link, setup);
    }
    return !counts.empty();
  });
  return findings;
}

void LinkErrors::mark_failed(std::span<LinkResult> links) const {
  for (LinkResult& link : links) {
    if (const auto run = run_by_failed_link_.find(link.name());
        run != run_by_failed_link_.end() && link.verdict() != Verdict::fail) {
      link.up = {Verdict::fail, link.up.value, run->second};
      link.down = {Verdict::fail, link.down.value, run->second};
    }
  }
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
      findings.push_back(finding_about(failed, all.size(), suspects_of(failed, setup)));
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

void append_switch_ports(const AcceptSetup& setup, std::span<Finding> findings) {
  std::map<std::string, const Nic*> by_name;
  for (const Nic& nic : setup.nics) {
    by_name[nic.name] = &nic;
  }
  for (Finding& finding : findings) {
    std::vector<std::string> cables;
    for (const std::string& name : finding.where) {
      if (const auto nic = by_name.find(name);
          nic != by_name.end() && !nic->second->switch_port.empty()) {
        cables.push_back(fmt::format("{} is on {}", name, nic->second->switch_port));
      }
    }
    if (!cables.empty()) {
      finding.advice += ". " + list_briefly(cables);
    }
  }
}

}  // namespace crosstalk::accept
