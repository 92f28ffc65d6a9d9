#include <fmt/core.h>

#include <algorithm>

#include "analysis/findings/finding_text.h"
#include "analysis/format/text_format.h"
#include "analysis/report/export/exports.h"
#include "analysis/report/export/markup.h"
#include "analysis/report/text/run_text.h"
#include "analysis/studies/accept/link_coverage.h"

namespace crosstalk::analysis {
namespace {

// The XML element for each Verdict. An inconclusive case is an error, because CI systems treat a
// skipped test as a success.
constexpr auto kElements = std::to_array<std::string_view>({"skipped", "", "error", "failure"});

struct Case {
  std::string name;
  Verdict verdict = Verdict::none;
  std::string message;
};

void write_suite(const std::string& name, bool emulated, std::span<const Case> cases,
                 const Sentences& sentences, std::span<const Finding> findings, std::ostream& out) {
  const auto count = [&](Verdict verdict) {
    return std::ranges::count(cases, verdict, &Case::verdict);
  };
  out << fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{}" tests="{}" failures="{}" errors="{}" skipped="{}">
    <properties><property name="emulated" value="{}"/></properties>
)",
                     escaped(name), cases.size(), count(Verdict::fail),
                     count(Verdict::inconclusive), count(Verdict::none), emulated);
  for (const Case& each : cases) {
    const std::string_view element = kElements.at(static_cast<std::size_t>(each.verdict));
    out << fmt::format(R"(    <testcase classname="{}" name="{}">{}</testcase>)", escaped(name),
                       escaped(each.name),
                       element.empty()
                           ? fmt::format("<system-out>{}</system-out>", escaped(each.message))
                           : fmt::format(R"(<{} message="{}"/>)", element, escaped(each.message)))
        << '\n';
  }
  out << "    <system-out>";
  for (const std::string& sentence : sentences) {
    out << escaped(sentence) << '\n';
  }
  for (const Finding& finding : findings) {
    out << escaped(title_of(finding) + ": " + finding.evidence) << '\n';
  }
  out << "</system-out>\n  </testsuite>\n</testsuites>\n";
}

Case completion_case(RunState state, const std::string& reason) {
  return {"it ran to its end", state == RunState::complete ? Verdict::pass : Verdict::inconclusive,
          reason};
}

}  // namespace

void write_junit(const Summary& summary, std::ostream& out) {
  const Plan& plan = summary.run.plan;
  std::vector<Case> cases{completion_case(summary.run.state, summary.run.reason)};
  for (const auto& [name, judgement] : summary.validity.requirements()) {
    cases.push_back({name, judgement.verdict, judgement.reason});
  }
  for (const auto& [check, metric, judgement] : summary.checks) {
    cases.push_back(
        {check, judgement.verdict,
         measured_text(metric) + (judgement.reason.empty() ? "" : "; " + judgement.reason)});
  }
  write_suite(plan.name, is_emulated(plan), cases, summary.scope.sentences(), summary.findings,
              out);
}

void write_junit(const Acceptance& acceptance, std::ostream& out) {
  std::vector<Case> cases{completion_case(acceptance.state, acceptance.reason)};
  for (const StageResult& stage : acceptance.stages) {
    cases.push_back({stage.name, stage.verdict, stage.full_note()});
  }
  const LinkIndex links(acceptance.fabric);
  for (const Finding& finding : acceptance.findings) {
    Sentences message = links.describe_links_of(finding);
    message.insert(message.begin(), finding.evidence);
    cases.push_back({title_of(finding), Verdict::fail, join(message, "; ")});
  }
  if (!acceptance.any_stage_ran()) {
    cases.push_back({"a stage ran", Verdict::inconclusive, "every stage was skipped"});
  }
  Sentences sentences = qualifications_of(acceptance);
  std::ranges::move(acceptance.scope.sentences(), std::back_inserter(sentences));
  write_suite("acceptance", acceptance.emulated, cases, sentences, {}, out);
}

}  // namespace crosstalk::analysis
