#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/findings/findings.h"
#include "analysis/studies/accept/link_results.h"

// Counts the links that an acceptance test covered, finds links by name, and describes them.

namespace crosstalk::analysis {

struct LinkCoverage {
  std::size_t host_links = 0;
  std::size_t host_links_tested = 0;
  std::size_t uplinks = 0;
  std::size_t uplinks_tested = 0;

  std::size_t links() const { return host_links + uplinks; }
  std::size_t tested() const { return host_links_tested + uplinks_tested; }
  // For example, "1,024 of 1,024 host links and 512 of 512 uplinks tested".
  std::string text() const;
};

// Unset if the test has no list of links.
std::optional<LinkCoverage> link_coverage_of(const FabricResults& fabric);

// The links of a fabric by LinkResult::name(). The fabric must outlive the index.
class LinkIndex {
 public:
  explicit LinkIndex(const FabricResults& fabric);

  // Null if no link has this name.
  const LinkResult* find(const std::string& name) const;
  // Describes the first few links that the finding names, with their ports and bad directions:
  // "h2 (leaf1 port swp3): failed from leaf1 to h2, at 48% of the ceiling".
  std::vector<std::string> describe_links_of(const Finding& finding) const;

 private:
  std::map<std::string, const LinkResult*> links_;
};

// The verdict's name, or "untested" if there is none. A link may also be "missing".
std::string state_name(Verdict verdict);
std::string state_name(const LinkResult& link);

// Returns text such as "8,192".
std::string with_commas(std::size_t count);

}  // namespace crosstalk::analysis
