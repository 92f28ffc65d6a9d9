#include "gen/commands/estimate_flags.h"

#include <algorithm>
#include <cmath>

#include "core/util/error.h"
#include "gen/scenario/hosts.h"
#include "gen/scenario/workload_keys.h"

namespace crosstalk::scenario {
namespace {

constexpr std::uint32_t kMaxMembers = 1'000'000;
constexpr std::uint32_t kGpusPerHost = 8;
// Of its link, so that storage is not what starves the trainers.
constexpr double kStorageLoad = 0.7;
constexpr double kLongestStageSeconds = 60;

constexpr auto kEstimateFlags = std::to_array<FlagInfo>({
    {"--workers", "", "N", "That shuffle"},
    {"--per-worker", "", "RATE", "What each sends steadily: 100MB/s"},
    {"--link", "", "RATE", "That all of it crosses: 100Gb/s"},
    {"--stage-data", "", "SIZE", "What all workers move in one stage: 30GB"},
    {"--burst-ratio", "", "N", "The peak over the steady rate (4; 1 for ingest)"},
    {"--gpus", "", "N", "That read samples, in place of workers"},
    {"--samples", "", "N", "That each GPU uses in a second"},
    {"--sample-size", "", "SIZE", "Of one sample: 1MB"},
});

Bytes parse_data(const std::string& text) { return parse_size_up_to(text, 1024 * 1024 * kGiB); }

std::string host_range(std::string_view stem, std::uint32_t count) {
  const std::size_t digits = std::max<std::size_t>(std::to_string(count).size(), 2);
  return fmt::format("{}[{:0{}}-{:0{}}]", stem, 1, digits, count, digits);
}

std::string head_of(std::string_view name, std::string_view hosts, std::string_view check,
                    double phase_seconds) {
  return fmt::format(R"(name = "{}"
hosts = "{}"   # put your own here
checks = ["training.slowdown.mean <= 1.15", "{}"]

[plan]
phase = "{:g}s"
)",
                     name, hosts, check, phase_seconds);
}

constexpr std::string_view kTraining = R"(
[[collective]]
name = "training"
size = "32MiB"
dscp = 26
)";

std::string shuffle_scenario(const analysis::LoadEstimate& estimate) {
  const analysis::Pipeline& pipeline = estimate.pipeline;
  if (pipeline.members < 2 || pipeline.members > kMaxHosts) {
    fail("--scenario: each worker is a host in it; give --workers from 2 to {}", kMaxHosts);
  }
  // A stage is the heartbeat's period, and a phase holds a whole number of them.
  const double stage = std::clamp(estimate.stage_seconds.value_or(10), 0.1, kLongestStageSeconds);
  const auto every = std::chrono::round<std::chrono::milliseconds>(from_seconds(stage));
  return head_of("estimated-etl", host_range("worker", pipeline.members),
                 "etl.together.overloaded == false",
                 to_seconds(every * divide_up<std::int64_t>(10'000, every.count()))) +
         fmt::format(R"({}
[[shuffle]]
name = "etl"
engine = "kernel"
rate = "{:.10g}Mb/s"   # of each worker, between the peaks
peak = {:g}
every = "{}ms"
dscp = "CS1"
)",
                     kTraining, pipeline.per_member.per_second / 1e6, pipeline.burst_ratio,
                     every.count());
}

std::string ingest_scenario(const analysis::LoadEstimate& estimate) {
  const analysis::Pipeline& pipeline = estimate.pipeline;
  const auto hosts = [](double count, double minimum) {
    return static_cast<std::uint32_t>(std::clamp(std::ceil(count), minimum, kMaxHosts / 2.0));
  };
  const std::string storage =
      host_range("storage", hosts(estimate.utilization.value_or(0) / kStorageLoad, 1));
  const std::string trainers = host_range("gpu", hosts(1.0 * pipeline.members / kGpusPerHost, 2));
  // Batches of about a tenth of a second.
  const double batch = std::clamp(std::round(pipeline.samples_per_second / 10), 1.0, 1e6);
  return head_of("estimated-ingest", storage + "," + trainers,
                 "ingest.together.starved_share <= 0.01",
                 std::max(10.0, std::ceil(10 * batch / pipeline.samples_per_second))) +
         fmt::format(R"({0}hosts = "{2}"

[[ingest]]
engine = "kernel"
from = "{1}"
to = "{2}"
gpus = {3}
samples = {4:g}
sample_size = {5}
batch = {6:.0f}
)",
                     kTraining, storage, trainers, pipeline.members, pipeline.samples_per_second,
                     pipeline.sample_size, batch);
}

}  // namespace

std::span<const FlagInfo> estimate_flags() { return kEstimateFlags; }

analysis::Pipeline read_pipeline(const FlagValues& given) {
  Problems problems;
  const FlagReader flags(given, problems);
  const bool ingests = flags.has("--gpus") || flags.has("--samples") || flags.has("--sample-size");
  const bool shuffles = flags.has("--workers") || flags.has("--per-worker");
  const bool whole =
      ingests ? flags.has("--gpus") && flags.has("--samples") && flags.has("--sample-size")
              : flags.has("--workers") && flags.has("--per-worker");
  if (ingests == shuffles || !whole) {
    flags.report("estimate",
                 "give either both of `--workers 8 --per-worker 100MB/s`, or all of `--gpus 128 "
                 "--samples 500 --sample-size 1MB`");
  }
  analysis::Pipeline pipeline{.ingests = ingests, .burst_ratio = ingests ? 1.0 : 4.0};
  flags.read(ingests ? "--gpus" : "--workers", pipeline.members, between(1U, kMaxMembers));
  flags.read("--per-worker", pipeline.per_member, parse_rate);
  flags.read("--samples", pipeline.samples_per_second, parse_number);
  flags.read("--sample-size", pipeline.sample_size, parse_data);
  flags.read("--link", pipeline.link, parse_rate);
  flags.read("--stage-data", pipeline.stage_data, parse_data);
  flags.read("--burst-ratio", pipeline.burst_ratio, parse_factor);
  problems.throw_if_any();
  if (ingests) {
    pipeline.per_member = {pipeline.samples_per_second *
                           rate_for(pipeline.sample_size, 1s).per_second};
  }
  return pipeline;
}

std::string scenario_for(const analysis::LoadEstimate& estimate) {
  return fmt::format(
      "# Tests an estimate of {} beside a training job.\n{}", format_rate(estimate.rate),
      estimate.pipeline.ingests ? ingest_scenario(estimate) : shuffle_scenario(estimate));
}

}  // namespace crosstalk::scenario
