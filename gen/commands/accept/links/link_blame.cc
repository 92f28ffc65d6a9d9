#include "gen/commands/accept/links/link_blame.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <set>

#include "analysis/findings/findings.h"
#include "core/util/text.h"

namespace crosstalk::accept {
namespace {

using analysis::Finding;
using analysis::FindingCode;
using analysis::TestTry;
using analysis::Verdict;

// Links that cannot be told apart, and the trials that they explain.
struct Culprit {
  std::vector<DirectedLink> links;
  std::vector<std::size_t> trials;
};

// The trials that each link could explain.
using Candidates = std::map<DirectedLink, std::vector<std::size_t>>;

// A greedy set cover. Among links that explain equally many trials, `rank` chooses the lowest.
std::vector<Culprit> fewest_links(Candidates candidates,
                                  const std::function<double(DirectedLink)>& rank) {
  std::vector<Culprit> culprits;
  std::set<std::pair<std::pair<std::ptrdiff_t, double>, DirectedLink>> queue;
  std::map<std::size_t, std::vector<DirectedLink>> links_by_trial;
  const auto entry_of = [&](DirectedLink link) {
    return std::pair{std::pair{-std::ssize(candidates[link]), rank(link)}, link};
  };
  for (const auto& [link, trials] : candidates) {
    queue.insert(entry_of(link));
    for (const std::size_t trial : trials) {
      links_by_trial[trial].push_back(link);
    }
  }
  while (!queue.empty() && !candidates[queue.begin()->second].empty()) {
    const DirectedLink best = queue.begin()->second;
    Culprit& culprit = culprits.emplace_back(Culprit{.trials = candidates[best]});
    std::ranges::copy_if(links_by_trial[culprit.trials.front()], std::back_inserter(culprit.links),
                         [&](DirectedLink link) {
                           return candidates[link] == culprit.trials && rank(link) == rank(best);
                         });
    for (const std::size_t trial : culprit.trials) {
      for (const DirectedLink link : links_by_trial[trial]) {
        queue.erase(entry_of(link));
        std::erase(candidates[link], trial);
        queue.insert(entry_of(link));
      }
    }
  }
  return culprits;
}

std::string note_of(const TestTry& outcome) {
  return outcome.note.empty() ? "" : " (" + outcome.note + ")";
}

class LinkBlamer {
 public:
  LinkBlamer(const AcceptSetup& setup, const LinkSearch& search)
      : setup_(setup), search_(search), links_(search.links()), trials_(search.trials()) {
    std::ranges::transform(trials_, std::back_inserter(blame_.results),
                           [&](const TrialRecord& record) { return result_of(record); });
  }

  LinkBlame run() {
    blame_lasting_failures();
    blame_passing_misses();
    for (std::size_t trial = 0; trial < trials_.size(); ++trial) {
      const analysis::TestResult& result = blame_.results[trial];
      for (const DirectedLink link : result.verdict == Verdict::inconclusive
                                         ? search_.suspects_in(trials_[trial].loads)
                                         : std::vector<DirectedLink>{}) {
        blame_.directions.try_emplace(
            link, analysis::DirectionResult{result.verdict, result.value, result.run});
      }
    }
    return std::move(blame_);
  }

 private:
  bool is_in_doubt(const TrialRecord& record) const {
    return record.trial.tests_uplink && search_.assumed_speed_is_doubtful();
  }

  analysis::TestResult result_of(const TrialRecord& record) const {
    const std::vector<Flow>& flows = record.trial.flows;
    const TestTry& last = record.tries.back();
    analysis::TestResult result{
        .test =
            record.trial.tests_uplink ? analysis::TestKind::uplink : analysis::TestKind::host_link,
        .value = last.value,
        .limit = setup_.options.profile.min_rates.bandwidth,
        .gigabits = record.payload.per_second / 1e9,
        .rounds = {last.value.value_or(0)},
        .verdict = last.verdict,
        .retested = record.tries.size() > 1,
        .note = last.note,
        .run = last.run,
        .tries = record.tries.size() > 1 ? record.tries : std::vector<TestTry>{}};
    for (const std::size_t nic : nics_in(flows)) {
      result.nics.push_back(setup_.nics[nic].name);
    }
    if (std::ranges::all_of(flows,
                            [&](const Flow& flow) { return flow.spine == flows.front().spine; })) {
      result.via = switches_on(setup_, flows.front());
    }
    if (is_in_doubt(record)) {
      result.verdict = Verdict::inconclusive;
      result.note =
          "no uplink was as fast as a NIC, and nothing says how fast they should be; set `uplink` "
          "under [topology] in the --profile file";
    }
    return result;
  }

