// Fields travel by position, so two programs that disagree about a message would misread each other
// without noticing. These tests check that such a difference changes the protocol's version.

#include <gtest/gtest.h>

#include <set>

#include "gen/protocol/codec.h"
#include "gen/protocol/layout.h"

namespace crosstalk::protocol {
namespace {

enum class SampleColour : std::uint8_t { red, green, blue };
enum class FewerColours : std::uint8_t { red, green };

template <typename Colour, typename PortNumber>
struct SampleMessage {
  std::vector<std::optional<Colour>> colours;
  std::variant<Hello, Start> command;
  PortNumber port{};
};
using SampleLayout = SampleMessage<SampleColour, std::uint16_t>;

struct TwoPorts {
  std::uint16_t source = 0;
  std::uint16_t destination = 0;
};

TEST(WireFormat, TheLayoutShowsEveryNestedFieldAndEnumerator) {
  EXPECT_EQ(layout_of<SampleLayout>(), "{[enum3?],<{}|{nanos,}|>,uint16,}");
}

TEST(WireFormat, AChangedFieldEnumOrRevisionChangesTheVersion) {
  const std::set versions{
      version_of_layout(layout_of<SampleLayout>(), 1),
      version_of_layout(layout_of<SampleLayout>(), 2),
      version_of_layout(layout_of<SampleMessage<FewerColours, std::uint16_t>>(), 1),
      version_of_layout(layout_of<SampleMessage<SampleColour, std::uint32_t>>(), 1),
      version_of_layout(layout_of<SampleMessage<SampleColour, TwoPorts>>(), 1)};
  EXPECT_EQ(versions.size(), 5);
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
