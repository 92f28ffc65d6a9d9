#include "core/results/samples.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cmath>

namespace crosstalk {
namespace {

RC_GTEST_PROP(Histogram, MergedQuantilesAreWithinOnePercentOfTheSortedValues, ()) {
  auto values = *rc::gen::nonEmpty(
      rc::gen::container<std::vector<std::int64_t>>(rc::gen::nonNegative<std::int64_t>()));
  Histogram even;
  Histogram odd;
  for (std::size_t index = 0; index < values.size(); ++index) {
    (index % 2 == 0 ? even : odd).record(Nanos{values[index]});
  }
  even.merge(odd.buckets());
  std::ranges::sort(values);

  RC_ASSERT(even.count() == std::ssize(values));
  for (const double share : {0.5, 0.99, 1.0}) {
    const auto rank =
        static_cast<std::size_t>(std::ceil(share * static_cast<double>(values.size())));
    const std::int64_t exact = values[rank - 1];
    RC_ASSERT(std::abs(even.quantile(share).count() - exact) <= exact / 128);
  }
}

TEST(SampleLog, WhenFullRanksKeepTheSameUniformSubsetAndExactTotals) {
  constexpr std::int64_t kCount = 100'000;
  SampleLog one(5, 1000);
  SampleLog other(5, 1000);
  for (std::int64_t index = 0; index < kCount; ++index) {
    one.record({.index = index, .duration = Nanos{index}});
    other.record({.index = index, .duration = 1ns});
  }
  const RankResult result = one.result();

  EXPECT_EQ(result.counters.samples, kCount);
  EXPECT_EQ(result.counters.total_ns, kCount * (kCount - 1) / 2);
  EXPECT_EQ(result.counters.max_ns, kCount - 1);
  ASSERT_EQ(result.samples.size(), 1000U);
  EXPECT_TRUE(std::ranges::equal(result.samples, other.result().samples, {}, &Sample::index,
                                 &Sample::index));
  for (const std::int64_t quarter : {1, 2, 3}) {
    EXPECT_LT(std::abs(result.samples[250 * quarter].index - quarter * kCount / 4), kCount / 20);
  }
}

}  // namespace
}  // namespace crosstalk
