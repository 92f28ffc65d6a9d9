#include "collectives/payload.h"

#include <algorithm>

#include "core/random.h"

namespace crosstalk::collectives {
namespace {

constexpr std::uint64_t kPeriod = 4093;
constexpr std::uint64_t kShiftPerIteration = 1237;
// The sum over 16,384 ranks stays below kWholeFrom.
constexpr std::uint64_t kLargestInput = 509;
// From here up a float has no bits for a fraction.
constexpr float kWholeFrom = 0x1p23F;

// Calls visit(table's part, elements before it) until `count` elements are covered.
template <typename Visit>
void for_each_period(std::span<const float> table, std::uint64_t position, std::size_t count,
                     Visit visit) {
  for (std::size_t done = 0; done < count;) {
    const std::size_t first = (position + done) % kPeriod;
    const std::size_t length = std::min(kPeriod - first, count - done);
    visit(table.subspan(first, length), done);
    done += length;
  }
}

}  // namespace

Payload::Payload(std::uint32_t rank, std::uint32_t ranks, std::uint64_t seed)
    : input_(kPeriod), expected_(kPeriod) {
  for (std::uint32_t contributor = 0; contributor < ranks; ++contributor) {
    Random random(derive_seed(seed, contributor));
    for (std::size_t i = 0; i < kPeriod; ++i) {
      const auto value = static_cast<float>(1 + random.below(kLargestInput));
      expected_[i] += value;
      if (contributor == rank) {
        input_[i] = value;
      }
    }
  }
}

std::uint64_t Payload::position(std::uint64_t element, std::int64_t iteration) {
  return element + static_cast<std::uint64_t>(iteration) * kShiftPerIteration;
}

void Payload::write_input(std::uint64_t position, std::span<float> out) const {
  for_each_period(input_, position, out.size(), [&](auto input, std::size_t done) {
    std::ranges::copy(input, out.subspan(done).begin());
  });
}

void Payload::add_input(std::uint64_t position, std::span<const float> partial,
                        std::span<float> out) const {
  for_each_period(input_, position, out.size(), [&](auto input, std::size_t done) {
    add(input, partial.subspan(done, input.size()), out.subspan(done, input.size()));
  });
}

std::int64_t Payload::count_wrong(std::uint64_t position, std::span<const float> result) const {
  int wrong = 0;
  for_each_period(expected_, position, result.size(), [&](auto expected, std::size_t done) {
    for (std::size_t i = 0; i < expected.size(); ++i) {
      wrong += result[done + i] != expected[i] ? 1 : 0;
    }
  });
  return wrong;
}

void add(std::span<const float> left, std::span<const float> right, std::span<float> out) {
  for (std::size_t i = 0; i < out.size(); ++i) {
    out[i] = left[i] + right[i];
  }
}

std::int64_t count_fractional(std::span<const float> partial) {
  int fractional = 0;
  for (const float value : partial) {
    fractional += (value + kWholeFrom) - kWholeFrom != value ? 1 : 0;
  }
  return fractional;
}

}  // namespace crosstalk::collectives
