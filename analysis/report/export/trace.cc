// Writes a run in Chrome's Trace Event Format. Each workload is a process, and its ranks are
// threads.

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/report/export/exports.h"
#include "analysis/report/export/summary_json.h"

namespace crosstalk::analysis {
namespace {

constexpr std::size_t kPhasesProcess = 1;
constexpr std::size_t kCountersProcess = 2;
constexpr std::size_t kFirstWorkloadProcess = 3;

std::string micros(Nanos time) { return fmt::format("{:.3f}", real(time.count()) / 1e3); }

class TraceWriter {
 public:
  TraceWriter(const RunHeader& run, std::ostream& out) : plan_(run.plan), out_(out) {
    out_ << fmt::format(
        R"({{"displayTimeUnit":"ms","otherData":{{"name":{},"complete":{},"emulated":{}}},"traceEvents":[)",
        json_string(plan_.name), run.state == RunState::complete, is_emulated(plan_));
    name("process", kPhasesProcess, 0, is_emulated(plan_) ? "phases (emulated)" : "phases");
    name("process", kCountersProcess, 0, "counters");
    std::size_t threads = kFirstWorkloadProcess + plan_.workloads.size();
    for (const WorkloadPlan& workload : plan_.workloads) {
      const std::size_t process = kFirstWorkloadProcess + first_threads_.size();
      first_threads_.push_back(threads);
      name("process", process, 0, workload.name);
      for (const std::string& rank : rank_names(plan_, workload)) {
        name("thread", process, threads++, rank);
      }
    }
  }

  void add(const PhaseRecord& record, const SampleReader& read) {
    const Nanos lasted = std::max(record.aborted_at.value_or(plan_.timing.phase), 0ns);
    event(kPhasesProcess, kPhasesProcess,
          fmt::format(R"("ph":"X","name":{},"ts":{},"dur":{})",
                      json_string(phase_name(plan_, record.phase)), micros(record.began),
                      micros(lasted)));
    for (const RankResult& result : record.results) {
      add_samples(record.began, result, read(result));
    }
    for (const CounterTrace& trace : record.traces) {
      add_counter(record.began, trace);
    }
  }

  void finish() { out_ << "\n]}\n"; }

 private:
  void event(std::size_t process, std::size_t thread, std::string_view fields) {
    out_ << fmt::format(R"({}{{"pid":{},"tid":{},{}}})", std::exchange(separator_, ",\n"), process,
                        thread, fields);
  }

  void name(std::string_view kind, std::size_t process, std::size_t thread, std::string_view text) {
    event(
        process, thread,
        fmt::format(R"("ph":"M","name":"{}_name","args":{{"name":{}}})", kind, json_string(text)));
  }

  // A thread's slices may not overlap. Bursts and pings do, so they are asynchronous events.
  void add_samples(Nanos origin, const RankResult& result, std::span<const Sample> samples) {
    const WorkloadPlan& workload = plan_.workloads[result.workload];
    const std::size_t process = kFirstWorkloadProcess + result.workload;
    const std::size_t thread = first_threads_[result.workload] + result.rank;
    const std::string rank = json_string(rank_name(plan_, workload.ranks[result.rank]));
    const bool samples_overlap = workload.visit([](const CollectiveSpec&) { return false; },
                                                [](const ShuffleSpec&) { return true; },
                                                [](const ProbeSpec&) { return true; });
    for (std::size_t index = 0; index < samples.size(); ++index) {
      const Sample& sample = samples[index];
      const Nanos began = origin + sample.began;
      const std::string arguments =
          fmt::format(R"("args":{{"number":{},"finished":{}}})", sample.index, sample.finished);
      if (!samples_overlap) {
        // The correction for clock drift may have moved the next sample slightly earlier.
        const Nanos room =
            index + 1 < samples.size() ? samples[index + 1].began - sample.began : sample.duration;
        event(process, thread,
              fmt::format(R"("ph":"X","name":"iteration","ts":{},"dur":{},{})", micros(began),
                          micros(std::min(sample.duration, room)), arguments));
      } else {
        const std::string identity =
            fmt::format(R"("cat":"{}","name":{},"id":{})", kind_name(workload), rank, ++last_id_);
        event(process, thread,
              fmt::format(R"("ph":"b",{},"ts":{},{})", identity, micros(began), arguments));
        event(process, thread,
              fmt::format(R"("ph":"e",{},"ts":{})", identity, micros(began + sample.duration)));
      }
    }
  }

  // Writes a gauge's value, or any other counter's rise per second. A constant counter is left out.
  void add_counter(Nanos origin, const CounterTrace& trace) {
    const auto& [port, counter_kind, priority] = trace.id;
    const std::vector<TracePoint>& points = trace.points;
    if (std::ranges::all_of(
            points, [&](const TracePoint& point) { return point.value == points.front().value; })) {
      return;
    }
    const std::string title = json_string(fmt::format(
        "{} {}{}{}", port.text(), name_of(counter_kind), is_gauge(counter_kind) ? "" : "/s",
        priority == kWholePort ? "" : fmt::format(", priority {}", priority)));
    for (std::size_t index = 0; index < points.size(); ++index) {
      const TracePoint& point = points[index];
      const TracePoint& next = points[std::min(index + 1, points.size() - 1)];
      const double rate =
          next.at > point.at ? real(next.value - point.value) / to_seconds(next.at - point.at) : 0;
      event(kCountersProcess, kCountersProcess,
            fmt::format(R"("ph":"C","name":{},"ts":{},"args":{{"value":{}}})", title,
                        micros(std::max(origin + point.at, 0ns)),
                        is_gauge(counter_kind) ? real(point.value) : rate));
    }
  }

  const Plan& plan_;
  std::ostream& out_;
  std::vector<std::size_t> first_threads_;  // The ID of each workload's first thread.
  std::string_view separator_ = "\n";
  std::int64_t last_id_ = 0;
};

}  // namespace

void write_trace(const StoredRun& run, std::ostream& out) {
  TraceWriter writer(run.header(), out);
  run.for_each_phase(
      [&](const PhaseRecord& record, const SampleReader& read) { writer.add(record, read); });
  writer.finish();
}

}  // namespace crosstalk::analysis
