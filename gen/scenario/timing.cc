#include "gen/scenario/timing.h"

#include <algorithm>
#include <cctype>

#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::scenario {
namespace {

constexpr Nanos kLongestTime = 7 * 24h;
constexpr Nanos kMinSamplePeriod = 10ms;

bool is_never(const std::string& text) {
  const std::string word = lowercase(trim(text));
  return word == "never" || word == "false";
}

// "95% for 2s", or either part alone.
std::optional<PauseLimit> parse_pause_limit(const std::string& text) {
  if (is_never(text)) {
    return std::nullopt;
  }
  constexpr std::string_view kFor = " for ";
  const auto span = duration_between(100ms, 1h);
  PauseLimit limit;
  const std::string_view given = trim(text);
  if (const std::size_t middle = given.find(kFor); middle != std::string_view::npos) {
    limit = {parse_share(given.substr(0, middle)),
             span(std::string(given.substr(middle + kFor.size())))};
  } else if (given.empty() || std::isdigit(static_cast<unsigned char>(given.front())) == 0) {
    fail(R"({} is no limit; write one such as "95% for 2s", or "never")", quote(text));
  } else if (std::isalpha(static_cast<unsigned char>(given.back())) != 0) {
    limit.span = span(text);
  } else {
    limit.share = parse_share(given);
  }
  return limit;
}

}  // namespace

void read_plan_table(Section& section, Timing& timing, Monitoring& monitoring) {
  section.read("rounds", timing.rounds, between(1U, 10'000U));
  section.read("phase", timing.phase, duration_between(10ms, kLongestTime));
  timing.warmup = std::min(timing.warmup, timing.phase);
  section.read("warmup", timing.warmup, duration_between(0s, kLongestTime));
  section.read("deadline", timing.deadline, duration_between(100ms, kLongestTime));

  // Ten to a thousand readings in a phase.
  monitoring.sample_every = std::clamp(timing.phase / 10, kMinSamplePeriod,
                                       std::max(monitoring.sample_every, timing.phase / 1000));
  section.read("sample_every", monitoring.sample_every, [](const std::string& text) {
    return is_never(text) ? 0ns : duration_between(kMinSamplePeriod, 1h)(text);
  });
  section.read("abort_paused", monitoring.abort_paused, parse_pause_limit);
  section.read("check_paths", monitoring.check_paths, parse_boolean);
}

}  // namespace crosstalk::scenario
