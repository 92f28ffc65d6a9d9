#include "gen/commands/accept/links/links_stage.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "analysis/studies/accept/link_coverage.h"
#include "core/util/text.h"
#include "gen/commands/accept/links/counted_uplinks.h"
#include "gen/commands/accept/links/identify.h"
#include "gen/commands/accept/links/link_blame.h"
#include "gen/commands/accept/links/missing_links.h"

namespace crosstalk::accept {
namespace {

using analysis::LinkResult;
using analysis::NotTested;
using analysis::Verdict;

std::vector<LinkResult> host_links_of(const AcceptSetup& setup) {
  std::vector<LinkResult> links;
  links.reserve(setup.nics.size());
  for (const Nic& nic : setup.nics) {
    links.push_back({.lower = nic.name,
                     .upper = setup.fabric.leaves[nic.leaf].name,
                     .switch_port = nic.switch_port,
                     .speed = nic.port.link_rate});
  }
  return links;
}

// Removes the links that the profile avoids. If flows can be steered, `links` begins with those of
// the LinkMap, in its order.
void erase_avoided(const AcceptSetup& setup, std::vector<LinkResult>& links) {
  std::vector<LinkResult> kept;
  for (std::size_t index = 0; LinkResult & link : links) {
    const std::size_t uplink = index++ - setup.nics.size();
    if (!link.is_uplink || !setup.fabric.can_steer() || uplink >= setup.fabric.uplinks.size() ||
        setup.fabric.uplinks[uplink].state != Uplink::State::avoided) {
      kept.push_back(std::move(link));
    }
  }
  links = std::move(kept);
}

class LinksStage {
 public:
  LinksStage(AcceptSetup& setup, FlowRunner& runner)
      : setup_(setup),
        fabric_(setup.fabric),
        runner_(runner),
        tests_uplinks_(setup.options.profile.uplinks_in_scope) {}

  LinksOutcome run() {
    if (fabric_.can_steer() && tests_uplinks_) {
      probe_unseen_uplinks(setup_, runner_);
      name_spines(setup_, runner_);
    }
    list_links();
    LinkSearch search(setup_, runner_);
    keep_earlier_passes(search);
    search.test_host_links();
    if (fabric_.can_steer() && tests_uplinks_) {
      search.test_uplinks();
    }
    add_verdicts(search);
    if (!fabric_.can_steer() && tests_uplinks_) {
      add_counted_uplinks();
    }
    note_partial_loads(search);
    erase_avoided(setup_, outcome_.links);
    conclude();
    return std::move(outcome_);
  }

 private:
  // The links that the search numbers. Where flows cannot be steered, its uplinks are not real
  // ones.
  std::size_t searched_links() const {
    return setup_.nics.size() + (fabric_.can_steer() ? fabric_.uplinks.size() : 0);
  }

  void list_links() {
    outcome_.links = host_links_of(setup_);
    UplinkInventory uplinks = take_uplink_inventory(setup_);
    for (LinkResult& link : uplinks.links) {
      link.missing &= tests_uplinks_;
      outcome_.links.push_back(std::move(link));
    }
    if (tests_uplinks_) {
      outcome_.findings = std::move(uplinks.findings);
    }
    std::ranges::copy(fabric_.miswired, std::back_inserter(outcome_.findings));
  }

  // A link that is now on another leaf, or at another speed, is not the link that passed.
  void keep_earlier_passes(LinkSearch& search) {
    if (!setup_.options.earlier) {
      return;
    }
    std::map<std::pair<std::string, std::string>, const LinkResult*> passed;
    for (const LinkResult& link : setup_.options.earlier->fabric.links) {
      if (link.verdict() == Verdict::pass) {
        passed[{link.lower + " " + link.upper, link.switch_port}] = &link;
      }
    }
    for (std::size_t index = 0; LinkResult & link : outcome_.links) {
      const auto earlier = passed.find({link.lower + " " + link.upper, link.switch_port});
      const bool is_searched = index < searched_links();
      if (earlier != passed.end() && earlier->second->speed == link.speed && !link.missing &&
          !(is_searched && search.links().is_excluded(2 * index))) {
        link.up = earlier->second->up;
        link.down = earlier->second->down;
        if (is_searched) {
          search.keep_pass(2 * index, link.up);
          search.keep_pass(2 * index + 1, link.down);
        }
      }
      ++index;
    }
  }

  void add_verdicts(const LinkSearch& search) {
    LinkBlame blame = blame_links(setup_, search);
    const LinkMap& links = search.links();
    for (DirectedLink link = 0; link < 2 * searched_links(); ++link) {
      const auto blamed = blame.directions.find(link);
      LinkResult& result = outcome_.links[link / 2];
      (LinkMap::direction_of(link) == Direction::up ? result.up : result.down) =
          blamed != blame.directions.end() ? blamed->second : search.evidence_on(link).result;
    }
    for (const auto& [link, result] : blame.directions) {
      if (result.verdict != Verdict::fail) {
        continue;
      }
      if (links.is_uplink(link)) {
        fabric_.uplinks[links.uplink_of(link)].state = Uplink::State::faulty;
        fabric_.leaves[links.leaf_of(link)].has_bad_uplink = true;
      } else {
        setup_.nics[LinkMap::nic_of(link)].excluded = true;
      }
    }
    outcome_.results = std::move(blame.results);
    std::ranges::move(blame.findings, std::back_inserter(outcome_.findings));
  }

