#include "analysis/studies/compare/comparison.h"

#include <gmock/gmock.h>

#include <cmath>

#include "analysis/format/line_diff.h"
#include "core/util/random.h"
#include "support/timed_runs.h"

namespace crosstalk::analysis {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<double> powers_of_e(std::vector<double> exponents) {
  std::ranges::transform(exponents, exponents.begin(), [](double each) { return std::exp(each); });
  return exponents;
}

// The means are 2 and 5 and both variances are 1, so t is 3.674 with 4 degrees of freedom. The
// critical value at 95% is 2.776.
TEST(Contrast, IsWelchsTestOnLogarithms) {
  const auto [ratio, p_value] = contrast(powers_of_e({1, 2, 3}), powers_of_e({4, 5, 6}));
  EXPECT_NEAR(std::log(ratio.value), 3, 1e-9);
  EXPECT_NEAR(std::log(ratio.interval.value_or(Interval{}).high), 3 + 2.776 * std::sqrt(2.0 / 3),
              1e-3);
  EXPECT_NEAR(p_value, 0.0213, 1e-4);
  // With all the variance on one side, 2 degrees of freedom remain, and the critical value is
  // 4.303.
  const Estimate lopsided = contrast(powers_of_e({1, 2, 3}), powers_of_e({2, 2, 2, 2})).ratio;
  EXPECT_NEAR(std::log(lopsided.interval.value_or(Interval{}).high), 4.303 / std::sqrt(3), 1e-3);
}

TEST(Contrast, HolmsCorrectionStepsDown) {
  const auto adjusted = [](const std::array<double, 4>& weights) {
    std::vector<double> p_values;
    std::ranges::transform(holm_steps(std::array{0.04, 0.01, 0.03, 0.5}, weights),
                           std::back_inserter(p_values), &HolmStep::p_value);
    return p_values;
  };
  EXPECT_THAT(adjusted({1, 1, 1, 1}),
              testing::Pointwise(testing::DoubleNear(1e-12), std::array{0.09, 0.04, 0.09, 0.5}));
  // The first test has 7 of 10 shares, and the second then has 1 of 3.
  EXPECT_THAT(adjusted({7, 1, 1, 1}), testing::Pointwise(testing::DoubleNear(1e-12),
                                                         std::array{0.4 / 7, 0.4 / 7, 0.06, 0.5}));
}

TEST(Condense, KeepsEveryQuantileWithinATenthOfAPercent) {
  std::vector<Weighted> samples;
  for (int value = 1; value <= 100'000; ++value) {
    samples.push_back({1e6 + 7.0 * value});
    condense(samples);
  }
  EXPECT_LE(samples.size(), 20'000);
  EXPECT_NEAR(quantile(samples, 0.5), 1.35e6, 1350);
  EXPECT_NEAR(quantile(samples, 0.99), 1.693e6, 1693);
}

using Fabric = test::TimedFabric;

class Comparing : public testing::Test, public test::TimedRuns {
 protected:
  Comparison between(const Fabric& before, const Fabric& after, double margin = kDefaultMargin) {
    const Summary first = simulate(before);
    return compare(first, simulate(after), margin);
  }

  static Change change_of(const Comparison& comparison, std::string_view subject,
                          std::string_view path) {
    return std::ranges::find_if(comparison.metrics,
                                [&](const ComparedMetric& each) {
                                  return each.subject == subject && each.path == path;
                                })
        ->change;
  }
};

TEST_F(Comparing, TheVerdictFollowsTheRingAndReportsTheShufflesLoss) {
  const Fabric improved{.ring_together = 1.05e6, .etl_together = 40e6};
  const Comparison comparison = between({}, improved);
  EXPECT_EQ(comparison.verdict, Change::better);
  EXPECT_EQ(change_of(comparison, "ring", "alone.time_us.mean"), Change::same);
  EXPECT_EQ(change_of(comparison, "etl", "together.goodput_Gbps"), Change::worse);
  EXPECT_THAT(comparison.reasons,
              ElementsAre(HasSubstr("ring: the mean time together went from 2.0"),
                          HasSubstr("which is worse")));
  EXPECT_EQ(between(improved, {}).verdict, Change::worse);
  EXPECT_EQ(between({}, {}).verdict, Change::same);
}

TEST_F(Comparing, TheHeadlineGivesBothSidesOfATradeOffAndNamesAStarvedWorkload) {
  EXPECT_EQ(headline_of(between({}, {.ring_together = 1.05e6, .etl_together = 17e6})),
            "trade-off: better for ring, but worse for etl");
  EXPECT_THAT(headline_of(between({}, {.ring_together = 1.05e6, .etl_together = 60e6})),
              HasSubstr("etl is starved"));
  EXPECT_EQ(headline_of(between({}, {.ring_together = 1.05e6})), "better");
}

TEST_F(Comparing, EveryRowAgreesWithItsOwnValuesAndInterval) {
  for (int trial = 0; trial < 60; ++trial) {
    const double noise = 0.01 * (1 + trial % 15);
    const Fabric changed{
        .ring_together = 2e6 * (1 + 0.01 * trial), .noise = noise, .stalls = trial % 7 == 0};
    for (const ComparedMetric& row : between({.noise = noise}, changed).metrics) {
      if (!row.ratio.value) {
        continue;
      }
      EXPECT_DOUBLE_EQ(*row.ratio.value,
                       row.after.value.value_or(0) / row.before.value.value_or(1));
      EXPECT_EQ(row.ratio.bound, row.after.bound);
      if (const auto interval = row.ratio.interval) {
        EXPECT_TRUE(interval->low <= *row.ratio.value && *row.ratio.value <= interval->high);
        const bool is_clear = (interval->low > 1 || interval->high < 1) &&
                              std::abs(std::log(*row.ratio.value)) > std::log1p(kDefaultMargin);
        EXPECT_EQ(row.change >= Change::better, is_clear) << row.path;
      }
    }
  }
}

TEST_F(Comparing, TheRoundsThatAnInconclusiveResultAsksForUsuallySettleIt) {
  const auto main_row = [&](std::uint32_t rounds) {
    return between({.noise = 0.1, .rounds = rounds},
                   {.ring_together = 2.4e6, .noise = 0.1, .rounds = rounds})
        .metrics.front();
  };
  int asked = 0;
  int settled = 0;
  while (asked < 20) {
    if (const auto needed = main_row(3).rounds_needed; needed && *needed < 40) {
      EXPECT_GT(*needed, 3);
      ++asked;
      settled += main_row(static_cast<std::uint32_t>(*needed)).change == Change::worse ? 1 : 0;
    }
  }
  EXPECT_GE(settled, 10);
}

TEST_F(Comparing, AChangedBaselineDecidesInsteadOfTheSlowdown) {
  EXPECT_EQ(between({}, {.ring_alone = 0.5e6}).verdict, Change::better);
  EXPECT_EQ(between({}, {.ring_alone = 2e6}).verdict, Change::worse);
}

TEST_F(Comparing, TooLittleEvidenceIsInconclusive) {
  EXPECT_EQ(between({.rounds = 2}, {.ring_together = 1e6}).verdict, Change::inconclusive);
  EXPECT_EQ(between({.noise = 0.3}, {.noise = 0.3}).verdict, Change::inconclusive);
  // A lower bound can show that a time rose, and never that it fell.
  EXPECT_EQ(between({}, {.ring_together = 1e6, .stalls = true}).verdict, Change::inconclusive);
  EXPECT_EQ(between({}, {.ring_together = 4e6, .stalls = true}).verdict, Change::worse);

  Fabric smaller{.ring_alone = 0.5e6, .ring_together = 1e6};
  std::get<CollectiveSpec>(smaller.run.plan.workloads[0].spec).size /= 2;
  const Comparison comparison = between({}, smaller);
  EXPECT_EQ(comparison.verdict, Change::inconclusive);
  EXPECT_THAT(comparison.warnings, ElementsAre(HasSubstr("512 KiB")));
}

// With a margin of zero, only the significance test keeps noise from producing a verdict.
TEST_F(Comparing, IdenticalRunsAreSeldomCalledBetterOrWorse) {
  constexpr int kPairs = 200;
  int alarms = 0;
  for (const std::uint32_t rounds : {3, 5}) {
    const Fabric fabric{.noise = 0.1, .rounds = rounds};
    for (int pair = 0; pair < kPairs; ++pair) {
      const auto metrics = between(fabric, fabric, 0).metrics;
      alarms +=
          std::ranges::max(metrics, {}, &ComparedMetric::change).change >= Change::better ? 1 : 0;
    }
  }
  std::cout << fmt::format("{} of {} identical pairs had any metric better or worse\n", alarms,
                           2 * kPairs);
  EXPECT_LE(alarms, 0.05 * 2 * kPairs);
}

TEST_F(Comparing, ItListsWhatDiffered) {
  Fabric before;
  Fabric after;
  for (std::size_t rank = 0; rank < 2; ++rank) {
    before.run.plan.workloads[0].ranks[rank].port =
        Port{.name = "eth2", .firmware = "28.39", .qos = Qos{}};
    after.run.plan.workloads[0].ranks[rank].port =
        Port{.name = "eth2", .firmware = rank == 0 ? "28.39" : "28.41", .qos = Qos{8}};
  }
  after.run.plan.workloads[1].dscp = 8;
  before.run.attachments = {{"old.cfg", "a\r\nb\r\nc\r\nd\r\ne\r\n"}};
  after.run.attachments = {{"new.cfg", "a\nb\nc\nd\nE\nf"}};
  const Comparison comparison = between(before, after);
  std::vector<std::string> lines;
  lines.reserve(comparison.differences.size());
  for (const auto& [what, where, was, is] : comparison.differences) {
    lines.push_back(fmt::format("{} on {}: {} > {}", what, where.size(), was, is));
  }
  EXPECT_THAT(lines, ElementsAre("RDMA PFC on 2: off > 3", "RDMA firmware on 1: 28.39 > 28.41",
                                 "etl.dscp on 0: 0 > 8"));
  EXPECT_THAT(comparison.attachments.at(0).lines,
              ElementsAre("@@ line 3", " c", " d", "-e", "+E", "+f"));
}

// Each letter stands for one line.
std::size_t longest_common_subsequence(const std::string& one, const std::string& other) {
  std::vector lengths(one.size() + 1, std::vector<std::size_t>(other.size() + 1));
  for (std::size_t row = 0; row < one.size(); ++row) {
    for (std::size_t column = 0; column < other.size(); ++column) {
      lengths[row + 1][column + 1] =
          one[row] == other[column] ? lengths[row][column] + 1
                                    : std::max(lengths[row][column + 1], lengths[row + 1][column]);
    }
  }
  return lengths.back().back();
}

TEST(ChangedLines, AreTheFewestThatTurnOneTextIntoTheOther) {
  Random random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::array<std::string, 2> letters;
    std::array<std::string, 2> texts;
    for (std::size_t side = 0; side < 2; ++side) {
      for (auto left = random.below(14); left > 0; --left) {
        letters.at(side) += static_cast<char>('a' + random.below(3));
        texts.at(side) += {letters.at(side).back(), '\n'};
      }
    }
    std::string patched;
    std::size_t used = 0;
    std::size_t edits = 0;
    for (const std::string& line : changed_lines(texts[0], texts[1])) {
      if (line[0] == '@') {
        const std::size_t first = std::stoul(line.substr(line.rfind(' '))) - 1;
        patched += letters[0].substr(used, first - used);
        used = first;
      } else {
        patched += line[0] == '-' ? "" : line.substr(1);
        used += line[0] == '+' ? 0 : 1;
        edits += line[0] == ' ' ? 0 : 1;
      }
    }
    ASSERT_EQ(patched + letters[0].substr(used), letters[1]);
    ASSERT_EQ(edits, letters[0].size() + letters[1].size() -
                         2 * longest_common_subsequence(letters[0], letters[1]));
  }
}

TEST(ComparingAcceptances, AFixedOrNewFaultDecides) {
  const Acceptance healthy{.nics = {"h1", "h2"}, .stages = {{"pairs", Verdict::pass}}};
  Acceptance faulty = healthy;
  faulty.findings = {{FindingCode::loss, {"h2"}}};
  EXPECT_EQ(compare(faulty, healthy, kDefaultMargin).verdict, Change::better);
  EXPECT_EQ(compare(healthy, faulty, kDefaultMargin).verdict, Change::worse);
  Acceptance without_it = healthy;
  without_it.nics = {"h1", "h3"};
  EXPECT_EQ(compare(faulty, without_it, kDefaultMargin).verdict, Change::inconclusive);
}

}  // namespace
}  // namespace crosstalk::analysis
