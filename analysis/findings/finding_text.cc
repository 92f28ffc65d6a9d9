#include "analysis/findings/finding_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/format/text_format.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

constexpr std::size_t kMaxTopAdvice = 3;
constexpr std::size_t kMaxTitlesPerAdvice = 3;

using FindingGroup = std::vector<const Finding*>;

void append_if_new(std::vector<std::string>& texts, const std::string& text) {
  if (std::ranges::count(texts, text) == 0) {
    texts.push_back(text);
  }
}

// Groups the findings for which `same` holds, in the order of each group's first member.
std::vector<FindingGroup> group_by(const FindingGroup& findings,
                                   bool (*same)(const Finding&, const Finding&)) {
  std::vector<FindingGroup> groups;
  for (const Finding* finding : findings) {
    const auto group = std::ranges::find_if(
        groups, [&](const FindingGroup& each) { return same(*each.front(), *finding); });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(finding);
  }
  return groups;
}

FindingGroup pointers_to(std::span<const Finding> findings) {
  FindingGroup pointers;
  pointers.reserve(findings.size());
  for (const Finding& finding : findings) {
    pointers.push_back(&finding);
  }
  return pointers;
}

bool share_an_entry(const Finding& one, const Finding& other) {
  return one.workload && other.workload && one.code == other.code && one.where == other.where &&
         one.advice == other.advice;
}

bool differ_only_in_label(const Finding& one, const Finding& other) {
  return !one.label.empty() && !other.label.empty() &&
         one.evidence.substr(one.label.size()) == other.evidence.substr(other.label.size());
}

bool have_same_advice(const Finding& one, const Finding& other) {
  return one.advice == other.advice;
}

// "etl alone, etl together: ...".
std::string merged_evidence(const FindingGroup& group) {
  std::vector<std::string> labels;
  for (const Finding* finding : group) {
    append_if_new(labels, finding->label);
  }
  return list_briefly(labels) + group.front()->evidence.substr(group.front()->label.size());
}

std::vector<FindingGroup> top_advice_groups(std::span<const Finding> findings) {
  std::vector<FindingGroup> groups = group_by(pointers_to(findings), have_same_advice);
  groups.resize(std::min(groups.size(), kMaxTopAdvice));
  return groups;
}

}  // namespace

std::string title_of(const Finding& finding) {
  return std::string(name_of(finding.code)) +
         (finding.where.empty() ? "" : " on " + list_briefly(finding.where));
}

std::string title_in_words(const Finding& finding) {
  return std::string(info_of(finding.code).title) +
         (finding.where.empty() ? "" : " at " + list_briefly(finding.where));
}

std::vector<FindingEntry> entries_of(std::span<const Finding> findings) {
  std::vector<FindingEntry> entries;
  for (const FindingGroup& group : group_by(pointers_to(findings), share_an_entry)) {
    const Finding& first = *group.front();
    FindingEntry entry{
        .title = title_of(first),
        .heading = fmt::format("{} ({})", title_in_words(first), name_of(first.code)),
        .advice = first.advice};
    for (const FindingGroup& alike : group_by(group, differ_only_in_label)) {
      entry.evidence.push_back(merged_evidence(alike));
    }
    if (!first.pause_chain.empty()) {
      entry.pause_chain = "Pauses, from the congested port back: " + first.pause_chain;
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

std::vector<std::string> top_advice(std::span<const Finding> findings) {
  std::vector<std::string> lines;
  for (const FindingGroup& group : top_advice_groups(findings)) {
    std::vector<std::string> titles;
    for (const Finding* finding : group) {
      append_if_new(titles, title_of(*finding));
    }
    lines.push_back(list_at_most(titles, kMaxTitlesPerAdvice) + ": " + group.front()->advice + ".");
  }
  return lines;
}

std::string findings_text(std::span<const Finding> findings, TopAdvice top) {
  const std::vector<FindingGroup> omitted =
      top == TopAdvice::omit ? top_advice_groups(findings) : std::vector<FindingGroup>{};
  std::string text = findings.empty() ? "" : "\nFindings\n";
  for (const FindingEntry& entry : entries_of(findings)) {
    text += paragraph(entry.title + ": " + entry.evidence.front());
    for (const std::string& evidence : std::span{entry.evidence}.subspan(1)) {
      text += paragraph("Also, " + evidence, 4);
    }
    if (!entry.pause_chain.empty()) {
      text += "    " + printable(entry.pause_chain) + '\n';  // Never wrapped.
    }
    if (std::ranges::none_of(omitted, [&](const FindingGroup& group) {
          return group.front()->advice == entry.advice;
        })) {
      text += paragraph("Advice: " + entry.advice, 4);
    }
  }
  return text;
}

}  // namespace crosstalk::analysis
