#include "collectives/reduce.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/util/random.h"

namespace crosstalk::collectives {
namespace {

// Runs each test with every SIMD instruction set that this CPU has.
class Reduce : public testing::TestWithParam<std::int64_t> {
 protected:
  Reduce() { hwy::SetSupportedTargetsForTest(GetParam()); }
  ~Reduce() override { hwy::SetSupportedTargetsForTest(0); }
};

template <typename Element>
std::vector<Element> sum_of(Datatype type, std::vector<Element> left,
                            const std::vector<Element>& right) {
  add(type, std::as_bytes(std::span{left}), std::as_bytes(std::span{right}),
      std::as_writable_bytes(std::span{left}));
  return left;
}

// Decodes a positive, normal 16-bit float independently of the code under test.
double value_of(std::uint16_t bits, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  return std::ldexp((1 << fraction_bits) + (bits & ((1 << fraction_bits) - 1)),
                    (bits >> fraction_bits) - bias - fraction_bits);
}

TEST_P(Reduce, AddsFloatsAndIntegersAtEveryLength) {
  EXPECT_EQ(hwy::SupportedAndGeneratedTargets().front(), GetParam());
  Random random(1);
  for (std::size_t count = 0; count < 70; ++count) {
    std::vector<std::uint32_t> integers(count);
    std::ranges::generate(integers, [&] { return random.next(); });
    const std::vector<float> floats(integers.begin(), integers.end());
    const auto doubled = sum_of(Datatype::int32, integers, integers);
    const auto raised = sum_of(Datatype::float32, floats, std::vector(count, 1e7F));
    for (std::size_t index = 0; index < count; ++index) {
      EXPECT_EQ(doubled[index], 2 * integers[index]);
      EXPECT_EQ(raised[index], floats[index] + 1e7F);
    }
  }
}

TEST_P(Reduce, HalfPrecisionSumsAreWithinOneUlp) {
  Random random(2);
  for (const auto& [type, fraction_bits] :
       {std::pair{Datatype::float16, 10}, {Datatype::bfloat16, 7}}) {
    std::vector<std::uint16_t> left(1001);
    std::vector<std::uint16_t> right(left.size());
    for (auto* side : {&left, &right}) {
      std::ranges::generate(*side, [&] { return 0x3e00 + random.below(0x800); });
    }
    const auto sums = sum_of(type, left, right);
    for (std::size_t index = 0; index < sums.size(); ++index) {
      const double exact =
          value_of(left[index], fraction_bits) + value_of(right[index], fraction_bits);
      const double ulp = std::ldexp(1, std::ilogb(exact) - fraction_bits);
      const double error = std::abs(value_of(sums[index], fraction_bits) - exact);
      EXPECT_LE(error, type == Datatype::bfloat16 ? ulp / 2 : ulp);
    }
  }
}

TEST_P(Reduce, WholeNumbersAreEncodedExactlyAndFractionsAreCounted) {
  for (const auto& [type, fraction_bits] :
       {std::pair{Datatype::float16, 10}, {Datatype::bfloat16, 7}}) {
    const std::vector<std::int32_t> numbers{1, 2, 3, 77, 255, 5, 6, 7, 8, 9, largest_exact(type)};
    std::vector<std::uint16_t> encoded(numbers.size());
    encode(type, numbers, std::as_writable_bytes(std::span{encoded}));
    for (std::size_t index = 0; index < numbers.size(); ++index) {
      EXPECT_EQ(value_of(encoded[index], fraction_bits), numbers[index]);
    }
    EXPECT_EQ(count_fractional(type, std::as_bytes(std::span{encoded})), 0);
    encoded[0] ^= 1;
    encoded[9] ^= 1;
    EXPECT_EQ(count_fractional(type, std::as_bytes(std::span{encoded})), 2);
  }
  const std::vector floats{1.0F, 0.5F, NAN, 8e6F, 1e-30F};
  EXPECT_EQ(count_fractional(Datatype::float32, std::as_bytes(std::span{floats})), 3);
}

INSTANTIATE_TEST_SUITE_P(Each, Reduce, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& each) { return hwy::TargetName(each.param); });

}  // namespace
}  // namespace crosstalk::collectives
