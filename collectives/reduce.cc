#include "collectives/reduce.h"

#include <algorithm>
#include <array>

#include "collectives/byte_elements.h"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "collectives/reduce.cc"
#include <hwy/foreach_target.h>
// highway.h must be included after foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace crosstalk::collectives::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 16> kFloats;
constexpr hn::RebindToSigned<decltype(kFloats)> kIntegers;
using Floats = hn::Vec<decltype(kFloats)>;
using Integers = hn::Vec<decltype(kIntegers)>;

// Each format loads one vector of elements into a type that can be added, and stores it again.
struct Float32 {
  using Element = float;
  static Floats load(const Element* from) { return hn::LoadU(kFloats, from); }
  static void store(Floats sum, Element* to) { hn::StoreU(sum, kFloats, to); }
};

struct Int32 {
  using Element = std::int32_t;
  static Integers load(const Element* from) { return hn::LoadU(kIntegers, from); }
  static void store(Integers sum, Element* to) { hn::StoreU(sum, kIntegers, to); }
};

struct Float16 {
  using Element = hwy::float16_t;
  static constexpr hn::Rebind<Element, decltype(kFloats)> kHalves{};
  static Floats load(const Element* from) {
    return hn::PromoteTo(kFloats, hn::LoadU(kHalves, from));
  }
  static void store(Floats sum, Element* to) {
    hn::StoreU(hn::DemoteTo(kHalves, sum), kHalves, to);
  }
};

// A bfloat16 is the upper half of a float. The rounding is done here because some versions of
// Highway truncate.
struct Bfloat16 {
  using Element = std::int16_t;
  static constexpr hn::Rebind<Element, decltype(kFloats)> kHalves{};
  static Floats load(const Element* from) {
    return hn::BitCast(kFloats,
                       hn::ShiftLeft<16>(hn::PromoteTo(kIntegers, hn::LoadU(kHalves, from))));
  }
  static void store(Floats sum, Element* to) {
    const Integers bits = hn::BitCast(kIntegers, sum);
    const Integers odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kIntegers, 1));
    const Integers rounded = hn::Add(hn::Add(bits, odd), hn::Set(kIntegers, 0x7fff));
    hn::StoreU(hn::DemoteTo(kHalves, hn::ShiftRight<16>(rounded)), kHalves, to);
  }
};

// Copies the final, partial vector, padded with zeros.
template <typename Element>
std::array<Element, 16> padded(const Element* from, std::size_t count) {
  std::array<Element, 16> whole{};
  std::copy_n(from, count, whole.begin());
  return whole;
}

template <typename Format>
void add_as(Elements left_bytes, Elements right_bytes, std::span<std::byte> out_bytes) {
  using Element = typename Format::Element;
  const auto* left = reinterpret_cast<const Element*>(left_bytes.data());
  const auto* right = reinterpret_cast<const Element*>(right_bytes.data());
  auto* out = reinterpret_cast<Element*>(out_bytes.data());
  const std::size_t count = out_bytes.size() / sizeof(Element);
  const std::size_t lanes = hn::Lanes(kFloats);
  std::size_t done = 0;
  for (; done + lanes <= count; done += lanes) {
    Format::store(hn::Add(Format::load(left + done), Format::load(right + done)), out + done);
  }
  if (const std::size_t rest = count - done; rest > 0) {
    auto sum = padded(left + done, rest);
    Format::store(
        hn::Add(Format::load(sum.data()), Format::load(padded(right + done, rest).data())),
        sum.data());
    std::copy_n(sum.begin(), rest, out + done);
  }
}

template <typename Format>
std::int64_t count_fractional_as(Elements bytes) {
  using Element = typename Format::Element;
  const auto* elements = reinterpret_cast<const Element*>(bytes.data());
  const std::size_t count = bytes.size() / sizeof(Element);
  const std::size_t lanes = hn::Lanes(kFloats);
  Integers whole = hn::Zero(kIntegers);
  std::size_t done = 0;
  for (; done < count; done += lanes) {
    const Floats values = done + lanes <= count
                              ? Format::load(elements + done)
                              : Format::load(padded(elements + done, count - done).data());
    // A matching lane is all ones, which is -1, so subtracting it counts the match.
    whole = hn::Sub(
        whole, hn::BitCast(kIntegers, hn::VecFromMask(kFloats, hn::Eq(hn::Round(values), values))));
  }
  return static_cast<std::int64_t>(done) - hn::GetLane(hn::SumOfLanes(kIntegers, whole));
}

template <typename Format>
void encode_as(std::span<const std::int32_t> numbers, std::span<std::byte> bytes) {
  using Element = typename Format::Element;
  auto* out = reinterpret_cast<Element*>(bytes.data());
  for (std::size_t done = 0; done < numbers.size(); done += hn::Lanes(kFloats)) {
    const std::size_t count = std::min(numbers.size() - done, hn::Lanes(kFloats));
    std::array<Element, 16> encoded{};
    Format::store(hn::ConvertTo(kFloats, Int32::load(padded(&numbers[done], count).data())),
                  encoded.data());
    std::copy_n(encoded.begin(), count, out + done);
  }
}

}  // namespace

void add_vectors(Datatype type, Elements left, Elements right, std::span<std::byte> out) {
  // The tables of kernels are in the order of Datatype's enumerators.
  constexpr std::array kKernels{add_as<Float32>, add_as<Float16>, add_as<Bfloat16>, add_as<Int32>};
  kKernels.at(static_cast<std::size_t>(type))(left, right, out);
}

std::int64_t count_in_vectors(Datatype type, Elements elements) {
  constexpr std::array kKernels{count_fractional_as<Float32>, count_fractional_as<Float16>,
                                count_fractional_as<Bfloat16>};
  return kKernels.at(static_cast<std::size_t>(type))(elements);
}

void encode_vectors(Datatype type, std::span<const std::int32_t> numbers,
                    std::span<std::byte> out) {
  constexpr std::array kKernels{encode_as<Float32>, encode_as<Float16>, encode_as<Bfloat16>};
  kKernels.at(static_cast<std::size_t>(type))(numbers, out);
}

}  // namespace crosstalk::collectives::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace crosstalk::collectives {

HWY_EXPORT(add_vectors);
HWY_EXPORT(count_in_vectors);
HWY_EXPORT(encode_vectors);

void add(Datatype type, Elements left, Elements right, std::span<std::byte> out) {
  if (element_bytes(type) == 1) {
    add_bytes(type, left, right, out);
  } else {
    HWY_DYNAMIC_DISPATCH(add_vectors)(type, left, right, out);
  }
}

std::int64_t count_fractional(Datatype type, Elements elements) {
  if (element_bytes(type) == 1) {
    return count_fractional_bytes(type, elements);
  }
  return type == Datatype::int32 ? 0 : HWY_DYNAMIC_DISPATCH(count_in_vectors)(type, elements);
}

void encode(Datatype type, std::span<const std::int32_t> numbers, std::span<std::byte> out) {
  if (element_bytes(type) == 1) {
    encode_bytes(type, numbers, out);
  } else if (type == Datatype::int32) {
    std::ranges::copy(std::as_bytes(numbers), out.begin());
  } else {
    HWY_DYNAMIC_DISPATCH(encode_vectors)(type, numbers, out);
  }
}

}  // namespace crosstalk::collectives
#endif
