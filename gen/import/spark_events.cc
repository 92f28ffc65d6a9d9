#include "gen/import/spark_events.h"

#include <algorithm>
#include <array>

#include "core/util/text.h"

namespace crosstalk::records {
namespace {

using Kind = SparkEvent::Kind;

constexpr auto kEventKinds = std::to_array<std::pair<std::string_view, Kind>>({
    {"\"SparkListenerTaskEnd\"", Kind::task},
    {"\"SparkListenerStageCompleted\"", Kind::stage},
    {"\"SparkListenerExecutorAdded\"", Kind::executor},
    {"\"SparkListenerApplicationStart\"", Kind::application},
});

constexpr auto kTexts = std::to_array<std::pair<std::string_view, std::string SparkEvent::*>>({
    {"/App Name", &SparkEvent::application},
    {"/App ID", &SparkEvent::application_id},
    {"/Executor ID", &SparkEvent::executor},
    {"/Executor Info/Host", &SparkEvent::host},
    {"/Task Info/Executor ID", &SparkEvent::executor},
    {"/Task Info/Host", &SparkEvent::host},
});

constexpr auto kNumbers = std::to_array<std::pair<std::string_view, std::uint64_t SparkEvent::*>>({
    {"/Executor Info/Total Cores", &SparkEvent::cores},
    {"/Stage ID", &SparkEvent::stage},
    {"/Stage Attempt ID", &SparkEvent::attempt},
    {"/Stage Info/Stage ID", &SparkEvent::stage},
    {"/Stage Info/Stage Attempt ID", &SparkEvent::attempt},
    {"/Task Info/Launch Time", &SparkEvent::launched},
    {"/Task Info/Finish Time", &SparkEvent::finished},
    {"/Task Metrics/Shuffle Read Metrics/Remote Bytes Read", &SparkEvent::remote_bytes},
    {"/Task Metrics/Shuffle Read Metrics/Remote Blocks Fetched", &SparkEvent::remote_blocks},
    {"/Task Metrics/Shuffle Read Metrics/Local Bytes Read", &SparkEvent::local_bytes},
    {"/Task Metrics/Shuffle Write Metrics/Shuffle Bytes Written", &SparkEvent::written_bytes},
});

// This is above any time until the year 2100, and any task's bytes.
constexpr std::uint64_t kMaxValue = std::uint64_t{1} << 42;
constexpr std::size_t kMaxTextLength = 255;
constexpr std::size_t kMaxParents = 64;

}  // namespace

void SparkEvent::on_value(std::string_view path, std::string_view text) {
  for (const auto& [known, member] : kNumbers) {
    if (path == known) {
      this->*member = whole_number(text).value_or(kMaxValue);
      has_invalid_number |= this->*member >= kMaxValue;
    }
  }
  for (const auto& [known, member] : kTexts) {
    if (path == known) {
      this->*member = text.substr(0, kMaxTextLength);
    }
  }
  if (path == "/Stage Info/Parent IDs/#" && parents.size() < kMaxParents) {
    parents.push_back(whole_number(text).value_or(0));
  }
}

std::optional<SparkEvent> parse_spark_line(std::string_view line) {
  line = trim(line);
  SparkEvent event;
  // Spark writes the name first, but a tool may have sorted the keys.
  const std::string_view name = line.substr(std::min(line.find("\"Event\""), line.size()), 48);
  for (const auto& [known, kind] : kEventKinds) {
    event.kind = name.find(known) != std::string_view::npos ? kind : event.kind;
  }
  const bool is_whole = event.kind == Kind::other
                            ? line.empty() || (line.starts_with('{') && line.ends_with('}'))
                            : read_json(line, event) && !event.has_invalid_number;
  return is_whole ? std::optional(std::move(event)) : std::nullopt;
}

}  // namespace crosstalk::records