  void blame_lasting_failures() {
    std::map<std::size_t, std::vector<DirectedLink>> suspects_by_trial;
    Candidates certain;
    for (std::size_t trial = 0; trial < trials_.size(); ++trial) {
      if (blame_.results[trial].verdict == Verdict::fail) {
        const auto& suspects = suspects_by_trial[trial] = search_.suspects_in(trials_[trial].loads);
        if (suspects.size() == 1) {
          certain[suspects.front()].push_back(trial);
        }
      }
    }
    std::vector<Culprit> culprits;
    for (const auto& [link, trials] : certain) {
      culprits.push_back({{link}, trials});
    }
    Candidates candidates;
    for (const auto& [trial, suspects] : suspects_by_trial) {
      if (std::ranges::none_of(suspects,
                               [&](DirectedLink link) { return certain.contains(link); })) {
        for (const DirectedLink link : suspects) {
          candidates[link].push_back(trial);
        }
      }
    }
    // No trial has cleared the other suspects of these trials either, so they are named too.
    for (Culprit& culprit : fewest_links(std::move(candidates), [](DirectedLink) { return 0.0; })) {
      for (const std::size_t trial : culprit.trials) {
        std::ranges::copy_if(
            suspects_by_trial[trial], std::back_inserter(culprit.links),
            [&](DirectedLink link) { return std::ranges::count(culprit.links, link) == 0; });
      }
      culprits.push_back(std::move(culprit));
    }
    add_findings(culprits, false);
  }

  // A bad link on the trial's own path counts too, because a lossy link can pass one try by luck.
  std::optional<DirectedLink> bad_link_near(const TrialRecord& record) const {
    for (const auto& [link, rate] : record.loads) {
      const auto found = links_.is_uplink(link) ? bad_uplink_by_leaf_.find(links_.leaf_of(link))
                                                : bad_uplink_by_leaf_.end();
      if (found != bad_uplink_by_leaf_.end()) {
        return found->second;
      }
      for (const Direction direction : {Direction::up, Direction::down}) {
        if (const DirectedLink own = LinkMap::of_nic(LinkMap::nic_of(link), direction);
            blame_.directions.contains(own)) {
          return own;
        }
      }
    }
    return std::nullopt;
  }

  void blame_passing_misses() {
    Candidates candidates;
    for (std::size_t trial = 0; trial < trials_.size(); ++trial) {
      const TrialRecord& record = trials_[trial];
      analysis::TestResult& result = blame_.results[trial];
      const bool failed_once =
          record.first_verdict() == Verdict::fail || record.last_verdict() == Verdict::fail;
      if (!failed_once || result.verdict == Verdict::inconclusive ||
          !search_.suspects_in(record.loads).empty()) {
        continue;
      }
      if (const auto bad = bad_link_near(record)) {
        result.note = fmt::format(
            "the miss is put down to {}, which its packets or acknowledgements may have crossed",
            links_.name_of(*bad));
      } else if (!setup_.fabric.why_links_may_be_unknown.empty() && !record.trial.tests_uplink &&
                 setup_.fabric.leaves[links_.leaf_of(record.loads.front().link)].name.empty()) {
        result.verdict = Verdict::inconclusive;
        result.note =
            "the miss did not last, and flows may have collided on links that are not known";
      } else {
        result.verdict = Verdict::fail;
        result.note = "the miss did not last";
        for (const LinkLoad& load : record.loads) {
          candidates[load.link].push_back(trial);
        }
      }
    }
    // A link that has passed many other trials is less likely to be the cause.
    add_findings(fewest_links(std::move(candidates),
                              [&](DirectedLink link) {
                                return static_cast<double>(search_.evidence_on(link).trials);
                              }),
                 true);
  }

  const TestTry& worst_try(const Culprit& culprit) const {
    const TestTry* worst = nullptr;
    for (const std::size_t trial : culprit.trials) {
      for (const TestTry& each : trials_[trial].tries) {
        if (each.verdict == Verdict::fail && (worst == nullptr || each.value < worst->value)) {
          worst = &each;
        }
      }
    }
    return worst != nullptr ? *worst : trials_[culprit.trials.front()].tries.front();
  }

  std::string evidence_of(const Culprit& culprit) const {
    std::vector<std::string> directions;
    std::ranges::transform(culprit.links, std::back_inserter(directions),
                           [&](DirectedLink link) { return links_.direction_text(link); });
    const std::vector<TestTry>& tries = trials_[culprit.trials.front()].tries;
    return fmt::format(
        "flows {} delivered {} of the rate asked{}, and {} in a retest on the same path{}",
        directions.size() == 2 ? join(directions, " and ") : list_briefly(directions),
        format_share(tries.front().value.value_or(0)), note_of(tries.front()),
        format_share(tries.back().value.value_or(0)), note_of(tries.back()));
  }

