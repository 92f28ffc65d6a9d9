// Fields travel by position, so two programs that disagree about a message misread each other
// without noticing. These tests fail if the messages change and kProtocolVersion does not.

#include <boost/mp11/algorithm.hpp>
#include <boost/pfr/core.hpp>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "core/util/traits.h"
#include "gen/protocol/codec.h"

namespace crosstalk::protocol {
namespace {

struct WireFormat {
  std::uint32_t version = 0;
  std::uint64_t fingerprint = 0;
};

// After changing a message, raise kProtocolVersion and add a line. Never edit a released one.
constexpr auto kWireFormats = std::to_array<WireFormat>({
    {7, 0x63570310c365c74d},
});

// GCC and Clang both print a value that has no name as a cast, such as "(Meaning)40".
template <auto Value>
bool is_enumerator() {
  return std::string_view(__PRETTY_FUNCTION__).find("Value = (") == std::string_view::npos;
}

template <typename Enum>
int enumerator_count() {
  int count = 0;
  boost::mp11::mp_for_each<boost::mp11::mp_iota_c<64>>(
      [&](auto index) { count += is_enumerator<static_cast<Enum>(index())>() ? 1 : 0; });
  return count;
}

template <typename T>
std::string layout_of();

template <typename... Types>
std::string layouts_in(const std::variant<Types...>* /*variant*/) {
  return ((layout_of<Types>() + "|") + ...);
}

template <typename T, std::size_t... Index>
std::string layouts_of_fields(std::index_sequence<Index...> /*fields*/) {
  return ((layout_of<boost::pfr::tuple_element_t<Index, T>>() + ",") + ...);
}

// The types that the codec meets in a T, in order. Names play no part, as on the wire.
template <typename T>
std::string layout_of() {
  if constexpr (std::is_enum_v<T>) {
    return fmt::format("enum{}", enumerator_count<T>());
  } else if constexpr (Is<T, bool>) {
    return "bool";
  } else if constexpr (std::is_floating_point_v<T>) {
    return "real";
  } else if constexpr (std::is_integral_v<T>) {
    return fmt::format("{}{}", std::is_signed_v<T> ? "int" : "uint", 8 * sizeof(T));
  } else if constexpr (Is<T, std::string>) {
    return "text";
  } else if constexpr (Is<T, Secret>) {
    return "nothing";
  } else if constexpr (Is<T, Nanos>) {
    return "nanos";
  } else if constexpr (InstanceOf<T, std::optional>) {
    return layout_of<typename T::value_type>() + "?";
  } else if constexpr (InstanceOf<T, std::vector>) {
    return "[" + layout_of<typename T::value_type>() + "]";
  } else if constexpr (InstanceOf<T, std::variant>) {
    return "<" + layouts_in(static_cast<const T*>(nullptr)) + ">";
  } else if constexpr (std::is_empty_v<T>) {
    return "{}";
  } else {
    return "{" + layouts_of_fields<T>(std::make_index_sequence<boost::pfr::tuple_size_v<T>>()) +
           "}";
  }
}

// 64-bit FNV-1a.
std::uint64_t fingerprint_of_layout(std::string_view layout) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char letter : layout) {
    hash = (hash ^ letter) * 0x100000001b3;
  }
  return hash;
}

TEST(WireFormat, AChangedMessageNeedsANewVersion) {
  const std::uint64_t fingerprint = fingerprint_of_layout(layout_of<Message>());
  EXPECT_EQ(fingerprint, kWireFormats.back().fingerprint) << fmt::format(
      "A message has changed. Raise kProtocolVersion, and add {{{}, {:#x}}} to kWireFormats.",
      kWireFormats.back().version + 1, fingerprint);
  EXPECT_EQ(kProtocolVersion, kWireFormats.back().version);
  EXPECT_EQ(std::ranges::adjacent_find(kWireFormats, std::greater_equal{}, &WireFormat::version),
            kWireFormats.end());
}

enum class SampleColour : std::uint8_t { red, green, blue };
struct SampleMessage {
  std::vector<std::optional<SampleColour>> colours;
  std::variant<Hello, Start> order;
  std::uint16_t port = 0;
};

TEST(WireFormat, TheLayoutShowsEveryNestedFieldAndEnumerator) {
  EXPECT_EQ(layout_of<SampleMessage>(), "{[enum3?],<{}|{nanos,}|>,uint16,}");
}

// The bytes are worked out from MessagePack's specification.
TEST(WireFormat, AMessageIsItsKindAndThenItsFields) {
  using Encoded = std::vector<std::uint8_t>;
  EXPECT_EQ(encode(Hello{}), (Encoded{0x92, 2, 0x90}));
  EXPECT_EQ(encode(Prepare{1, 2, 200}), (Encoded{0x92, 4, 0x93, 1, 2, 0xcc, 200}));
  EXPECT_EQ(encode(Start{1000ns}), (Encoded{0x92, 14, 0x91, 0xcd, 0x03, 0xe8}));
}

}  // namespace
}  // namespace crosstalk::protocol
