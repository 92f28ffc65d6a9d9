#include "analysis/studies/sweep/sweep.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/model/collective_tuning.h"
#include "core/model/volumes.h"
#include "core/util/error.h"

namespace crosstalk::analysis {
namespace {

std::optional<BitRate> background_goodput(const Summary& summary) {
  std::optional<BitRate> load;
  for (const WorkloadSummary& workload : summary.workloads) {
    if (const Metric* goodput = workload.metrics.find("together.goodput_Gbps")) {
      load = {load.value_or(BitRate{}).per_second + goodput->value.value_or(0) * 1e9};
    }
  }
  return load;
}

void add_caveat(std::vector<SweepCaveat>& caveats, const Finding& finding, Bytes size) {
  // A rate above the ceiling has one cause, though its evidence differs from size to size.
  auto known = std::ranges::find_if(caveats, [&](const SweepCaveat& caveat) {
    return caveat.finding.code == finding.code && (finding.code == FindingCode::above_ceiling ||
                                                   caveat.finding.evidence == finding.evidence);
  });
  if (known == caveats.end()) {
    known = caveats.insert(known, {finding});
  }
  if (std::ranges::count(known->sizes, size) == 0) {
    known->sizes.push_back(size);
  }
}

}  // namespace

std::vector<CollectiveSpec> SweepPlan::specs() const {
  WorkloadPlan sized = workload();
  sized.spec = fitted_to_links(sized);
  std::vector<CollectiveSpec> all;
  for (const Bytes size : sizes) {
    std::get<CollectiveSpec>(sized.spec).size = size;
    choose_algorithm(sized);
    all.push_back(*sized.collective());
  }
  return all;
}

void SweepPlan::fit_to_ranks() {
  const std::uint32_t nics = workload().rails;
  if (nics < required_nics) {
    fail(
        "-g and -t ask for {} NICs on each host, and the hosts have {}; remove them to use every "
        "NIC",
        required_nics, nics);
  }
  if (groups.value_or(nics) != nics) {
    fail(
        "NCCL_TESTS_SPLIT or its mask makes {0} groups, and the hosts have {1} NICs each; only one "
        "group for each NIC is supported, so write NCCL_TESTS_SPLIT='MOD {1}'",
        groups.value_or(0), nics);
  }
  const Bytes unit = size_unit(spec(), std::max(workload().ring_size(), 1U));
  for (Bytes& size : sizes) {
    size -= size % unit;
  }
}

SweepCell SweepReport::read_cell(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  const WorkloadPlan& workload = plan.workloads.front();
  const auto& spec = std::get<CollectiveSpec>(workload.spec);
  const Metrics& metrics = summary.workloads.front().metrics;
  const auto at = [&](std::string_view path) -> const Metric& {
    return metrics.at(fmt::format("{}.{}", plan.workloads.size() > 1 ? "together" : "alone", path));
  };
  const Metric& time = at(fmt::format("rank_mean_us.{}", kAverages.at(sweep.average)));
  const Metric& wrong = metrics.at("wrong");
  if (!time.value || time.bound != Metric::Bound::exact || !wrong.value) {
    fail(
        "the iterations of {} did not finish within {}; look for a starved class or a stalled "
        "link, or raise --timeout",
        format_size(spec.size), format_duration(plan.timing.deadline));
  }
  for (Finding finding : summary.findings) {
    if (finding.workload == 0 && !finding.setting.empty()) {
      finding.advice =
          "a sweep uses one thread for each rank; to use more, run this size from a scenario";
    }
    if (finding.code == FindingCode::generator_limited ||
        finding.code == FindingCode::above_ceiling) {
      add_caveat(caveats, finding, spec.size);
    }
  }
  verdict = std::max(verdict, summary.verdict);
  if (std::ranges::none_of(rows, [&](const SweepRow& row) { return row.size > spec.size; })) {
    scope = summary.scope;
  }
  const double algbw = real(spec.size) / *time.value / 1e3;
  return {*time.value,
          algbw,
          algbw * bus_factor(workload),
          static_cast<std::int64_t>(*wrong.value),
          static_cast<std::int64_t>(at("count").value.value_or(0)),
          background_goodput(summary),
          at("time_us.p50").value.value_or(0),
          at("time_us.max").value.value_or(0)};
}

void SweepReport::add_row(Bytes size, const std::array<SweepCell, 2>& cells) {
  const CollectiveSpec& spec = sweep.spec();
  const Bytes parts = has_part_per_rank(spec.op) ? sweep.workload().ring_size() : 1;
  rows.push_back({size, size / parts / element_bytes(spec.datatype), cells});
}

std::int64_t SweepReport::wrong() const {
  std::int64_t total = 0;
  for (const SweepRow& row : rows) {
    total += row.cells[0].wrong + row.cells[1].wrong;
  }
  return total;
}

std::optional<double> SweepReport::mean_busbw() const {
  double total = 0;
  for (const SweepRow& row : rows) {
    total += row.cells[0].busbw + row.cells[1].busbw;
  }
  return rows.empty() ? std::nullopt : std::optional(total / real(2 * rows.size()));
}

std::optional<bool> SweepReport::meets_min_busbw() const {
  constexpr double kTolerance = 0.9;
  return sweep.min_busbw ? std::optional(mean_busbw().value_or(0) >= kTolerance * *sweep.min_busbw)
                         : std::nullopt;
}

}  // namespace crosstalk::analysis
