#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/model/shuffle_size.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/import/replay.h"

namespace crosstalk::records {
namespace {

constexpr std::size_t kMaxListedStages = 20;
constexpr std::size_t kMaxWeights = 16;
constexpr double kNegligibleShare = 0.001;
constexpr Nanos kMaxIdleTime = 2s;
constexpr Nanos kMaxReplayTime = 120s;
constexpr Nanos kMinStageTime = 10ms;
// A smaller burst would not give every connection a byte on a large testbed.
constexpr Bytes kMinBurstBytes = 64 * kKiB;

double bytes_between_hosts(const SparkStage& stage) {
  double total = 0;
  for (const auto& [host, own] : stage.hosts) {
    total += own.received;
  }
  return total;
}

[[noreturn]] void fail_without_traffic(const SparkRecord& spark) {
  if (spark.local_bytes + spark.remote_bytes == 0) {
    fail(
        "the Spark job read no shuffle in its {}, so there is no network traffic to replay; its "
        "reads from storage "
        "can be modelled with [[ingest]]",
        count_of(spark.tasks, "task"));
  }
  fail(
      "the Spark job ran on {}, and none of its {} of shuffle crossed a network, so there is no "
      "traffic to "
      "replay; import a log from a cluster",
      count_of(spark.hosts.size(), "host"), format_size(spark.local_bytes + spark.remote_bytes));
}

std::vector<const SparkStage*> largest_stages(const SparkRecord& spark, Record& notes) {
  std::vector<std::pair<double, const SparkStage*>> by_size;
  double total = 0;
  for (const SparkStage& stage : spark.stages) {
    total += by_size.emplace_back(bytes_between_hosts(stage), &stage).first;
  }
  if (total < 1) {
    fail_without_traffic(spark);
  }
  std::ranges::sort(by_size, std::greater{});
  std::vector<const SparkStage*> kept;
  double kept_bytes = 0;
  for (const auto& [bytes, stage] : by_size) {
    if (kept.empty() || (kept.size() < kMaxListedStages && bytes >= kNegligibleShare * total)) {
      kept.push_back(stage);
      kept_bytes += bytes;
    }
  }
  if (kept.size() < by_size.size()) {
    notes.assumptions.push_back(
        fmt::format("Only the {} largest of the {} stages with remote reads are replayed. They "
                    "have {} of the bytes.",
                    kept.size(), by_size.size(), format_share(kept_bytes / total)));
  }
  if (total < 0.99 * static_cast<double>(spark.remote_bytes)) {
    notes.assumptions.push_back(fmt::format(
        "Executors share hosts, so {} of the remote bytes are taken to have crossed the network.",
        format_share(total / static_cast<double>(spark.remote_bytes))));
  }
  std::ranges::sort(kept);  // This restores the order of their starts.
  return kept;
}

// If there are too many hosts, these range evenly from the busiest to the least busy.
std::vector<std::uint32_t> representative_hosts(const SparkRecord& spark,
                                                std::span<const SparkStage* const> stages,
                                                std::size_t max_hosts, Record& notes) {
  std::map<std::uint32_t, double> received;
  for (const SparkStage* stage : stages) {
    for (const auto& [host, own] : stage->hosts) {
      received[host] += own.received;
    }
  }
  std::vector<std::uint32_t> hosts;
  std::ranges::transform(received, std::back_inserter(hosts),
                         [](const auto& each) { return each.first; });
  if (hosts.size() <= max_hosts) {
    std::ranges::sort(hosts, {}, [&](std::uint32_t host) { return spark.hosts[host]; });
    return hosts;
  }
  std::ranges::stable_sort(hosts, std::greater{},
                           [&](std::uint32_t host) { return received[host]; });
  std::vector<std::uint32_t> chosen(max_hosts);
  for (std::size_t index = 0; index < max_hosts; ++index) {
    chosen[index] = hosts[index * hosts.size() / max_hosts];
  }
  notes.assumptions.push_back(
      fmt::format("{} of the job's {} hosts stand for all of them, starting with the busiest. Each "
                  "keeps its own load.",
                  max_hosts, hosts.size()));
  return chosen;
}

// The weights have a mean of 1. Returns their mean before that.
double set_weights(const SparkStage& stage, std::span<const std::uint32_t> hosts,
                   double StageHost::* bytes, std::vector<double>& weights) {
  for (const std::uint32_t host : hosts) {
    const auto own = stage.hosts.find(host);
    weights.push_back(own == stage.hosts.end() ? 0 : own->second.*bytes);
  }
  const double mean =
      std::reduce(weights.begin(), weights.end()) / static_cast<double>(weights.size());
  for (double& weight : weights) {
    weight = mean > 0 ? weight / mean : 1;
  }
  return mean;
}

// Each stage keeps the size and spacing of its bursts, and has fewer of them.
void shorten(SparkReplay& replay, Record& notes) {
  const double share = to_seconds(kMaxReplayTime) / to_seconds(replay.period);
  notes.assumptions.push_back(
      fmt::format("The stages would take {}, so each is cut to {} of its bursts and its time.",
                  format_time(replay.period), format_share(share)));
  replay.period = {};
  for (Stage& stage : replay.stages) {
    const auto bursts = static_cast<std::uint32_t>(std::ceil(share * stage.bursts));
    stage.size = stage.size / stage.bursts * bursts;
    stage.bursts = bursts;
    stage.start = std::chrono::round<std::chrono::milliseconds>(
        from_seconds(share * to_seconds(stage.start)));
    stage.duration = std::max<Nanos>(std::chrono::round<std::chrono::milliseconds>(
                                         from_seconds(share * to_seconds(stage.duration))),
                                     kMinStageTime);
    replay.period = std::max(replay.period, stage.start + stage.duration);
  }
}

}  // namespace

SparkReplay replay_spark(const SparkRecord& spark, std::size_t max_hosts, Record& notes) {
  const std::vector<const SparkStage*> stages = largest_stages(spark, notes);
  const std::vector<std::uint32_t> hosts =
      representative_hosts(spark, stages, std::min(max_hosts, kMaxWeights), notes);
  SparkReplay replay;
  std::ranges::transform(hosts, std::back_inserter(replay.hosts),
                         [&](std::uint32_t host) { return spark.hosts[host]; });
  Nanos removed = stages.front()->start;
  for (const SparkStage* recorded : stages) {
    removed += std::max(recorded->start - removed - replay.period - kMaxIdleTime, 0ns);
    Stage stage{.start = recorded->start - removed,
                .duration = std::max(recorded->duration, kMinStageTime)};
    const double size = set_weights(*recorded, hosts, &StageHost::received, stage.reads);
    set_weights(*recorded, hosts, &StageHost::written, stage.writes);
    stage.size = static_cast<Bytes>(std::clamp<double>(size, kMinBurstBytes, kMaxBurstSize));
    stage.bursts =
        static_cast<std::uint32_t>(std::min<Bytes>(recorded->bursts, stage.size / kMinBurstBytes));
    replay.period = std::max(replay.period, stage.start + stage.duration);
    replay.stages.push_back(std::move(stage));
    replay.stage_ids.push_back(recorded->id);
  }
  if (replay.period < spark.duration * 9 / 10) {
    notes.assumptions.push_back(
        fmt::format("The job took {}. The replay leaves out most of the time without a shuffle, so "
                    "it shows the slowdown during {} of shuffles.",
                    format_time(spark.duration), format_time(replay.period)));
  }
  if (replay.period > kMaxReplayTime) {
    shorten(replay, notes);
  }
  // The last burst must be able to finish within the period.
  replay.period = std::chrono::ceil<std::chrono::seconds>(replay.period + 1s);
  notes.assumptions.emplace_back(
      "Each wave of tasks fetches its data as one burst, from the other hosts in proportion to "
      "what they wrote. Reads from "
      "storage are not replayed.");
  return replay;
}

}  // namespace crosstalk::records
