// Reads Spark event logs. Bytes cross the network in the stage that reads them. A log does not name
// their senders, so they are shared out by what each host wrote.

#include <algorithm>
#include <cmath>
#include <set>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/import/formats.h"
#include "gen/import/spark_events.h"

namespace crosstalk::records {
namespace {

using BytesByHost = std::map<std::uint32_t, double>;

// The default of spark.reducer.maxSizeInFlight.
constexpr double kBytesInFlightPerTask = 48 * kMiB;
constexpr double kMaxBurstsInStage = 1000;

Nanos from_millis(std::uint64_t millis) { return std::chrono::milliseconds(millis); }

class SparkLogReader final : public RecordReader {
 public:
  void read(InputFile& file, Record& record) override {
    if (file.name().ends_with(".compact")) {
      record.warnings.emplace_back(
          "The log has been compacted, which removes the events of finished jobs.");
    }
    record.damaged += file.for_each_line([&](std::string_view line) {
      if (const auto event = parse_spark_line(line)) {
        add(*event);
      } else {
        ++record.damaged;
      }
    });
  }

  void finish(const RecordHints& /*hints*/, Record& record) override {
    spark_.executors = executors_.size();
    spark_.duration = from_millis(last_finish_ - std::min(first_launch_, last_finish_));
    std::vector<std::pair<std::uint64_t, const StageTotals*>> started;
    std::set<std::uint64_t> ids;
    for (const auto& [key, stage] : stages_) {
      if (stage.tasks > 0) {
        ids.insert(key.first);
        started.emplace_back(key.first, &stage);
      }
    }
    spark_.stage_count = ids.size();
    std::ranges::stable_sort(started, {}, [](const auto& each) { return each.second->launched; });
    for (const auto& [id, stage] : started) {
      if (stage->remote_bytes > 0) {
        spark_.stages.push_back(describe(id, *stage));
      }
      if (stage->written_bytes > 0) {
        writer_by_size_[stage->written_bytes] = stage;
        add_writes(*stage, earlier_writes_);
      }
    }
    record.spark = std::move(spark_);
  }

 private:
  struct HostTotals {
    Bytes remote_bytes = 0;
    Bytes written_bytes = 0;
    std::set<std::uint32_t> executors;  // Those that read from others.
  };
  struct StageTotals {
    std::uint64_t tasks = 0;
    std::uint64_t launched = UINT64_MAX;
    std::uint64_t finished = 0;
    Bytes remote_bytes = 0;
    std::uint64_t remote_blocks = 0;
    Bytes read_bytes = 0;
    Bytes written_bytes = 0;
    std::vector<std::uint64_t> parents;
    std::map<std::uint32_t, HostTotals> hosts;
  };

  static std::uint32_t number_of(const std::string& name,
                                 std::map<std::string, std::uint32_t>& numbers) {
    return numbers.try_emplace(name, numbers.size()).first->second;
  }

  void add(const SparkEvent& event) {
    using enum SparkEvent::Kind;
    if (event.kind == application) {
      if (application_id_.value_or(event.application_id) != event.application_id) {
        fail("it is the log of another application than an earlier file; import one at a time");
      }
      application_id_ = event.application_id;
      spark_.application = event.application;
    } else if (event.kind == executor) {
      cores_[number_of(event.executor, executors_)] = std::max<std::uint64_t>(event.cores, 1);
    } else if (event.kind == stage) {
      stages_[{event.stage, event.attempt}].parents = event.parents;
    } else if (event.kind == task) {
      add_task(event);
    }
    require_few_entries(stages_.size() + executors_.size() + hosts_.size() + stage_entries_,
                        "stages and executors");
  }

  void add_task(const SparkEvent& task) {
    StageTotals& stage = stages_[{task.stage, task.attempt}];
    ++stage.tasks;
    ++spark_.tasks;
    if (task.launched > 0) {
      stage.launched = std::min(stage.launched, task.launched);
      stage.finished = std::max({stage.finished, task.finished, task.launched});
      first_launch_ = std::min(first_launch_, stage.launched);
      last_finish_ = std::max(last_finish_, stage.finished);
    }
    stage.remote_bytes += task.remote_bytes;
    stage.remote_blocks += task.remote_blocks;
    stage.read_bytes += task.remote_bytes + task.local_bytes;
    stage.written_bytes += task.written_bytes;
    spark_.remote_bytes += task.remote_bytes;
    spark_.local_bytes += task.local_bytes;
    const std::uint32_t executor = number_of(task.executor, executors_);
    const std::uint32_t host = number_of(task.host, hosts_);
    if (host == spark_.hosts.size()) {
      spark_.hosts.push_back(task.host);
    }
    if (task.remote_bytes + task.written_bytes > 0) {
      const auto [entry, is_new] = stage.hosts.try_emplace(host);
      entry->second.remote_bytes += task.remote_bytes;
      entry->second.written_bytes += task.written_bytes;
      const bool is_new_reader =
          task.remote_bytes > 0 && entry->second.executors.insert(executor).second;
      stage_entries_ += is_new || is_new_reader ? 1 : 0;
    }
  }

