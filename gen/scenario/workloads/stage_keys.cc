#include "gen/scenario/workloads/stage_keys.h"

#include "core/model/stages.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "etl/burst_tracker.h"
#include "gen/scenario/workloads/tcp_keys.h"

namespace crosstalk::scenario {
namespace {

constexpr std::size_t kMaxStages = 1000;

KeyReader into_weights(std::vector<double>& weights) {
  return with_each_item([&weights](const Node& item) {
    weights.push_back(trim(item.text) == "0" ? 0 : parse_number(item.text));
  });
}

KeyTable stage_keys(Stage& stage) {
  return {
      {"start", into(stage.start, duration_between(0s, 24h)),
       "When the stage starts, counted from the start of the period."},
      {"duration", into(stage.duration, duration_between(kMinPeriod, 24h)),
       "The time over which its bursts are spread.", "required"},
      {"size", into(stage.size, parse_burst_size),
       "The mean of what the hosts receive in the stage.", "required"},
      {"bursts", into(stage.bursts, between(1U, kMaxBurstsPerPeriod)),
       "The number of equal bursts."},
      {"reads", into_weights(stage.reads),
       "A weight for each host, in proportion to what it receives. The list is repeated if there "
       "are more hosts.",
       "equal"},
      {"writes", into_weights(stage.writes),
       "Weights like `reads`. A receiver's data comes from the other hosts in these proportions.",
       "equal"},
  };
}

}  // namespace

Stage read_stage(Section& section) {
  Stage stage;
  read_keys(section, stage_keys(stage));
  section.require("duration", R"("10s")");
  section.require("size", R"("1GiB")");
  return stage;
}

std::string stage_reference() {
  Stage stage;
  return markdown_table(stage_keys(stage));
}

void apply_stages(Section& section, ShuffleSpec& spec) {
  for (const char* key : {"burst", "load", "from", "to", "skew", "incast", "arrivals", "stragglers",
                          "straggler_delay", "peak", "aim", "staging"}) {
    section.allow_only_if(key, false,
                          "`stages` already says who sends how much, and when; remove this key");
  }
  if (spec.stages.empty() || spec.stages.size() > kMaxStages ||
      bursts_per_period(spec) > kMaxBurstsPerPeriod) {
    section.report("stages", fmt::format("write 1 to {} stages, with up to {} bursts in all",
                                         kMaxStages, kMaxBurstsPerPeriod));
  }
  Nanos end = kMinPeriod;
  for (const Stage& stage : spec.stages) {
    end = std::max(end, stage.start + stage.duration);
  }
  section.set_default("every", spec.every, end);
  section.allow_only_if(
      "every", spec.every >= end,
      fmt::format("the last stage ends after {}; write that or more", format_duration(end)));
  spec.burst = mean_stage_burst(spec, 1);
  section.set_default("in_flight", spec.in_flight, etl::BurstTracker::kMaxInFlight);
}

}  // namespace crosstalk::scenario
