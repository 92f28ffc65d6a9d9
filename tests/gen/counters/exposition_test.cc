#include "gen/counters/exposition.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "gen/counters/switch_metrics.h"
#include "support/plans.h"

namespace crosstalk::counters {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> read(std::string_view text,
                              std::vector<SwitchMetric> metrics = default_switch_metrics()) {
  std::vector<std::string> lines;
  for (const Reading& each :
       ExpositionReader({.name = "leaf", .metrics = std::move(metrics)}).read(text)) {
    lines.push_back(fmt::format("{} {} {} [{}] {}", each.id.port.text(),
                                name_of(each.id.counter_kind), each.id.priority, each.peer,
                                each.value));
  }
  return lines;
}

constexpr std::string_view kSample =
    "# HELP switch_bytes_sent Bytes.\r\n"
    "switch_bytes_sent_total{port=\"a\",peer=\"x \\\"y\\\",}\",} 18446744073709551615 "
    "1700000000\r\n"
    "\n"
    "switch_paused_seconds_total{ switch=\"s\", port=\"b\", priority=\"3\" } 1.5e-3 # {id=\"1\"} "
    "1\n"
    "switch_crc_errors_total{port=\"a\"} NaN\n"
    "switch_oversize_total{port=\"a\"} +Inf\n"
    "switch_discards_out_total{port=\"a\",priority=\"9\"} 1\n"
    "process_cpu_seconds_total -4\n"
    "# EOF";

TEST(Exposition, BothTextFormatsAreReadAndInvalidCountsAreSkipped) {
  EXPECT_THAT(read(kSample), ElementsAre(R"(leaf/a bytes_sent -1 [x "y",}] 18446744073709551615)",
                                         "s/b paused_ns 3 [] 1500000"));
}

// AddressSanitizer detects a failure of this test.
TEST(Exposition, NothingIsReadPastTheEndOfTheResponse) {
  const std::string_view text = "switch_bytes_sent_total{port=\"a\"} 1\nother NaN\n";
  const std::vector<char> unterminated(text.begin(), text.end());
  EXPECT_THAT(read({unterminated.data(), unterminated.size()}),
              ElementsAre("leaf/a bytes_sent -1 [] 1"));
}

TEST(Exposition, ASelectorPicksByLabelAndPriorityAndSumsTheRest) {
  EXPECT_THAT(
      read("q{port=\"a\",queue=\"UC3\",core=\"0\"} 5\nq{port=\"a\",queue=\"UC3\",core=\"1\"} 6\n"
           "q{port=\"a\",queue=\"MC3\"} 70\nPFC_4_RX{port=\"a\"} 2\nPFC_44_RX{port=\"a\"} 9\n",
           {parse_switch_metric("discards_out", R"(q{queue="UC{priority}"})"),
            parse_switch_metric("paused_us", "PFC_{priority}_RX")}),
      ElementsAre("leaf/a paused_ns 4 [] 2000", "leaf/a discards_out 3 [] 11"));
}

TEST(Exposition, AListOfMetricsIsSummedInAnyOrderAndNoSampleCountsTwice) {
  const std::vector<SwitchMetric> list{parse_switch_metric("discards_out", "tail"),
                                       parse_switch_metric("discards_out", "wred"),
                                       parse_switch_metric("discards_out", R"(wred{port="a"})")};
  for (const char* text :
       {"tail{port=\"a\"} 5\nwred{port=\"a\"} 7\n", "wred{port=\"a\"} 7\ntail{port=\"a\"} 5\n"}) {
    EXPECT_THAT(read(text, list), ElementsAre("leaf/a discards_out -1 [] 12"));
  }
}

TEST(Exposition, OneTimeInTwoUnitsOrFromTwoSubscriptionsCountsOnce) {
  EXPECT_THAT(read("switch_paused_us_total{port=\"a\"} 2000000\n"
                   "switch_paused_seconds_total{port=\"a\"} 2\n"
                   "switch_crc_errors_total{port=\"a\",subscription_name=\"x\"} 3\n"
                   "switch_crc_errors_total{port=\"a\",subscription_name=\"y\"} 3\n"),
              ElementsAre("leaf/a paused_ns -1 [] 2000000000", "leaf/a crc_errors -1 [] 3"));
}

std::string errors_at(std::string_view labels, int count) {
  return fmt::format("switch_crc_errors_total{{{}}} {}\n", labels, count);
}

TEST(Exposition, PortsOfDifferentSwitchesAreKeptApartByDefault) {
  for (const char* label : {"source", "target", "instance", "hostname", "device"}) {
    EXPECT_THAT(read(errors_at(fmt::format(R"(port="e1",{}="s1:57400")", label), 5) +
                     errors_at(fmt::format(R"(port="e1",{}="s2:57400")", label), 7)),
                ElementsAre("s1/e1 crc_errors -1 [] 5", "s2/e1 crc_errors -1 [] 7"));
  }
  EXPECT_THAT(
      read(errors_at(R"(port="e1",source="s:1")", 5) + errors_at(R"(port="e1",source="s:2")", 7)),
      ElementsAre("s/e1 crc_errors -1 [] 5", "s:2/e1 crc_errors -1 [] 7"));
  // One switch keeps the scenario's name, and a label that describes a port names no switch.
  EXPECT_THAT(read(errors_at(R"(port="e1",source="s1",host="h1")", 5) +
                   errors_at(R"(port="e2",source="s1",host="h2")", 7)),
              ElementsAre("leaf/e1 crc_errors -1 [] 5", "leaf/e2 crc_errors -1 [] 7"));
  EXPECT_THAT(test::error_of([] {
                read(errors_at(R"(port="e1",box="s1",peer="h1")", 5) +
                     errors_at(R"(port="e1",box="s2",peer="h2")", 7));
              }),
              HasSubstr("set labels.switch"));
}

TEST(Exposition, ASwitchKeepsItsNameWhileAnotherIsMissing) {
  ExpositionReader reader({.name = "leaf", .metrics = default_switch_metrics()});
  reader.read(errors_at(R"(port="e1",source="s1")", 5) + errors_at(R"(port="e1",source="s2")", 7));
  EXPECT_EQ(reader.read(errors_at(R"(port="e1",source="s2")", 7)).at(0).id.port.text(), "s2/e1");
}

TEST(Exposition, AMalformedEmptyOrTruncatedResponseIsAnError) {
  const auto error_in = [](std::string_view text) { return test::error_of([&] { read(text); }); };
  EXPECT_THAT(error_in("up 1\n<html>\n"), HasSubstr("line 2"));
  EXPECT_THAT(error_in("up 1\n"), HasSubstr("has no metric"));
  EXPECT_THAT(error_in(""), HasSubstr("has no metric"));
  EXPECT_THAT(error_in("switch_bytes_sent_total{port=\"a\"} 12"), HasSubstr("middle of a line"));
}

RC_GTEST_PROP(Exposition, CorruptTextGivesEitherAnErrorOrReadings, ()) {
  std::string text(kSample);
  for (int changes = *rc::gen::inRange(1, 6); changes > 0; --changes) {
    text.replace(*rc::gen::inRange<std::size_t>(0, text.size()), *rc::gen::inRange(0, 3),
                 std::string(1, *rc::gen::elementOf(std::string("{}\"\\=,\n #e-9\xff"))));
  }
  std::size_t readings = 0;
  const std::string error = test::error_of([&] { readings = read(text).size(); });
  RC_ASSERT(error.empty() == (readings > 0));
}

}  // namespace
}  // namespace crosstalk::counters
