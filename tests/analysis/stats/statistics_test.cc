#include "analysis/stats/statistics.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <vector>

namespace crosstalk::analysis {
namespace {

TEST(Statistics, TheIntervalIsStudentsOnLogarithms) {
  // The logarithms 0, 1 and 2 have mean 1 and deviation 1. For two degrees of freedom, t is
  // 4.302653.
  const Estimate estimate = geometric_mean(std::array{1.0, std::exp(1.0), std::exp(2.0)});
  EXPECT_NEAR(estimate.value, std::exp(1.0), 1e-12);
  EXPECT_NEAR(std::log(estimate.interval.value_or(Interval{}).high), 1 + 4.302653 / std::sqrt(3),
              1e-6);
  EXPECT_FALSE(geometric_mean(std::array{1.0, 2.0}).interval);
}

TEST(Statistics, QuantilesAreNearestRankByWeight) {
  std::vector<Weighted> hundred;
  for (int value = 100; value >= 1; --value) {
    hundred.push_back({static_cast<double>(value), 0.1});
  }
  EXPECT_EQ(quantile(hundred, 0.5), 50);
  EXPECT_EQ(quantile(hundred, 0.99), 99);
  EXPECT_EQ(quantile({{1, 1}, {2, 1}, {3, 10}}, 0.5), 3);
}

}  // namespace
}  // namespace crosstalk::analysis
