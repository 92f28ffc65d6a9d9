#include "core/results/histogram.h"

#include <numeric>

namespace crosstalk {

int Histogram::shift_of(std::size_t index) {
  return std::max(0, static_cast<int>(index / kBucketsPerOctave) - 1);
}

Nanos Histogram::floor_of(std::size_t index) {
  const int shift = shift_of(index);
  return Nanos{static_cast<std::int64_t>((index - shift * kBucketsPerOctave) << shift)};
}

void Histogram::merge(std::span<const Bucket> buckets) {
  for (const Bucket& bucket : buckets) {
    counts_[index_of(bucket.floor)] += bucket.count;
  }
}

std::vector<Histogram::Bucket> Histogram::buckets() const {
  std::vector<Bucket> used;
  for (std::size_t index = 0; index < counts_.size(); ++index) {
    if (counts_[index] > 0) {
      used.push_back({floor_of(index), counts_[index]});
    }
  }
  return used;
}

std::int64_t Histogram::count() const { return std::reduce(counts_.begin(), counts_.end()); }

Nanos Histogram::quantile(double share) const {
  const double wanted = std::max(1.0, share * static_cast<double>(count()));
  std::size_t index = 0;
  std::int64_t seen = counts_[0];
  while (static_cast<double>(seen) < wanted && index + 1 < counts_.size()) {
    seen += counts_[++index];
  }
  const Nanos width{std::int64_t{1} << shift_of(index)};
  return floor_of(index) + width / 2;
}

}  // namespace crosstalk
