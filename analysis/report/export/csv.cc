#include <fmt/core.h>

#include "analysis/format/utf8.h"
#include "analysis/report/export/exports.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

// A spreadsheet evaluates a cell that begins like a formula, even in quotes, so such text gets a
// leading apostrophe.
std::string text_cell(std::string_view text) {
  const std::string line = valid_utf8(printable(trim(text)));
  std::string quoted = line.find_first_of("=+-@") == 0 ? "\"'" : "\"";
  for (const char letter : line) {
    quoted.append(letter == '"' ? 2 : 1, letter);
  }
  return line.empty() ? "" : quoted + '"';
}

template <typename Number>
std::string number_cell(const std::optional<Number>& number) {
  return number ? fmt::format("{}", *number) : "";
}

}  // namespace

void write_csv(const Summary& summary, std::ostream& out) {
  const Plan& plan = summary.run.plan;
  out << "run,complete,emulated,workload,figure,value,low,high,bound,reason,started_at\r\n";
  const std::string run =
      fmt::format("{},{},{}", text_cell(plan.name), summary.complete(), is_emulated(plan));
  for (const std::uint32_t index : all_workloads(plan)) {
    for (const auto& [path, metric, info] : summary.workloads[index].metrics.entries()) {
      const auto& interval = metric.interval;
      const bool exact = metric.bound == Metric::Bound::exact;
      out << fmt::format(
          "{},{},{},{},{},{},{},{},{}\r\n", run, text_cell(plan.workloads[index].name), path,
          number_cell(metric.value), interval ? fmt::format("{}", interval->low) : "",
          interval && exact ? fmt::format("{}", interval->high) : "", name_of(metric.bound),
          text_cell(metric.reason), text_cell(summary.run.started_at));
    }
  }
}

void write_csv(const Acceptance& acceptance, std::ostream& out) {
  out << "complete,emulated,stage,test,nics,size_bytes,value,limit,unit,rate_Gbps,verdict,note,"
         "run,via,tcp_share,first_try,started_at\r\n";
  for (const StageResult& stage : acceptance.stages) {
    for (const TestResult& outcome : stage.outcomes) {
      out << fmt::format("{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}\r\n",
                         acceptance.state == RunState::complete, acceptance.emulated,
                         text_cell(stage.name), info_of(outcome.test).code,
                         text_cell(join(outcome.nics, " ")), outcome.size,
                         number_cell(outcome.value), number_cell(outcome.limit),
                         name_of(info_of(outcome.test).unit), number_cell(outcome.gigabits),
                         name_of(outcome.verdict), text_cell(outcome.note), text_cell(outcome.run),
                         text_cell(join(outcome.via, " ")), number_cell(outcome.tcp_share),
                         outcome.tries.empty() ? "" : number_cell(outcome.tries.front().value),
                         text_cell(acceptance.started_at));
    }
  }
}

void write_samples_csv(const StoredRun& run, std::ostream& out) {
  const Plan& plan = run.header().plan;
  const bool emulated = is_emulated(plan);
  out << "emulated,round,phase,workload,rank,number,began_ns,duration_ns,finished\r\n";
  run.for_each_phase([&](const PhaseRecord& record, const SampleReader& read) {
    for (const RankResult& result : record.results) {
      const WorkloadPlan& workload = plan.workloads[result.workload];
      const std::string place =
          fmt::format("{},{},{},{},{}", emulated, record.phase.round + 1,
                      record.phase.together() ? "together" : "alone", text_cell(workload.name),
                      text_cell(rank_name(plan, workload.ranks[result.rank])));
      for (const Sample& sample : read(result)) {
        out << fmt::format("{},{},{},{},{}\r\n", place, sample.index,
                           (record.began + sample.began).count(), sample.duration.count(),
                           sample.finished);
      }
    }
  });
}

}  // namespace crosstalk::analysis
