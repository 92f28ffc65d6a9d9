#include "analysis/studies/budget/budget.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "support/draws.h"

namespace crosstalk::analysis {
namespace {

using Attempt = BudgetSearch::Attempt;

constexpr double kResolution = 0.02;
constexpr std::uint32_t kRounds = 3;

std::vector<Attempt> attempts_of(BudgetSearch& search, const auto& outcome_of) {
  std::vector<Attempt> attempts;
  while (const auto attempt = search.next()) {
    attempts.push_back(*attempt);
    search.record(outcome_of(*attempt));
  }
  return attempts;
}

BudgetSearch::Outcome holds_if(bool holds) {
  return holds ? BudgetSearch::Outcome::holds : BudgetSearch::Outcome::does_not_hold;
}

RC_GTEST_PROP(BudgetSearch, EndsJustUnderTheTrueLimitWithAFreshRun, ()) {
  const double limit = test::any_between(20, 1100) / 1000.0;
  BudgetSearch search(1, kResolution, kRounds);
  const auto attempts =
      attempts_of(search, [&](const Attempt& each) { return holds_if(each.share <= limit); });
  RC_ASSERT(search.found());
  RC_ASSERT(attempts.size() <= 9U);
  RC_ASSERT(attempts.back().confirms);
  RC_ASSERT(attempts.back().share <= limit);
  RC_ASSERT(attempts.back().share >= std::min(limit, 1.0) - kResolution);
  RC_ASSERT(attempts.front().rounds == kRounds);
  RC_ASSERT(attempts.back().rounds == 2 * kRounds);
}

TEST(BudgetSearch, APassByChanceDoesNotSurviveItsConfirmation) {
  BudgetSearch search(1, kResolution, kRounds);
  const auto attempts = attempts_of(search, [](const Attempt& each) {
    return holds_if(each.share <= 0.3 || (each.share == 0.5 && !each.confirms));
  });
  EXPECT_TRUE(search.found());
  EXPECT_NEAR(attempts.back().share, 0.29, 0.01);
}

TEST(BudgetSearch, AnUndecidedLoadIsRepeatedOnceWithMoreRoundsAndNeverPasses) {
  BudgetSearch search(1, kResolution, kRounds);
  const auto attempts =
      attempts_of(search, [](const Attempt&) { return BudgetSearch::Outcome::straddles; });
  EXPECT_FALSE(search.found());
  EXPECT_EQ(attempts[1].share, attempts[0].share);
  EXPECT_EQ(attempts[1].rounds, 2 * kRounds);
  EXPECT_LE(attempts.back().share, kResolution);
}

TEST(BudgetSearch, GivesUpWhenNothingHoldsTwice) {
  BudgetSearch search(1, kResolution, kRounds);
  const auto attempts =
      attempts_of(search, [](const Attempt& each) { return holds_if(!each.confirms); });
  EXPECT_FALSE(search.found());
  EXPECT_EQ(std::ranges::count(attempts, true, &Attempt::confirms), 3);
}

// Simulates a search in which the checks pass at any load. The workload delivers the share `alone`
// of what it offers when it runs alone, and `together` beside the others.
Budget budget_if_it_sends(double alone, double together) {
  Budget budget{.workload = "etl", .ceiling = BitRate{100e9}};
  BudgetSearch search(1, kResolution, kRounds);
  for (const Attempt& attempt :
       attempts_of(search, [](const Attempt&) { return BudgetSearch::Outcome::holds; })) {
    const double offered = attempt.share * 100e9;
    budget.trials.push_back({.attempt = attempt,
                             .offered = {offered},
                             .delivered_alone = {alone * offered},
                             .delivered = {together * offered},
                             .verdict = Verdict::pass});
  }
  conclude_budget(search, budget);
  return budget;
}

TEST(Budget, IsNeverALoadThatWasNotSent) {
  EXPECT_EQ(budget_if_it_sends(1, 1).rate, BitRate{100e9});
  EXPECT_THAT(budget_if_it_sends(1, 1).notes, testing::IsEmpty());
  EXPECT_EQ(budget_if_it_sends(0.5, 0.5).rate, BitRate{50e9});
  EXPECT_THAT(budget_if_it_sends(1, 0.25).notes,
              testing::ElementsAre(testing::HasSubstr("it got only 25.0 Gb/s")));
}

}  // namespace
}  // namespace crosstalk::analysis
