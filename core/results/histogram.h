#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "core/util/clock.h"

// A log-linear histogram of durations. A bucket is at most 1/64 as wide as the values in it, and
// recording never allocates.

namespace crosstalk {

class Histogram {
 public:
  struct Bucket {
    Nanos floor{};
    std::int64_t count = 0;
  };

  void record(Nanos duration) { ++counts_[index_of(duration)]; }
  void merge(std::span<const Bucket> buckets);

  std::vector<Bucket> buckets() const;  // Returns the non-empty buckets in ascending order.
  std::int64_t count() const;
  // Returns the middle of the bucket that holds the quantile, by the nearest-rank method. The
  // histogram must not be empty.
  Nanos quantile(double share) const;

 private:
  static constexpr int kPrecisionBits = 6;
  static constexpr std::size_t kBucketsPerOctave = std::size_t{1} << kPrecisionBits;

  static std::size_t index_of(Nanos duration) {
    const auto value = static_cast<std::uint64_t>(std::max(duration, Nanos::zero()).count());
    const int shift = 63 - kPrecisionBits - std::countl_zero(value | kBucketsPerOctave);
    return shift * kBucketsPerOctave + (value >> shift);
  }
  static int shift_of(std::size_t index);
  static Nanos floor_of(std::size_t index);

  std::vector<std::int64_t> counts_ =
      std::vector<std::int64_t>((64 - kPrecisionBits) * kBucketsPerOctave);
};

}  // namespace crosstalk
