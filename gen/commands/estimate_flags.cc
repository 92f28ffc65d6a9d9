#include "gen/commands/estimate_flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/util/error.h"
#include "gen/scenario/hosts.h"
#include "gen/scenario/workloads/common_keys.h"

namespace crosstalk::scenario {
namespace {

constexpr std::uint32_t kMaxMembers = 1'000'000;
constexpr std::uint32_t kGpusPerHost = 8;
// The scenario has enough storage hosts to keep each below this share of its link, so that storage
// is not the bottleneck.
constexpr double kMaxStorageLoad = 0.7;
constexpr double kMaxStageSeconds = 60;

constexpr auto kEstimateFlags = std::to_array<FlagInfo>({
    {"--workers", "", "N", "Number of ETL workers that shuffle data"},
    {"--per-worker", "", "RATE", "Steady rate that each worker sends, such as 100MB/s"},
    {"--link", "", "RATE", "Speed of the link that all the traffic crosses, such as 100Gb/s"},
    {"--stage-data", "", "SIZE", "Data that all workers move in one stage, such as 30GB"},
    {"--burst-ratio", "", "N", "Peak rate divided by steady rate (default: 4, or 1 with --gpus)"},
    {"--gpus", "", "N", "Number of GPUs that read training samples, instead of --workers"},
    {"--samples", "", "N", "Samples that each GPU reads per second"},
    {"--sample-size", "", "SIZE", "Size of one sample, such as 1MB"},
});

Bytes parse_data(const std::string& text) { return parse_size_up_to(text, 1024 * 1024 * kGiB); }

std::string host_range(std::string_view prefix, std::uint32_t count) {
  const std::size_t digits = std::max<std::size_t>(std::to_string(count).size(), 2);
  return fmt::format("{}[{:0{}}-{:0{}}]", prefix, 1, digits, count, digits);
}

std::string scenario_header(std::string_view name, std::string_view hosts, std::string_view check,
                            double phase_seconds) {
  return fmt::format(R"(name = "{}"
hosts = "{}"   # replace with your own hosts
checks = ["training.slowdown.mean <= 1.15", "{}"]

[plan]
phase = "{:g}s"
)",
                     name, hosts, check, phase_seconds);
}

constexpr std::string_view kTrainingTable = R"(
[[collective]]
name = "training"
size = "32MiB"
dscp = 26
)";

std::string shuffle_scenario(const analysis::LoadEstimate& estimate) {
  const analysis::Pipeline& pipeline = estimate.pipeline;
  if (pipeline.members < 2 || pipeline.members > kMaxHosts) {
    fail("--scenario: the scenario needs one host for each worker; give --workers from 2 to {}",
         kMaxHosts);
  }
  // The load peaks once in each stage, and a phase lasts a whole number of stages.
  const double stage = std::clamp(estimate.stage_seconds.value_or(10), 0.1, kMaxStageSeconds);
  const auto every = std::chrono::round<std::chrono::milliseconds>(from_seconds(stage));
  return scenario_header("estimated-etl", host_range("worker", pipeline.members),
                         "etl.together.overloaded == false",
                         to_seconds(every * divide_up<std::int64_t>(10'000, every.count()))) +
         fmt::format(R"({}
[[shuffle]]
name = "etl"
engine = "kernel"
rate = "{:.10g}Mb/s"   # each worker's rate between the peaks
peak = {:g}
every = "{}ms"
dscp = "CS1"
)",
                     kTrainingTable, pipeline.per_member.per_second / 1e6, pipeline.burst_ratio,
                     every.count());
}

std::string ingest_scenario(const analysis::LoadEstimate& estimate) {
  const analysis::Pipeline& pipeline = estimate.pipeline;
  const auto hosts = [](double count, double minimum) {
    return static_cast<std::uint32_t>(std::clamp(std::ceil(count), minimum, kMaxHosts / 2.0));
  };
  const std::string storage =
      host_range("storage", hosts(estimate.utilization.value_or(0) / kMaxStorageLoad, 1));
  const std::string trainers = host_range("gpu", hosts(1.0 * pipeline.members / kGpusPerHost, 2));
  // Each batch holds about a tenth of a second of samples.
  const double batch = std::clamp(std::round(pipeline.samples_per_second / 10), 1.0, 1e6);
  return scenario_header("estimated-ingest", storage + "," + trainers,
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
                     kTrainingTable, storage, trainers, pipeline.members,
                     pipeline.samples_per_second, pipeline.sample_size, batch);
}

}  // namespace

std::span<const FlagInfo> estimate_flags() { return kEstimateFlags; }

analysis::Pipeline read_pipeline(const FlagValues& given) {
  Problems problems;
  const FlagReader flags(given, problems);
  const bool is_ingest =
      flags.has("--gpus") || flags.has("--samples") || flags.has("--sample-size");
  const bool is_shuffle = flags.has("--workers") || flags.has("--per-worker");
  const bool has_required_flags =
      is_ingest ? flags.has("--gpus") && flags.has("--samples") && flags.has("--sample-size")
                : flags.has("--workers") && flags.has("--per-worker");
  if (is_ingest == is_shuffle || !has_required_flags) {
    flags.report("estimate",
                 "give either both of `--workers 8 --per-worker 100MB/s`, or all of `--gpus 128 "
                 "--samples 500 --sample-size 1MB`");
  }
  analysis::Pipeline pipeline{.is_ingest = is_ingest, .burst_ratio = is_ingest ? 1.0 : 4.0};
  flags.read(is_ingest ? "--gpus" : "--workers", pipeline.members, between(1U, kMaxMembers));
  flags.read("--per-worker", pipeline.per_member, parse_rate);
  flags.read("--samples", pipeline.samples_per_second, parse_number);
  flags.read("--sample-size", pipeline.sample_size, parse_data);
  flags.read("--link", pipeline.link, parse_rate);
  flags.read("--stage-data", pipeline.stage_data, parse_data);
  flags.read("--burst-ratio", pipeline.burst_ratio, parse_factor);
  problems.throw_if_any();
  if (is_ingest) {
    pipeline.per_member = {pipeline.samples_per_second *
                           rate_for(pipeline.sample_size, 1s).per_second};
  }
  return pipeline;
}

std::string scenario_for(const analysis::LoadEstimate& estimate) {
  return fmt::format(
      "# Tests an estimate of {} beside a training job.\n{}", format_rate(estimate.rate),
      estimate.pipeline.is_ingest ? ingest_scenario(estimate) : shuffle_scenario(estimate));
}

}  // namespace crosstalk::scenario
