#include "core/util/units.h"

#include <gmock/gmock.h>

#include "core/plan/dscp.h"
#include "core/util/text.h"
#include "support/plans.h"

namespace crosstalk {
namespace {

using test::error_of;
using testing::HasSubstr;

TEST(Units, ParsesBinaryAndDecimalSizes) {
  EXPECT_EQ(parse_size("32MiB"), 33'554'432U);
  EXPECT_EQ(parse_size(" 1.5 GiB "), 1'610'612'736U);
  EXPECT_EQ(parse_size("256M"), 268'435'456U);  // As in nccl-tests.
  EXPECT_EQ(parse_size("1GB"), 1'000'000'000U);
  EXPECT_EQ(parse_size("16gib"), 17'179'869'184U);
  EXPECT_EQ(parse_size("4096"), 4096U);
}

TEST(Units, RejectsAmbiguousAndInvalidSizes) {
  EXPECT_THAT(error_of([] { parse_size("1Gb"); }), HasSubstr("bits or bytes"));
  for (const char* text : {"", "MiB", "-1", "1,5GiB", "nan", "inf", "1 MiB/s"}) {
    EXPECT_THAT(error_of([&] { parse_size(text); }), HasSubstr("not a size")) << text;
  }
  EXPECT_THAT(error_of([] { parse_size("1e30"); }), HasSubstr("too large"));
}

TEST(Units, DurationsNeedAUnit) {
  EXPECT_EQ(parse_duration("500ms"), 500ms);
  EXPECT_EQ(parse_duration("1.5 s"), 1500ms);
  EXPECT_EQ(parse_duration("20µs"), 20us);
  EXPECT_EQ(parse_duration("2min"), 120s);
  EXPECT_EQ(parse_duration("0"), 0s);
  EXPECT_THAT(error_of([] { parse_duration("10"); }), HasSubstr(R"("10s" or "10ms")"));
}

TEST(Units, RatesAreBitsUnlessTheySayBytes) {
  for (const char* text : {"100G", "100 Gbps", "100gbit/s", "100Gb/s", "100GbE", "100Gb",
                           "100 GBit/s", "100 Gbits/sec", "12.5GB/s"}) {
    EXPECT_EQ(parse_rate(text).per_second, 100e9) << text;
  }
  for (const char* text : {"100GB", "100GBPS", "100GB/S"}) {
    EXPECT_THAT(error_of([&] { parse_rate(text); }), HasSubstr("100Gb/s or 100GB/s")) << text;
  }
  EXPECT_THAT(error_of([] { parse_rate("100"); }), HasSubstr("no unit"));
  for (const char* text : {"0G", "fast"}) {
    EXPECT_THAT(error_of([&] { parse_rate(text); }), HasSubstr("not a rate")) << text;
  }
}

TEST(Units, FormattingKeepsThreeDigitsAcrossUnitBoundaries) {
  EXPECT_EQ(format_time(999'700ns), "1.00 ms");
  EXPECT_EQ(format_time(99'960ns), "100 us");
  EXPECT_EQ(format_time(12'345us), "12.3 ms");
  EXPECT_EQ(format_rate({392.16e9}), "392 Gb/s");
  EXPECT_EQ(format_size(32 * kMiB), "32 MiB");
  EXPECT_EQ(format_size(5000), "5 kB");
  EXPECT_EQ(format_size(30'000'000'000), "30 GB");
  EXPECT_EQ(format_duration(165s), "2.75 min");
  EXPECT_EQ(format_duration(0s), "0 s");
}

TEST(Dscp, NamesFollowTheRfcs) {
  EXPECT_EQ(parse_dscp("cs1"), 8);
  EXPECT_EQ(parse_dscp("AF31"), 26);
  EXPECT_EQ(parse_dscp("AF43"), 38);
  EXPECT_EQ(parse_dscp("EF"), 46);
  EXPECT_EQ(parse_dscp("LE"), 1);
  EXPECT_EQ(parse_dscp("63"), 63);
  EXPECT_EQ(format_dscp(32), "DSCP 32 (CS4)");
}

TEST(Dscp, ATosByteIsExplained) {
  EXPECT_THAT(error_of([] { parse_dscp("106"); }), HasSubstr("ToS byte of DSCP 26"));
  for (const char* text : {"", "-1", "256", "AF51", "CS8"}) {
    EXPECT_THAT(error_of([&] { parse_dscp(text); }), HasSubstr("not a DSCP")) << text;
  }
}

TEST(Text, SuggestsOnlyCloseMatches) {
  const std::vector<std::string> keys{"size", "seed", "transport"};
  EXPECT_EQ(suggest("szie", keys), R"(did you mean "size"?)");
  EXPECT_EQ(suggest("Trasnprt", keys), R"(did you mean "transport"?)");
  EXPECT_EQ(suggest("colour", keys), "choose from size, seed, transport");
}

TEST(Text, ControlCharactersCannotReachATerminal) {
  EXPECT_EQ(quote("a\x1b[2J\n"), R"("a\x1b[2J\x0a")");
}

}  // namespace
}  // namespace crosstalk
