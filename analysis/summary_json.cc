#include "analysis/summary_json.h"

#include <nlohmann/json.hpp>

#include "core/text.h"

namespace crosstalk::analysis {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchema = 1;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json value_json(const Figure& figure) {
  if (!figure.value) {
    return nullptr;
  }
  if (figure.kind == Figure::Kind::count) {
    return static_cast<std::int64_t>(*figure.value);
  }
  return figure.kind == Figure::Kind::flag ? Json(*figure.value != 0) : Json(*figure.value);
}

Json figure_json(const Figure& figure) {
  if (figure.kind != Figure::Kind::slowdown) {
    return value_json(figure);
  }
  // Where the value is a lower bound, nothing limits the truth from above.
  const bool bounded_above = figure.bound == Figure::Bound::exact;
  return {{"value", value_json(figure)},
          {"low", figure.interval ? Json(figure.interval->low) : Json()},
          {"high", figure.interval && bounded_above ? Json(figure.interval->high) : Json()}};
}

Json cores_json(std::span<const CoreUse> cores) {
  const auto or_null = [](const auto& value) { return value ? Json(*value) : Json(); };
  Json json = Json::array();
  for (const CoreUse& core : cores) {
    json.push_back({{"host", core.rank},
                    {"thread", core.thread},
                    {"cpu", or_null(core.cpu)},
                    {"busy_alone", or_null(core.alone)},
                    {"busy_together", or_null(core.together)}});
  }
  return json;
}

Json workload_json(const Plan& plan, const WorkloadPlan& workload, const Figures& figures) {
  const bool collective = workload.collective() != nullptr;
  Json json{{"kind", collective ? "collective" : "shuffle"},
            {collective ? "transport" : "engine", carrier_name(workload)},
            {"hosts", rank_names(plan, workload)}};
  if (const CollectiveSpec* spec = workload.collective()) {
    json["datatype"] = name_of(spec->datatype);
  }
  Json reasons = Json::object();
  Json bounds = Json::object();
  for (const auto& [path, figure] : figures.entries()) {
    Json* place = &json;
    for (const std::string_view name : split(path, '.')) {
      place = &(*place)[std::string(name)];
    }
    *place = figure_json(figure);
    if (!figure.reason.empty()) {
      reasons[path] = figure.reason;
    }
    if (figure.value && figure.bound != Figure::Bound::exact) {
      bounds[path] = figure.bound == Figure::Bound::at_least ? "at_least" : "at_most";
    }
  }
  for (const char* name : {"together", "slowdown"}) {
    if (!json.contains(name)) {
      json[name] = nullptr;
      reasons[name] = "there is only one workload";
    }
  }
  json["reasons"] = reasons;
  json["bounds"] = bounds;
  return json;
}

}  // namespace

std::string summary_to_json(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  Json json{{"schema", kSchema},
            {"name", plan.name},
            {"complete", summary.complete()},
            {"emulated", is_emulated(plan)},
            {"verdict", name_of(summary.verdict)},
            {"reason", text_or_null(summary.run.reason)},
            {"version", summary.run.version},
            {"started_at", summary.run.started_at},
            {"seed", plan.seed},
            {"rounds", plan.timing.rounds},
            {"phase_seconds", to_seconds(plan.timing.phase)},
            {"phases_planned", phases_of(plan).size()},
            {"phases_finished", summary.phases_finished},
            {"workloads", Json::object()},
            {"checks", Json::array()},
            {"findings", Json::array()}};
  for (std::size_t index = 0; index < plan.workloads.size(); ++index) {
    const WorkloadPlan& workload = plan.workloads[index];
    json["workloads"][workload.name] = workload_json(plan, workload, summary.workloads[index]);
    json["workloads"][workload.name]["cores"] = cores_json(summary.cores[index]);
  }
  for (const CheckResult& check : summary.checks) {
    json["checks"].push_back({{"check", check.text},
                              {"verdict", name_of(check.judgement.verdict)},
                              {"value", value_json(check.figure)},
                              {"reason", text_or_null(check.judgement.reason)}});
  }
  for (const Finding& finding : summary.findings) {
    json["findings"].push_back({{"code", finding.code},
                                {"where", finding.where},
                                {"evidence", finding.evidence},
                                {"advice", finding.advice}});
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace crosstalk::analysis