  Finding finding_about(std::span<const Culprit* const> culprits, std::vector<std::string> names,
                        bool is_intermittent) const {
    Finding finding{
        .code = is_intermittent ? FindingCode::intermittent_link : FindingCode::slow_link,
        .where = std::move(names)};
    std::vector<std::string> parts;
    for (const Culprit* culprit : culprits) {
      parts.push_back(evidence_of(*culprit));
      finding.weight = std::max(finding.weight, 1 - worst_try(*culprit).value.value_or(0));
      for (const std::size_t trial : culprit->trials) {
        finding.code =
            !is_intermittent && trials_[trial].has_random_loss ? FindingCode::loss : finding.code;
      }
      for (const TestTry& each : trials_[culprit->trials.front()].tries) {
        if (std::ranges::count(finding.runs, each.run) == 0) {
          finding.runs.push_back(each.run);
        }
      }
    }
    finding.evidence = fmt::format("{}. The limit is {}", join(parts, "; "),
                                   format_share(setup_.options.profile.min_rates.bandwidth));
    if (finding.where.size() > 1) {
      finding.evidence += ". No path tells these links apart, so one of them or more is at fault";
    }
    const bool has_uplink = links_.is_uplink(culprits.front()->links.back());
    finding.advice = finding.code == FindingCode::loss ? std::string(analysis::kReplaceCable)
                     : has_uplink && !is_intermittent
                         ? "compare the speed, lanes, FEC and any shaper of both switch ports; "
                           "then reseat or replace the cable and its optics"
                         : std::string(info_of(finding.code).advice);
    return finding;
  }

  // If most links of a kind are bad, they are one fault, and replacing cables will not help.
  void merge_if_common(std::vector<Finding>& findings, std::size_t link_count) const {
    constexpr std::size_t kMinCommon = 4;
    std::set<std::string> names;
    for (const Finding& finding : findings) {
      names.insert(finding.where.begin(), finding.where.end());
    }
    if (findings.size() >= kMinCommon && 2 * names.size() > link_count) {
      findings.resize(1);
      Finding& merged = findings.front();
      merged.where.assign(names.begin(), names.end());
      merged.evidence = fmt::format("{} of {} missed the limit. For example, {}", names.size(),
                                    count_of(link_count, "link"), merged.evidence);
      merged.advice =
          "most links missed, so check what they all share: the switches' settings, PCIe, the MTU, "
          "or the profile's limits";
    }
  }

  // Both directions of a link go into one finding.
  void add_findings(std::span<const Culprit> culprits, bool is_intermittent) {
    std::map<std::set<std::size_t>, std::vector<const Culprit*>> by_cables;
    for (const Culprit& culprit : culprits) {
      std::set<std::size_t> cables;
      const TestTry& worst = worst_try(culprit);
      for (const DirectedLink link : culprit.links) {
        cables.insert(link / 2);
        blame_.directions[link] = {Verdict::fail, worst.value, worst.run};
        if (links_.is_uplink(link)) {
          bad_uplink_by_leaf_[links_.leaf_of(link)] = link;
        }
      }
      by_cables[cables].push_back(&culprit);
    }
    std::array<std::vector<Finding>, 2> by_kind;
    for (const auto& [cables, group] : by_cables) {
      std::vector<std::string> names;
      std::ranges::transform(cables, std::back_inserter(names),
                             [&](std::size_t cable) { return links_.name_of(2 * cable); });
      by_kind.at(links_.is_uplink(2 * *cables.begin()) ? 1 : 0)
          .push_back(finding_about(group, std::move(names), is_intermittent));
    }
    merge_if_common(by_kind[0], setup_.nics.size());
    merge_if_common(by_kind[1], setup_.fabric.uplinks.size());
    std::ranges::move(by_kind[1], std::back_inserter(by_kind[0]));
    std::ranges::stable_sort(by_kind[0], std::greater{}, &Finding::weight);
    std::ranges::move(by_kind[0], std::back_inserter(blame_.findings));
  }

  const AcceptSetup& setup_;
  const LinkSearch& search_;
  const LinkMap& links_;
  const std::vector<TrialRecord>& trials_;
  LinkBlame blame_;
  std::map<std::uint32_t, DirectedLink> bad_uplink_by_leaf_;
};

}  // namespace

LinkBlame blame_links(const AcceptSetup& setup, const LinkSearch& search) {
  return LinkBlamer(setup, search).run();
}

}  // namespace crosstalk::accept
