#include "collectives/payload.h"

#include <algorithm>
#include <cstring>

#include "core/util/random.h"

namespace crosstalk::collectives {
namespace {

constexpr std::uint64_t kPeriod = 4093;
constexpr std::uint64_t kShiftPerIteration = 1237;
constexpr std::uint32_t kMaxInput = 509;
constexpr std::uint32_t kMinInputRange = 8;

std::vector<std::byte> table_of(Datatype type, std::span<const std::int32_t> period,
                                Bytes minimum) {
  const Bytes period_bytes = kPeriod * element_bytes(type);
  std::vector<std::byte> table(round_up(std::max<Bytes>(minimum, 1), period_bytes) +
                               Payload::kPieceBytes);
  encode(type, period, std::span{table}.first(period_bytes));
  for (Bytes first = period_bytes; first < table.size(); first += period_bytes) {
    std::memcpy(&table[first], table.data(), std::min<Bytes>(period_bytes, table.size() - first));
  }
  return table;
}

}  // namespace

Payload::Payload(Datatype type, std::uint32_t rank, std::uint32_t ranks, std::uint64_t seed,
                 Bytes input_bytes)
    : type_(type) {
  // A narrow type cannot hold an exact sum over many ranks. The ranks are then divided into groups,
  // and only one group contributes to each element.
  const auto max_sum = static_cast<std::uint32_t>(largest_exact(type));
  const std::uint32_t groups = divide_up(ranks, std::max(max_sum / kMinInputRange, 1U));
  const std::uint32_t max_input = std::min(kMaxInput, max_sum / divide_up(ranks, groups));
  std::vector<std::int32_t> input(kPeriod);
  std::vector<std::int32_t> expected(kPeriod);
  for (std::uint32_t contributor = 0; contributor < ranks; ++contributor) {
    Random random(derive_seed(seed, contributor));
    for (std::size_t index = contributor % groups; index < kPeriod; index += groups) {
      const auto value = static_cast<std::int32_t>(1 + random.below(max_input));
      expected[index] += value;
      input[index] += contributor == rank ? value : 0;
    }
  }
  input_ = table_of(type, input, input_bytes);
  expected_ = table_of(type, expected, 0);
}

Elements Payload::piece_of(Elements table, std::int64_t iteration, Bytes offset, Bytes size) const {
  const Bytes shift =
      static_cast<std::uint64_t>(iteration) * kShiftPerIteration % kPeriod * element_bytes(type_);
  return table.subspan((offset + shift) % (table.size() - kPieceBytes), size);
}

Elements Payload::input(std::int64_t iteration, Bytes offset, Bytes size) const {
  return piece_of(input_, iteration, offset, size);
}

Elements Payload::result(std::int64_t iteration, Bytes offset, Bytes size) const {
  return piece_of(expected_, iteration, offset, size);
}

std::int64_t Payload::count_wrong(std::int64_t iteration, Bytes offset, Elements found) const {
  const Elements expected = result(iteration, offset, found.size());
  const auto differs = [&](Bytes first, Bytes size) {
    return std::memcmp(&found[first], &expected[first], size) != 0;
  };
  if (!differs(0, found.size())) {
    return 0;
  }
  std::int64_t wrong = 0;
  for (Bytes first = 0; first < found.size(); first += element_bytes(type_)) {
    wrong += differs(first, element_bytes(type_)) ? 1 : 0;
  }
  return wrong;
}

}  // namespace crosstalk::collectives
