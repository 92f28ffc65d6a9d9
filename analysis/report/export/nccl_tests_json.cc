#include "analysis/report/export/nccl_tests_json.h"

#include <fmt/core.h>

#include "analysis/report/export/json.h"
#include "analysis/store/timestamps.h"

namespace crosstalk::analysis {
namespace {

// nccl-tests writes its booleans as strings.
const char* boolean_text(bool value) { return value ? "true" : "false"; }

std::string nccl_tests_time(const std::string& timestamp) {
  return timestamp.substr(0, 10) + " " + timestamp.substr(11, 8);
}

Json configuration_json(const SweepPlan& sweep) {
  const bool multiplies = sweep.step_factor > 1;
  Json json{{"nthreads", 1},
            {"ngpus", sweep.required_nics},
            {"minimum_bytes", sweep.min_size},
            {"maximum_bytes", sweep.max_size},
            {multiplies ? "step_factor" : "step_bytes",
             multiplies ? sweep.step_factor : sweep.step_bytes},
            {"warmup_iters", sweep.spec().min_warmups},
            {"iterations", sweep.spec().min_iterations},
            {"aggregated_iterations", 1},
            {"validation", sweep.shows_wrong ? 1 : 0},
            {"graph", 0},
            {"blocking_collectives", boolean_text(false)},
            {"parallel_init", boolean_text(false)},
            {"devices", Json::array()}};
  for (std::size_t rank = 0; const SweepDevice& device : sweep_devices(sweep)) {
    json["devices"].push_back({{"rank", rank++},
                               {"group", device.group},
                               {"pid", 0},
                               {"hostname", device.host},
                               {"device", device.number},
                               {"device_hex", device.pci_address},
                               {"device_info", device.name}});
  }
  return json;
}

Json nccl_row_json(const SweepPlan& sweep, const SweepRow& row) {
  const auto [type, redop, root] = sweep_columns(sweep);
  const auto half = [&](const SweepCell& cell) {
    return Json{{"time", cell.time_us},
                {"alg_bw", cell.algbw},
                {"bus_bw", cell.busbw},
                {"nwrong", shows_wrong(sweep, row, cell) ? Json(real(cell.wrong)) : Json()}};
  };
  return {{"size", row.size},
          {"count", row.count},
          {"type", type},
          {"redop", redop},
          {"root", fmt::format("{:6}", root)},
          {"out_of_place", half(row.cells[0])},
          {"in_place", half(row.cells[1])},
          {"actual_iterations", row.cells[0].iterations},
          {"experiment_name", ""}};
}

}  // namespace

std::string nccl_tests_json(const SweepReport& report, const SweepInvocation& invocation) {
  Json json{{"version", 1},
            {"start_time", nccl_tests_time(invocation.started_at)},
            {"args", invocation.arguments},
            {"env", invocation.variables},
            {"nccl_version", 0},
            {"config", configuration_json(report.sweep)},
            {"results", Json::array()}};
  for (const SweepRow& row : report.rows) {
    json["results"].push_back(nccl_row_json(report.sweep, row));
  }
  std::vector<std::string> errors;
  if (report.verdict == Verdict::inconclusive) {
    errors.emplace_back("the rates are inconclusive; see the comments of the table");
  }
  if (report.state == RunState::complete) {
    const std::optional<bool> is_enough = report.meets_min_busbw();
    json["out_of_bounds"] = {{"count", report.wrong()},
                             {"okay", boolean_text(report.wrong() == 0)}};
    json["average_bus_bandwidth"] = {
        {"bandwidth", report.mean_busbw().value_or(0)},
        {"okay", is_enough.has_value() ? boolean_text(*is_enough) : "unchecked"}};
  } else {
    errors.push_back(report.reason);
  }
  json["errors"] = errors;
  json["end_time"] = nccl_tests_time(utc_timestamp());
  return dump(json);
}

}  // namespace crosstalk::analysis
