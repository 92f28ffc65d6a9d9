#include "analysis/findings/finding_text.h"

#include <gmock/gmock.h>

// Tests how findings are merged and laid out for a reader.

namespace crosstalk::analysis {
namespace {

Finding limited_on_h1(std::size_t workload, const std::string& label, const std::string& detail) {
  return {.code = FindingCode::generator_limited,
          .where = {"h1"},
          .evidence = label + ": " + detail,
          .advice = "add cores",
          .workload = workload,
          .label = label};
}

TEST(FindingText, FindingsThatDifferOnlyInWorkloadOrPhaseShareAnEntry) {
  std::vector findings{limited_on_h1(0, "ring alone", "a core was full"),
                       limited_on_h1(1, "etl alone", "bursts were late"),
                       limited_on_h1(1, "etl together", "a core was full"),
                       limited_on_h1(1, "etl together", "a core was full")};
  findings.back().where = {"h2"};
  EXPECT_EQ(findings_text(findings), R"(
Findings
  generator_limited on h1: ring alone, etl together: a core was full
    Also, etl alone: bursts were late
    Advice: add cores
  generator_limited on h2: etl together: a core was full
    Advice: add cores
)");
  EXPECT_THAT(top_advice(findings),
              testing::ElementsAre("generator_limited on h1, generator_limited on h2: add cores."));
}

TEST(FindingText, AdviceBeyondTheTopThreeStaysWithItsFinding) {
  std::vector<Finding> findings;
  for (const char* advice : {"first", "second", "third", "fourth"}) {
    findings.push_back({.code = FindingCode::loss, .evidence = "drops", .advice = advice});
  }
  EXPECT_THAT(top_advice(findings),
              testing::ElementsAre("loss: first.", "loss: second.", "loss: third."));
  const std::string text = findings_text(findings, TopAdvice::omit);
  EXPECT_THAT(text, testing::HasSubstr("Advice: fourth"));
  EXPECT_THAT(text, testing::Not(testing::HasSubstr("third")));
}

TEST(Diagnosis, AFindingWithoutAdviceGetsTheUsualAdviceOfItsCode) {
  Diagnosis diagnosis;
  diagnosis.add({.code = FindingCode::slow_link});
  EXPECT_EQ(diagnosis.ranked().at(0).advice, info_of(FindingCode::slow_link).advice);
}

}  // namespace
}  // namespace crosstalk::analysis
