// Measures how often a verdict is wrong. It feeds thousands of modelled runs, whose faults are
// known, to the real counter recorder and analysis. The manual's page on verdicts has the counts.

#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <iostream>
#include <map>

#include "analysis/format/table.h"
#include "core/util/random.h"
#include "core/util/text.h"
#include "gen/counters/recorder.h"
#include "support/each_seed.h"
#include "support/modelled_run.h"

namespace crosstalk::test {
namespace {

using analysis::Verdict;

constexpr Nanos kScrapePeriod = 250ms;
constexpr Nanos kDrain = 200ms;

// Each run draws one value from each of these three enumerations.
enum class FabricFault : std::uint8_t {
  healthy,
  shared_queue,
  starved_ring,
  slow_links,
  crc_errors,
  discards
};
enum class HostFault : std::uint8_t {
  sound,
  slow_shuffle_cores,
  short_delivery,
  slow_ring_cores,
  wrong_speed
};
enum class CounterFault : std::uint8_t {
  sound,
  slow,
  zero_scrape,
  cached_scrape,
  too_slow,
  stale,
  reset,
  silent,
  missing
};

constexpr std::array kFabricFaultNames{"healthy",    "shared queue", "starved ring",
                                       "slow links", "CRC errors",   "discards"};
constexpr std::array kHostFaultNames{"sound", "slow shuffle cores", "short delivery",
                                     "slow ring cores", "wrong link speed"};
constexpr std::array kCounterFaultNames{"sound",           "slow",     "a scrape of zeros",
                                        "a cached scrape", "too slow", "stale",
                                        "reset",           "silent",   "missing"};

struct Case {
  FabricFault fabric = FabricFault::healthy;
  HostFault hosts = HostFault::sound;
  CounterFault counters = CounterFault::sound;

  // One bad scrape, or counters that update only every second or two, still support a verdict.
  bool has_sound_evidence() const {
    return hosts == HostFault::sound && counters <= CounterFault::cached_scrape;
  }
  std::string text() const {
    return fmt::format("fabric: {}; hosts: {}; counters: {}",
                       kFabricFaultNames.at(static_cast<std::size_t>(fabric)),
                       kHostFaultNames.at(static_cast<std::size_t>(hosts)),
                       kCounterFaultNames.at(static_cast<std::size_t>(counters)));
  }
};

double uniform(Random& random, double minimum, double maximum) {
  return minimum + (maximum - minimum) * random.fraction();
}

// Returns the first enumerator, which means no fault, half of the time.
template <typename Enum>
Enum draw(Random& random, std::size_t count) {
  return static_cast<Enum>(random.below(2) == 0 ? 0 : 1 + random.below(count - 1));
}

// Models one switch with a port for each host. Its counters are far from zero when the run starts.
// The fabric's errors and the exporter's fault both begin in one round's phase together.
class ModelledSwitch {
 public:
  ModelledSwitch(const Case& truth, const ModelledRun& run, Random& random)
      : truth_(truth),
        run_(run),
        bad_round_(static_cast<std::uint32_t>(random.below(run.timing.rounds))),
        bad_host_(static_cast<std::uint32_t>(random.below(run.hosts))),
        error_at_(from_seconds(uniform(random, 0, to_seconds(run.timing.phase)))),
        exporter_fault_at_(from_seconds(uniform(random, 0.05, 0.9) * to_seconds(run.timing.phase))),
        errors_(1 + random.below(50)) {
    if (truth.counters == CounterFault::slow || truth.counters == CounterFault::too_slow) {
      update_period_ = from_seconds(truth.counters == CounterFault::slow ? uniform(random, 0.5, 2)
                                                                         : uniform(random, 15, 60));
    }
    now_ = from_seconds(uniform(random, 3600, 3700));
  }

  // Scrapes the switch through one phase, as the controller would.
  std::vector<CounterTrace> record_phase(const Phase& phase) {
    const Nanos begin = now_ + run_.timing.warmup;
    const Nanos end = run_.timing.phase + kDrain;
    in_faulty_phase_ = phase.together() && phase.round == bad_round_;
    if (in_faulty_phase_) {
      errors_since_ = begin + error_at_;
      exporter_fault_since_ = begin + exporter_fault_at_;
    }
    loads_.push_back({now_, begin + end});
    recorder_.begin_phase();
    Nanos at = -run_.timing.warmup - 100ms;
    for (; at < end; at += kScrapePeriod) {
      recorder_.add(at, scrape_at(begin + at));
    }
    recorder_.end_load(end);
    recorder_.add(at = end, scrape_at(begin + end));
    while (const auto next = recorder_.next_read_time()) {
      at = std::max(at + 1ms, *next);
      recorder_.add(at, scrape_at(begin + at));
    }
    now_ = begin + at + 500ms;
    return recorder_.traces();
  }

