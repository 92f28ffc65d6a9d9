#include "analysis/studies/accept/link_coverage.h"

#include <fmt/core.h>

#include "analysis/format/quantity.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

std::string tested_of(std::size_t tested, std::size_t known, std::string_view noun) {
  return fmt::format("{} of {} {}{}", with_commas(tested), with_commas(known), noun,
                     known == 1 ? "" : "s");
}

std::string link_fault_text(const LinkResult& link) {
  std::vector<std::string> faults;
  const auto add = [&](const DirectionResult& direction, const std::string& from,
                       const std::string& to) {
    if (direction.verdict <= Verdict::pass) {
      return;
    }
    faults.push_back(fmt::format("{} from {} to {}",
                                 direction.verdict == Verdict::fail ? "failed" : "inconclusive",
                                 from, to));
    if (const auto value = direction.value) {
      faults.back() += fmt::format(", at {} of the ceiling", quantity_text(*value, Unit::share));
    }
  };
  if (link.missing) {
    faults.emplace_back("no packet crossed it");
  } else {
    const std::string unnamed = link.is_uplink ? "the spine" : "its leaf";
    const std::string upper = link.upper.empty() ? unnamed : link.upper;
    add(link.up, link.lower, upper);
    add(link.down, upper, link.lower);
  }
  return link.name() + (link.switch_port.empty() ? "" : " (" + link.switch_port + ")") +
         (faults.empty() ? "" : ": " + join(faults, "; "));
}

}  // namespace

std::string state_name(Verdict verdict) {
  return std::string(verdict == Verdict::none ? "untested" : name_of(verdict));
}

std::string state_name(const LinkResult& link) {
  return link.missing ? "missing" : state_name(link.verdict());
}

std::string with_commas(std::size_t count) {
  return count < 1000 ? std::to_string(count)
                      : fmt::format("{},{:03}", with_commas(count / 1000), count % 1000);
}

std::string LinkCoverage::text() const {
  const std::string hosts = tested_of(host_links_tested, host_links, "host link");
  return uplinks == 0
             ? hosts + " tested, and no uplink is known"
             : fmt::format("{} and {} tested", hosts, tested_of(uplinks_tested, uplinks, "uplink"));
}

std::optional<LinkCoverage> link_coverage_of(const FabricResults& fabric) {
  LinkCoverage coverage;
  for (const LinkResult& link : fabric.links) {
    ++(link.is_uplink ? coverage.uplinks : coverage.host_links);
    if (link.was_tested()) {
      ++(link.is_uplink ? coverage.uplinks_tested : coverage.host_links_tested);
    }
  }
  return fabric.links.empty() ? std::nullopt : std::optional(coverage);
}

LinkIndex::LinkIndex(const FabricResults& fabric) {
  for (const LinkResult& link : fabric.links) {
    links_.emplace(link.name(), &link);
  }
}

const LinkResult* LinkIndex::find(const std::string& name) const {
  const auto found = links_.find(name);
  return found == links_.end() ? nullptr : found->second;
}

std::vector<std::string> LinkIndex::describe_links_of(const Finding& finding) const {
  constexpr std::size_t kMaxDescribed = 6;
  std::vector<std::string> texts;
  std::size_t count = 0;
  for (const std::string& place : finding.where) {
    const LinkResult* link = find(place);
    // Without a port or a fault of the link itself, there is nothing to add to its name.
    if (link == nullptr || (link->switch_port.empty() && link->verdict() <= Verdict::pass)) {
      continue;
    }
    if (++count <= kMaxDescribed) {
      texts.push_back(link_fault_text(*link));
    }
  }
  if (count > kMaxDescribed) {
    texts.push_back(fmt::format("and {} more, in accept.json", with_commas(count - kMaxDescribed)));
  }
  return texts;
}

}  // namespace crosstalk::analysis
