#include "gen/scenario/plan_table.h"

#include <algorithm>
#include <cctype>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/scenario/toml/key_table.h"

namespace crosstalk::scenario {
namespace {

constexpr Nanos kMaxDuration = 7 * 24h;
constexpr Nanos kMinSamplePeriod = 10ms;

bool is_never(const std::string& text) {
  const std::string word = lowercase(trim(text));
  return word == "never" || word == "false";
}

// Parses "95% for 2s", either part of that alone, or "never".
std::optional<PauseLimit> parse_pause_limit(const std::string& text) {
  if (is_never(text)) {
    return std::nullopt;
  }
  constexpr std::string_view kSeparator = " for ";
  const auto parse_span = duration_between(100ms, 1h);
  PauseLimit limit;
  const std::string_view given = trim(text);
  if (const std::size_t separator = given.find(kSeparator); separator != std::string_view::npos) {
    limit = {parse_share(given.substr(0, separator)),
             parse_span(std::string(given.substr(separator + kSeparator.size())))};
  } else if (given.empty() || std::isdigit(static_cast<unsigned char>(given.front())) == 0) {
    fail(R"({} is not a pause limit; write one such as "95% for 2s", or "never")", quote(text));
  } else if (std::isalpha(static_cast<unsigned char>(given.back())) != 0) {
    limit.span = parse_span(text);
  } else {
    limit.share = parse_share(given);
  }
  return limit;
}

Nanos parse_sample_period(const std::string& text) {
  return is_never(text) ? 0ns : duration_between(kMinSamplePeriod, 1h)(text);
}

KeyTable plan_keys(Timing& timing, Monitoring& monitoring) {
  return {
      {"rounds", into(timing.rounds, between(1U, 10'000U)),
       "Each round runs every workload alone and all of them together. A confidence interval needs "
       "at least 3 rounds."},
      {"phase", into(timing.phase, duration_between(10ms, kMaxDuration)),
       "The measured time of each phase, that is, of a workload alone or of all together.",
       "{}, or longer for five steps of a job, for a shuffle's stages, or for the stated update "
       "intervals of a [switch](switches.md)"},
      {"warmup", into(timing.warmup, duration_between(0s, kMaxDuration)),
       "How long the load runs before the measured time starts.",
       "{}, or the phase if that is shorter"},
      {"deadline", into(timing.deadline, duration_between(100ms, kMaxDuration)),
       "How long samples may take to finish after the phase. Draining the load may take as long "
       "again.",
       "{}, or longer for six steps of a job"},
      {"sample_every", into(monitoring.sample_every, parse_sample_period),
       R"(How often agents read their [counters](counters.md), from 10 ms to 1 h, or `"never"`.)",
       "{}, but between a thousandth and a tenth of the phase"},
      {"abort_paused", into(monitoring.abort_paused, parse_pause_limit),
       "The run stops all load if a port is paused, or pauses its peer, for this share of this "
       "time; see [Counters](counters.md). If you give only the share or only the time, the other "
       R"(keeps its default. `"never"` turns this off.)",
       R"(`"95% for 2s"`)"},
      {"check_paths", into(monitoring.check_paths, parse_boolean),
       "Whether a few packets are sent before any load, to test each class's MTU and DSCP and to "
       "[find the leaves and spines](paths.md)."},
  };
}

}  // namespace

void read_plan_table(const Node& table, Timing& timing, Monitoring& monitoring,
                     Problems& problems) {
  Section section(table, "[plan]", problems);
  read_keys(section, plan_keys(timing, monitoring));
  section.reject_unknown_keys();

  section.set_default("warmup", timing.warmup, std::min(timing.warmup, timing.phase));
  // The default gives between ten and a thousand readings in a phase.
  const Nanos longest = std::max(Monitoring{}.sample_every, timing.phase / 1000);
  section.set_default("sample_every", monitoring.sample_every,
                      std::clamp(timing.phase / 10, kMinSamplePeriod, longest));
}

std::string plan_table_reference() {
  Timing timing;
  Monitoring monitoring;
  return markdown_table(plan_keys(timing, monitoring));
}

}  // namespace crosstalk::scenario
