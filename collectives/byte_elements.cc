#include "collectives/byte_elements.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace crosstalk::collectives {
namespace {

// One of the Open Compute Project's 8-bit floating-point formats. Sums saturate, as NCCL's do.
class Float8 {
 public:
  Float8(int fraction_bits, std::size_t finite_codes) {
    const int bias = (1 << (6 - fraction_bits)) - 1;
    for (int code = 0; magnitudes_.size() < finite_codes; ++code) {
      const int exponent = code >> fraction_bits;
      const int fraction = code - (exponent << fraction_bits);
      magnitudes_.push_back(std::ldexp(fraction + (exponent > 0 ? 1 << fraction_bits : 0),
                                       std::max(exponent, 1) - bias - fraction_bits));
    }
    for (std::size_t pair = 0; pair < sums_.size(); ++pair) {
      sums_[pair] = encode(value_of(static_cast<std::byte>(pair >> 8)) +
                           value_of(static_cast<std::byte>(pair)));
    }
  }

  // Infinity counts as not a number.
  double value_of(std::byte element) const {
    const auto code = std::to_integer<std::size_t>(element & ~kSign);
    const double magnitude = code < magnitudes_.size() ? magnitudes_[code] : NAN;
    return (element & kSign) == kSign ? -magnitude : magnitude;
  }

  // Rounds to the nearest value, and to the even one of two.
  std::byte encode(double value) const {
    if (std::isnan(value)) {
      return ~kSign;
    }
    const double magnitude = std::min(std::abs(value), magnitudes_.back());
    std::size_t code = std::ranges::lower_bound(magnitudes_, magnitude) - magnitudes_.begin();
    if (code > 0) {
      const double excess = magnitudes_[code] - magnitude;
      const double shortfall = magnitude - magnitudes_[code - 1];
      code -= shortfall < excess || (shortfall == excess && code % 2 == 1) ? 1 : 0;
    }
    return static_cast<std::byte>(code) | (value < 0 ? kSign : std::byte{});
  }

  std::byte sum_of(std::byte left, std::byte right) const {
    return sums_[std::to_integer<std::size_t>(left) << 8 | std::to_integer<std::size_t>(right)];
  }

 private:
  static constexpr std::byte kSign{0x80};

  std::vector<double> magnitudes_;  // Indexed by the code without its sign.
  std::array<std::byte, 1 << 16> sums_{};
};

// Returns null for an integer type. A payload is encoded before any load, so the tables are built
// by then.
const Float8* float_format_of(Datatype type) {
  if (type == Datatype::float8_e4m3) {
    static const Float8 e4m3(3, 127);
    return &e4m3;
  }
  if (type == Datatype::float8_e5m2) {
    static const Float8 e5m2(2, 124);
    return &e5m2;
  }
  return nullptr;
}

}  // namespace

void add_bytes(Datatype type, Elements left, Elements right, std::span<std::byte> out) {
  if (const Float8* format = float_format_of(type)) {
    std::ranges::transform(left, right, out.begin(), [format](std::byte one, std::byte other) {
      return format->sum_of(one, other);
    });
  } else {
    std::ranges::transform(left, right, out.begin(), [](std::byte one, std::byte other) {
      return static_cast<std::byte>(std::to_integer<int>(one) + std::to_integer<int>(other));
    });
  }
}

std::int64_t count_fractional_bytes(Datatype type, Elements elements) {
  const Float8* format = float_format_of(type);
  return format == nullptr ? 0 : std::ranges::count_if(elements, [format](std::byte element) {
    const double value = format->value_of(element);
    return std::floor(value) != value;
  });
}

void encode_bytes(Datatype type, std::span<const std::int32_t> numbers, std::span<std::byte> out) {
  const Float8* format = float_format_of(type);
  std::ranges::transform(numbers, out.begin(), [format](std::int32_t number) {
    return format != nullptr ? format->encode(number) : static_cast<std::byte>(number);
  });
}

}  // namespace crosstalk::collectives