 private:
  std::uint64_t true_value(CounterKind counter_kind, std::uint32_t host, Nanos time) const {
    constexpr std::uint64_t kOldErrors = 500;
    if (is_bytes(counter_kind)) {
      Nanos loaded = 1h;
      for (const auto& [begin, end] : loads_) {
        loaded += std::clamp(time, begin, end) - begin;
      }
      return static_cast<std::uint64_t>(0.4 * bytes_in(loaded, run_.link));
    }
    const bool has_fault =
        truth_.fabric ==
        (counter_kind == CounterKind::crc_errors ? FabricFault::crc_errors : FabricFault::discards);
    return kOldErrors + (has_fault && host == bad_host_ && time >= errors_since_ ? errors_ : 0);
  }

  // The value that the exporter reports, which its fault may make wrong.
  std::uint64_t reported_value(CounterKind counter_kind, std::uint32_t host, Nanos time) const {
    const bool exporter_is_faulty = in_faulty_phase_ && time >= exporter_fault_since_;
    const bool is_first_faulty_scrape =
        exporter_is_faulty && time < exporter_fault_since_ + kScrapePeriod;
    if (truth_.counters == CounterFault::zero_scrape && is_first_faulty_scrape) {
      return 0;
    }
    if (truth_.counters == CounterFault::cached_scrape && is_first_faulty_scrape) {
      time -= 600ms;
    } else if (truth_.counters == CounterFault::stale && exporter_is_faulty) {
      time = exporter_fault_since_;
    }
    const std::uint64_t value = true_value(counter_kind, host, time - time % update_period_);
    return truth_.counters == CounterFault::reset && time >= exporter_fault_since_
               ? value - true_value(counter_kind, host,
                                    std::min(exporter_fault_since_, time - time % update_period_))
               : value;
  }

  std::vector<counters::Reading> scrape_at(Nanos time) const {
    std::vector<counters::Reading> readings;
    if (truth_.counters == CounterFault::silent && in_faulty_phase_ &&
        time >= exporter_fault_since_) {
      return readings;
    }
    for (std::uint32_t host = 0; host < run_.hosts; ++host) {
      for (const CounterKind counter_kind :
           {CounterKind::bytes_sent, CounterKind::crc_errors, CounterKind::discards_out}) {
        readings.push_back({.id = {{true, "leaf", fmt::format("p{}", host + 1)}, counter_kind},
                            .name = std::string(name_of(counter_kind)),
                            .peer = fmt::format("h{}", host + 1),
                            .value = reported_value(counter_kind, host, time)});
      }
    }
    return readings;
  }

  Case truth_;
  const ModelledRun& run_;
  std::uint32_t bad_round_;
  std::uint32_t bad_host_;
  Nanos error_at_;
  Nanos exporter_fault_at_;
  std::uint64_t errors_;
  Nanos update_period_ = 1ns;

  counters::Recorder recorder_{kScrapePeriod, std::nullopt};
  Nanos now_{};  // The time since the switch started.
  std::vector<analysis::Span> loads_;
  bool in_faulty_phase_ = false;
  Nanos errors_since_ = Nanos::max();
  Nanos exporter_fault_since_ = Nanos::max();
};

void apply_fabric(FabricFault fabric, Random& random, ModelledRun& run) {
  run.ring_share_in_burst = uniform(random, 0.9, 0.97);
  if (fabric == FabricFault::shared_queue) {
    run.ring_share_in_burst = uniform(random, 0.4, 0.7);
  } else if (fabric == FabricFault::starved_ring) {
    run.ring_share_in_burst = uniform(random, 0.05, 0.3);
  } else if (fabric == FabricFault::slow_links) {
    run.link_speed = uniform(random, 0.25, 0.75);
  }
}

void apply_hosts(HostFault hosts, Random& random, ModelledRun& run) {
  if (hosts == HostFault::slow_shuffle_cores) {
    run.shuffle_speed = uniform(random, 0.03, 0.3) * run.link_speed;
  } else if (hosts == HostFault::short_delivery) {
    run.shuffle_speed = uniform(random, 0.1, 0.75) * run.load;
    run.shuffle_cores_show_it = false;
  } else if (hosts == HostFault::slow_ring_cores) {
    run.ring_speed = uniform(random, 0.2, 0.7) * run.link_speed;
  } else if (hosts == HostFault::wrong_speed) {
    run.link_speed = run.ring_speed = run.shuffle_speed = uniform(random, 1.5, 4);
  }
}

analysis::Summary run_case(const Case& truth, std::uint64_t seed, Random& random) {
  constexpr std::array kLinks{20e6, 100e6, 25e9, 100e9, 400e9, 800e9};
  ModelledRun run{
      .seed = seed,
      .hosts = static_cast<std::uint32_t>(3 + random.below(4)),
      .link = {kLinks.at(random.below(kLinks.size()))},
      .timing = {.rounds = static_cast<std::uint32_t>(3 + random.below(3))},
      .load = uniform(random, 0.04, 0.4),
      .checks = {"training.slowdown.in_burst <= 1.25", "training.alone.ceiling_share >= 0.85",
                 "training.together.counters.link_errors == 0",
                 "training.together.counters.discards == 0"},
      .noise = uniform(random, 0.002, 0.03)};
  apply_fabric(truth.fabric, random, run);
  apply_hosts(truth.hosts, random, run);
  ModelledSwitch device(truth, run, random);
  if (truth.counters != CounterFault::missing) {
    run.counters = [&](const Phase& phase) { return device.record_phase(phase); };
  }
  return run.summarize();
}

std::pair<Case, analysis::Summary> run_drawn_case(std::uint64_t seed) {
  Random random(derive_seed(seed, 1));
  const Case truth{draw<FabricFault>(random, kFabricFaultNames.size()),
                   draw<HostFault>(random, kHostFaultNames.size()),
                   draw<CounterFault>(random, kCounterFaultNames.size())};
  return {truth, run_case(truth, seed, random)};
}

// Whether the values alone meet the four limits, ignoring their intervals, bounds and validity.
bool values_meet_limits(const analysis::Summary& summary) {
  const auto value = [&](std::size_t check) {
    return summary.checks[check].metric.value.value_or(0);
  };
  return value(0) <= 1.25 && value(1) >= 0.85 && value(2) == 0 && value(3) == 0;
}

struct VerdictCounts {
  std::map<Verdict, int> by_verdict;
  int runs = 0;
  int met_limits = 0;

