#include "gen/commands/job_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/algorithms/iteration.h"
#include "core/model/description.h"
#include "core/model/job_layout.h"
#include "core/model/step_timetable.h"
#include "core/util/text.h"

namespace crosstalk::controller {
namespace {

constexpr std::size_t kMaxOperationsShown = 12;

// An operation's description, and how often the busiest stage runs it.
using CallCounts = std::vector<std::pair<std::string, std::uint32_t>>;

// Buckets whose sizes differ by a few bytes get the same description, and so one entry.
CallCounts call_counts_of(const collectives::Iteration& iteration) {
  CallCounts counts;
  for (std::size_t index = 0; index < iteration.exchanges.size(); ++index) {
    const collectives::Exchange& exchange = iteration.exchanges[index];
    const collectives::Shape& shape = exchange.shape;
    if (shape.size == 0 || (shape.hop && !shape.hop->sends)) {
      continue;
    }
    const std::string text = fmt::format(
        "{} of {} among {} ranks ({} traffic; {}{})", name_of(shape.op), format_size(shape.size),
        shape.ranks, name_of(exchange.traffic),
        exchange.algorithm->is_ring ? "" : fmt::format("{}, ", exchange.algorithm->name),
        protocol_title(shape.protocol));
    auto known = std::ranges::find(counts, text, &CallCounts::value_type::first);
    known = known != counts.end() ? known : counts.insert(known, {text, 0});
    std::uint32_t calls = 0;
    for (const collectives::StepProgram& stage : iteration.stages) {
      calls = std::max(calls, stage.calls_of(index));
    }
    known->second += calls;
  }
  return counts;
}

}  // namespace

std::string job_details(const WorkloadPlan& job) {
  std::vector<std::string> lines;
  const CallCounts counts = call_counts_of(collectives::iteration_of(job));
  for (const auto& [text, calls] :
       std::span{counts}.first(std::min(counts.size(), kMaxOperationsShown))) {
    lines.push_back(fmt::format("{} × {}", calls, text));
  }
  if (counts.size() > kMaxOperationsShown) {
    lines.push_back(fmt::format("and {} more", counts.size() - kMaxOperationsShown));
  }
  if (job.job()->is_scaled_down()) {
    lines.push_back(fmt::format("each operation has the size that it has on {}",
                                describe_layout(*job.job(), job.job()->full)));
  }
  const Nanos bubble = pipeline_bubble(job);
  lines.push_back(bubble > 0ns ? fmt::format("the pipeline's bubble adds {}", format_time(bubble))
                               : "traffic within hosts counts as compute");
  return join(lines, "\n  ");
}

}  // namespace crosstalk::controller
