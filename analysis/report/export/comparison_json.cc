#include "analysis/report/export/comparison_json.h"

#include "analysis/report/export/json.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

Json side_json(const Comparison::Side& side) {
  return {{"path", side.path},
          {"name", side.name},
          {"started_at", side.started_at},
          {"note", text_or_null(side.note)},
          {"verdict", name_of(side.verdict)},
          {"findings", findings_json(side.findings)}};
}

Json compared_json(const ComparedMetric& metric) {
  Json bounds = Json::object();
  for (const auto& [name, value] :
       {std::pair{"before", &metric.before}, {"after", &metric.after}, {"ratio", &metric.ratio}}) {
    if (value->value && value->bound != Metric::Bound::exact) {
      bounds[name] = name_of(value->bound);
    }
  }
  return {{"workload", metric.subject},
          {"figure", metric.path},
          {"before", or_null(metric.before.value)},
          {"after", or_null(metric.after.value)},
          {"ratio", metric_json(metric.ratio)},
          {"bounds", bounds},
          {"p_value", or_null(metric.p_value)},
          {"verdict", name_of(metric.change)},
          {"reason", text_or_null(metric.reason)},
          {"rounds_needed", or_null(metric.rounds_needed)}};
}

Json differences_json(std::span<const Difference> differences) {
  Json json = Json::array();
  for (const auto& [what, where, before, after] : differences) {
    json.push_back({{"what", what},
                    {"where", where},
                    {"before", text_or_null(before)},
                    {"after", text_or_null(after)}});
  }
  return json;
}

Json comparison_json(const Comparison& comparison) {
  Json json{{"schema", kSchema},
            {"verdict", name_of(comparison.verdict)},
            {"headline", headline_of(comparison)},
            {"trade_off", comparison.is_trade_off()},
            {"starved", comparison.starved},
            {"reason", join(explanation_of(comparison), " ")},
            {"emulated", comparison.emulated},
            {"comparable", comparison.warnings.empty()},
            {"warnings", comparison.warnings},
            {"margin", comparison.margin},
            {"before", side_json(comparison.before)},
            {"after", side_json(comparison.after)},
            {"figures", Json::array()},
            {"differences", differences_json(comparison.differences)},
            {"attachments", Json::array()}};
  std::ranges::transform(comparison.metrics, std::back_inserter(json["figures"]), compared_json);
  for (const auto& [name, lines] : comparison.attachments) {
    json["attachments"].push_back({{"name", name}, {"diff", lines}});
  }
  return json;
}

Json matrix_cell_json(const MatrixCell& cell) {
  const std::optional<Summary>& summary = cell.summary;
  Json json{{"name", cell.name},
            {"fabric", or_null(cell.fabric)},
            {"set", Json::object()},
            {"run", summary ? Json(cell.path) : Json()},
            {"complete", summary && summary->complete()},
            {"verdict", summary ? Json(name_of(summary->verdict)) : Json()},
            {"unbeaten", cell.has_rivals ? Json(cell.is_unbeaten()) : Json()},
            {"beaten_by", cell.beaten_by},
            {"starved", cell.starved},
            {"unproven", text_or_null(cell.unproven)},
            {"workloads", summary ? workloads_json(*summary) : Json()}};
  for (const auto& [key, value] : cell.set) {
    json["set"][key] = value;
  }
  if (summary) {
    json["checks"] = checks_json(summary->checks);
    json["findings"] = findings_json(summary->findings);
    add_scope(summary->scope, json);
  }
  return json;
}

Json trend_figure_json(const TrendFigure& figure) {
  Json json{{"workload", figure.latest.subject},      {"figure", figure.latest.path},
            {"unit", name_of(figure.latest.unit)},    {"state", name_of(figure.series.state)},
            {"detectable", figure.series.detectable}, {"values", Json::array()}};
  for (const auto& [run, metric] : figure.points) {
    json["values"].push_back({{"run", run}, {"value", or_null(metric.value)}});
  }
  return json;
}

}  // namespace

std::string comparison_to_json(const Comparison& comparison) {
  return dump(comparison_json(comparison));
}

std::string matrix_to_json(const Matrix& matrix, std::span<const Comparison> with_first) {
  Json json{{"schema", kSchema},
            {"name", matrix.name},
            {"verdict", name_of(matrix.verdict())},
            {"complete", matrix.state == RunState::complete},
            {"reason", text_or_null(matrix.reason)},
            {"emulated", matrix.is_emulated()},
            {"margin", matrix.margin},
            {"cells", Json::array()},
            {"differences", Json::array()}};
  std::ranges::transform(matrix.cells, std::back_inserter(json["cells"]), matrix_cell_json);
  for (const auto& [first, second, metric] : matrix.tests) {
    if (metric.change >= Change::better) {
      json["differences"].push_back({{"cells", {first, second}}});
      json["differences"].back().update(compared_json(metric));
    }
  }
  for (const Comparison& comparison : with_first) {
    json["comparisons"].push_back(comparison_json(comparison));
  }
  return dump(json);
}

std::string trend_to_json(const Trend& trend) {
  Json json{{"schema", kSchema},
            {"name", trend.runs.back().name},
            {"verdict", name_of(trend.state)},
            {"reason", join(trend.reasons, " ")},
            {"emulated", trend.runs.back().emulated},
            {"margin", trend.margin},
            {"warnings", trend.warnings},
            {"runs", Json::array()},
            {"figures", Json::array()},
            {"shifts", Json::array()}};
  for (const TrendRun& run : trend.runs) {
    json["runs"].push_back({{"path", run.path},
                            {"started_at", run.started_at},
                            {"note", text_or_null(run.note)},
                            {"complete", run.complete},
                            {"verdict", name_of(run.verdict)}});
  }
  std::ranges::transform(trend.figures, std::back_inserter(json["figures"]), trend_figure_json);
  for (const TrendEvent& event : trend.events) {
    for (const auto& [figure, shift] : event.shifts) {
      const TrendValue& value = trend.figures[figure].latest;
      json["shifts"].push_back({{"run", event.run},
                                {"workload", value.subject},
                                {"figure", value.path},
                                {"before", shift.before},
                                {"after", shift.after},
                                {"verdict", shift.is_worse ? "worse" : "better"},
                                {"differences", differences_json(event.differences)}});
    }
  }
  return dump(json);
}

}  // namespace crosstalk::analysis
