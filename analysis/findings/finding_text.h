#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/findings/findings.h"

// Formats findings for the terminal and for pages. Every list of findings must already be ranked.

namespace crosstalk::analysis {

// The code and its places: "loss on gpu03".
std::string title_of(const Finding& finding);
// The code's title and its places: "packet loss at gpu03".
std::string title_in_words(const Finding& finding);

// One or more findings, as they are shown. Findings that have the same code, places and advice,
// and that differ only in their workload or phase, share an entry.
struct FindingEntry {
  std::string title;
  std::string heading;                // The title in words, and then the code.
  std::vector<std::string> evidence;  // Never empty.
  std::string pause_chain;            // With its caption. Empty if there is none.
  std::string advice;
};
std::vector<FindingEntry> entries_of(std::span<const Finding> findings);

// The advice of the highest-ranked findings, each once, after the titles of those findings.
std::vector<std::string> top_advice(std::span<const Finding> findings);

// Whether the caller prints `top_advice` elsewhere, so that the list need not repeat it.
enum class TopAdvice : std::uint8_t { include, omit };
// The "Findings" section. Empty if there are no findings.
std::string findings_text(std::span<const Finding> findings, TopAdvice top = TopAdvice::include);

}  // namespace crosstalk::analysis