  void add(const analysis::Summary& summary) {
    ++by_verdict[summary.verdict];
    ++runs;
    met_limits += values_meet_limits(summary) ? 1 : 0;
  }
  std::vector<std::string> row(const std::string& title) {
    return {title,
            std::to_string(runs),
            std::to_string(met_limits),
            std::to_string(by_verdict[Verdict::pass]),
            std::to_string(by_verdict[Verdict::inconclusive]),
            std::to_string(by_verdict[Verdict::fail])};
  }
};

std::int64_t run_count() {
  constexpr std::int64_t kDefaultRuns = 2400;
  const char* given = std::getenv("CAMPAIGN_RUNS");
  return given != nullptr ? parse_integer(given).value_or(kDefaultRuns) : kDefaultRuns;
}

TEST(Campaign, NothingFaultyOrUntestedPassesAndHealthyFabricsDo) {
  // The key is whether the fabric is healthy, and whether the evidence is sound.
  std::map<std::pair<bool, bool>, VerdictCounts> counts;
  std::map<std::string, VerdictCounts> unexpected;
  for_each_seed(run_count(), run_drawn_case, [&](std::uint64_t seed, const auto& result) {
    const auto& [truth, summary] = result;
    const bool healthy = truth.fabric == FabricFault::healthy;
    const bool sound = truth.has_sound_evidence();
    counts[{healthy, sound}].add(summary);
    EXPECT_TRUE(summary.verdict != Verdict::pass || (healthy && sound))
        << "seed " << seed << ": " << truth.text();
    const Verdict expected = healthy ? Verdict::pass : Verdict::fail;
    if (sound ? summary.verdict != expected : healthy && summary.verdict == Verdict::fail) {
      unexpected[truth.text()].add(summary);
    }
  });
  VerdictCounts& healthy = counts[{true, true}];
  VerdictCounts& healthy_but_unsound = counts[{true, false}];
  VerdictCounts& faulty = counts[{false, true}];
  VerdictCounts& faulty_but_unsound = counts[{false, false}];
  analysis::Table table(1);
  table.add_row({"", "runs", "looked fine", "pass", "inconclusive", "fail"});
  table.add_row(healthy.row("healthy, sound evidence"));
  table.add_row(healthy_but_unsound.row("healthy, unsound evidence"));
  table.add_row(faulty.row("faulty, sound evidence"));
  table.add_row(faulty_but_unsound.row("faulty, unsound evidence"));
  for (auto& [text, case_counts] : unexpected) {
    table.add_row(case_counts.row("of those, " + text));
  }
  std::cout << table.text();
  EXPECT_LE(healthy.by_verdict[Verdict::fail] + healthy_but_unsound.by_verdict[Verdict::fail],
            0.01 * (healthy.runs + healthy_but_unsound.runs));
  EXPECT_GE(healthy.by_verdict[Verdict::pass], 0.9 * healthy.runs);
  EXPECT_GE(faulty.by_verdict[Verdict::fail], 0.9 * faulty.runs);
  EXPECT_GE(faulty_but_unsound.met_limits, 0.1 * faulty_but_unsound.runs)
      << "weak evidence must really hide faults";
}

}  // namespace
}  // namespace crosstalk::test