  void add_counted_uplinks() {
    for (analysis::Finding& finding : test_uplinks_by_counters(
             setup_, runner_, std::span{outcome_.links}.subspan(setup_.nics.size()))) {
      for (FabricLeaf& leaf : fabric_.leaves) {
        leaf.has_bad_uplink |= std::ranges::count(finding.where, leaf.name) > 0;
      }
      outcome_.findings.push_back(std::move(finding));
    }
  }

  void note_partial_loads(const LinkSearch& search) {
    const LinkMap& links = search.links();
    std::vector<std::string> names;
    double lowest = 1;
    for (DirectedLink link = 0; link < 2 * searched_links(); link += 2) {
      const double share = search.full_rate_of(link) / links.rate_of(link).per_second;
      if (search.evidence_on(link).has_passed() && !reaches(share, 1)) {
        names.push_back(links.name_of(link));
        lowest = std::min(lowest, share);
      }
    }
    if (!names.empty()) {
      outcome_.not_tested.push_back(
          {NotTested::Code::link_rate,
           fmt::format(
               "The full speed of {}, because the links around them could supply only {} of it.",
               list_briefly(names), format_share(lowest))});
    }
    if (fabric_.uplink_rate_is_assumed && tests_uplinks_ && !fabric_.uplinks.empty()) {
      outcome_.not_tested.push_back(
          {NotTested::Code::link_rate,
           fmt::format("Any speed of the uplinks above the NICs' {}, because nothing states "
                       "theirs. Set `uplink` under [topology].",
                       format_rate(setup_.median_link_rate))});
    }
  }

  std::string why_uplinks_are_untested() const {
    if (!tests_uplinks_) {
      return "the profile puts uplinks out of scope";
    }
    if (fabric_.can_steer()) {
      return "no trial could load them with working links only, or their trials were inconclusive";
    }
    const bool has_counters = std::ranges::any_of(fabric_.listed, &ListedUplink::has_counters);
    return fmt::format("flows cannot be steered ({}), and {}", fabric_.why_unsteered,
                       has_counters ? "the switches' counters never showed them full"
                                    : "no switch's counters were read");
  }

  // Returns why the stage cannot pass, if anything that it should cover is left over.
  std::string note_untested_links() {
    std::array<std::vector<std::string>, 2> names;
    for (const LinkResult& link : outcome_.links) {
      if (!link.was_tested()) {
        names.at(link.is_uplink ? 1 : 0).push_back(link.name());
      }
    }
    std::vector<std::string> gaps;
    const auto add = [&](NotTested::Code code, bool prevents_pass, const std::string& what,
                         const std::string& why) {
      outcome_.not_tested.push_back({code, fmt::format("{}, because {}.", what, why)});
      if (prevents_pass) {
        gaps.push_back(why);
      }
    };
    if (!names[0].empty()) {
      add(NotTested::Code::host_links, true, "The links of " + list_briefly(names[0]),
          "no trial could load them with working links only, or their trials were inconclusive");
    }
    if (!names[1].empty()) {
      add(NotTested::Code::uplinks, tests_uplinks_,
          fmt::format("{} ({})", count_of(names[1].size(), "uplink"), list_briefly(names[1])),
          why_uplinks_are_untested());
    }
    if (!fabric_.why_links_may_be_unknown.empty()) {
      add(NotTested::Code::uplinks, tests_uplinks_, "Links between switches that are not known",
          fabric_.why_links_may_be_unknown);
    } else if (fabric_.may_be_bridged) {
      add(NotTested::Code::uplinks, false, "Any links between switches that only bridge",
          "probes cannot see them, and nothing lists them");
    }
    return gaps.empty() ? "" : gaps.front();
  }

  void conclude() {
    const std::string gap = note_untested_links();
    outcome_.note =
        analysis::link_coverage_of({outcome_.links}).value_or(analysis::LinkCoverage{}).text();
    const auto undecided =
        std::ranges::find(outcome_.results, Verdict::inconclusive, &analysis::TestResult::verdict);
    outcome_.verdict = Verdict::inconclusive;
    if (!outcome_.findings.empty()) {
      outcome_.verdict = Verdict::fail;
    } else if (undecided != outcome_.results.end()) {
      outcome_.note += "; " + undecided->note;
    } else if (!gap.empty()) {
      outcome_.note += fmt::format(", because {}{}", gap,
                                   fabric_.can_steer() && fabric_.why_links_may_be_unknown.empty()
                                       ? ""
                                       : "; to accept the fabric without its uplinks, set uplinks "
                                         "= false under [scope] in the --profile file");
    } else {
      outcome_.verdict = Verdict::pass;
    }
  }

  AcceptSetup& setup_;
  Fabric& fabric_;
  FlowRunner& runner_;
  bool tests_uplinks_;
  LinksOutcome outcome_;
};

}  // namespace

LinksOutcome test_links(AcceptSetup& setup, FlowRunner& runner) {
  return LinksStage(setup, runner).run();
}

std::vector<LinkResult> untested_links(const AcceptSetup& setup) {
  std::vector<LinkResult> links = host_links_of(setup);
  for (LinkResult& link : take_uplink_inventory(setup).links) {
    link.missing = false;
    links.push_back(std::move(link));
  }
  erase_avoided(setup, links);
  return links;
}

}  // namespace crosstalk::accept