  static void add_writes(const StageTotals& stage, BytesByHost& writes) {
    for (const auto& [host, totals] : stage.hosts) {
      if (totals.written_bytes > 0) {
        writes[host] += static_cast<double>(totals.written_bytes);
      }
    }
  }

  // With adaptive execution a stage's parents are skipped copies of the stages that wrote. The
  // writer is then the one that wrote as much as was read, or else all earlier ones count.
  BytesByHost writes_for(const StageTotals& stage) const {
    BytesByHost writes;
    for (const std::uint64_t parent : stage.parents) {
      for (auto attempt = stages_.lower_bound({parent, 0});
           attempt != stages_.end() && attempt->first.first == parent; ++attempt) {
        add_writes(attempt->second, writes);
      }
    }
    if (const auto writer = writer_by_size_.find(stage.read_bytes);
        writer != writer_by_size_.end()) {
      writes.clear();
      add_writes(*writer->second, writes);
    }
    return writes.empty() ? earlier_writes_ : writes;
  }

  SparkStage describe(std::uint64_t id, const StageTotals& totals) {
    const std::uint64_t launched = std::min(totals.launched, totals.finished);
    SparkStage stage{id,
                     totals.tasks,
                     totals.remote_bytes,
                     totals.remote_blocks,
                     from_millis(launched - std::min(first_launch_, launched)),
                     from_millis(totals.finished - launched)};
    double written = 0;
    for (const auto& [host, bytes] : writes_for(totals)) {
      stage.hosts[host].written = bytes;
      written += bytes;
      require_few_entries(++described_hosts_, "hosts of stages");
    }
    double slots = 0;
    double readers = 0;
    double executors = 0;
    for (const auto& [host, own] : totals.hosts) {
      const auto count = static_cast<double>(own.executors.size());
      // Some of the remote bytes come from other executors on the same host.
      const double share = written > 0 ? stage.hosts[host].written / written
                                       : 1 / static_cast<double>(spark_.hosts.size());
      const double on_host = count > 1 ? share * (1 - 1 / count) / (1 - share / count) : 0;
      stage.hosts[host].received =
          spark_.hosts.size() > 1 ? static_cast<double>(own.remote_bytes) * (1 - on_host) : 0;
      for (const std::uint32_t executor : own.executors) {
        slots += static_cast<double>(cores_.try_emplace(executor, 1).first->second);
      }
      readers += count > 0 ? 1 : 0;
      executors += count;
    }
    // Each wave of tasks fetches when it starts, and again for as long as it has more to fetch.
    const auto tasks = static_cast<double>(totals.tasks);
    const double fetches =
        std::ceil(static_cast<double>(totals.remote_bytes) / tasks / kBytesInFlightPerTask);
    stage.bursts =
        static_cast<std::uint32_t>(std::min(std::ceil(tasks / slots) * fetches, kMaxBurstsInStage));
    if (totals.remote_bytes > largest_stage_) {
      largest_stage_ = totals.remote_bytes;
      spark_.tasks_per_host =
          static_cast<std::uint32_t>(std::clamp(std::min(slots, tasks) / readers, 1.0, 1024.0));
      spark_.executors_per_host = static_cast<std::uint32_t>(std::lround(executors / readers));
    }
    return stage;
  }

  SparkRecord spark_;
  std::optional<std::string> application_id_;
  std::map<std::string, std::uint32_t> hosts_;
  std::map<std::string, std::uint32_t> executors_;
  std::map<std::uint32_t, std::uint64_t> cores_;                           // By executor.
  std::map<std::pair<std::uint64_t, std::uint64_t>, StageTotals> stages_;  // By number and attempt.
  std::size_t stage_entries_ = 0;
  std::uint64_t first_launch_ = UINT64_MAX;
  std::uint64_t last_finish_ = 0;
  // These describe the stages that finish() has passed.
  std::map<Bytes, const StageTotals*> writer_by_size_;
  BytesByHost earlier_writes_;
  Bytes largest_stage_ = 0;
  std::size_t described_hosts_ = 0;
};

// The first line of a later part may be torn, and Databricks begins with an event of its own.
bool is_spark_log(std::string_view head) {
  return head.substr(0, kMiB).find("\"Event\"") != std::string_view::npos &&
         head.find("SparkListener") != std::string_view::npos;
}

}  // namespace

Format spark_format() {
  return {RecordFormat::spark, "a Spark event log", is_spark_log, new_reader<SparkLogReader>};
}

}  // namespace crosstalk::records
