#include "analysis/report/export/acceptance_json.h"

#include "analysis/report/export/json.h"
#include "analysis/studies/accept/acceptance.h"
#include "analysis/studies/compare/comparison.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

Json outcome_json(const TestResult& outcome) {
  Json tries = Json::array();
  for (const auto& [value, verdict, note, run] : outcome.tries) {
    tries.push_back({{"value", or_null(value)},
                     {"verdict", name_of(verdict)},
                     {"note", text_or_null(note)},
                     {"run", run}});
  }
  return {{"test", info_of(outcome.test).code},
          {"nics", outcome.nics},
          {"size_bytes", outcome.size},
          {"value", or_null(outcome.value)},
          {"limit", or_null(outcome.limit)},
          {"unit", name_of(info_of(outcome.test).unit)},
          {"rate_Gbps", or_null(outcome.gigabits)},
          {"rounds", outcome.rounds},
          {"verdict", name_of(outcome.verdict)},
          {"retested", outcome.retested},
          {"note", text_or_null(outcome.note)},
          {"run", outcome.run},
          {"tries", std::move(tries)}};
}

std::string text_in(const Json& json, const char* key) {
  return json.at(key).is_null() ? "" : json.at(key).get<std::string>();
}

std::optional<double> number_in(const Json& json, const char* key) {
  return json.at(key).is_null() ? std::nullopt : std::optional(json.at(key).get<double>());
}

// Returns the index in `names` of the text at `key`, and throws if it is not there.
template <typename Names, typename NameOf = std::identity>
std::size_t choice_in(const Json& json, const char* key, const Names& names, NameOf name = {}) {
  const auto found = std::ranges::find(names, text_in(json, key), name);
  if (found == names.end()) {
    throw std::out_of_range(fmt::format("an unknown {}", key));
  }
  return found - names.begin();
}

Verdict verdict_in(const Json& json) {
  return static_cast<Verdict>(choice_in(json, "verdict", kEnumNames<Verdict>));
}

TestResult read_outcome(const Json& json) {
  TestResult outcome{static_cast<TestKind>(choice_in(json, "test", kTests, &TestInfo::code)),
                     json.at("nics").get<std::vector<std::string>>(),
                     json.at("size_bytes").get<Bytes>(),
                     number_in(json, "value"),
                     number_in(json, "limit"),
                     number_in(json, "rate_Gbps"),
                     json.at("rounds").get<std::vector<double>>(),
                     verdict_in(json),
                     json.at("retested").get<bool>(),
                     text_in(json, "note"),
                     text_in(json, "run")};
  for (const Json& each : json.value("tries", Json::array())) {
    outcome.tries.push_back(
        {number_in(each, "value"), verdict_in(each), text_in(each, "note"), text_in(each, "run")});
  }
  if (outcome.nics.size() < 2) {
    throw std::out_of_range("a result without its NICs");
  }
  return outcome;
}

Acceptance read_acceptance(const Json& json) {
  Acceptance acceptance{
      .version = text_in(json, "version"),
      .started_at = text_in(json, "started_at"),
      .command = text_in(json, "command"),
      .note = text_in(json, "note"),
      .transport = text_in(json, "transport"),
      .profile = text_in(json, "profile"),
      .quick = json.at("quick").get<bool>(),
      .emulated = json.at("emulated").get<bool>(),
      .state = static_cast<RunState>(choice_in(json, "state", kEnumNames<RunState>)),
      .reason = text_in(json, "reason")};
  json.at("nics").get_to(acceptance.nics);
  json.at("classes").get_to(acceptance.classes);
  json.at("warnings").get_to(acceptance.warnings);
  json.value("load_applied", Json::array()).get_to(acceptance.scope.load);
  for (const Json& gap : json.value("not_tested", Json::array())) {
    acceptance.scope.not_tested.push_back(
        {static_cast<NotTested::Code>(choice_in(gap, "code", kNotTestedNames)),
         text_in(gap, "text")});
  }
  for (const Json& stage : json.at("stages")) {
    acceptance.stages.push_back(
        {text_in(stage, "name"), verdict_in(stage), text_in(stage, "note")});
    for (const Json& outcome : stage.at("results")) {
      acceptance.stages.back().outcomes.push_back(read_outcome(outcome));
    }
  }
  for (const Json& finding : json.at("findings")) {
    acceptance.findings.push_back(
        {kFindings.at(choice_in(finding, "code", kFindings, &FindingInfo::name)).code,
         finding.at("where").get<std::vector<std::string>>(), text_in(finding, "evidence"),
         text_in(finding, "advice")});
  }
  for (const Json& fact : json.at("inventory")) {
    acceptance.facts.push_back(
        {text_in(fact, "what"), text_in(fact, "where"), text_in(fact, "value")});
  }
  for (const Json& file : json.at("attachments")) {
    acceptance.attachments.push_back({text_in(file, "name"), text_in(file, "text")});
  }
  return acceptance;
}

Json side_json(const Comparison::Side& side) {
  return {{"path", side.path},
          {"name", side.name},
          {"started_at", side.started_at},
          {"note", text_or_null(side.note)},
          {"verdict", name_of(side.verdict)},
          {"findings", findings_json(side.findings)}};
}

Json compared_json(const ComparedMetric& metric) {
  Metric ratio{.kind = Metric::Kind::slowdown};
  if (metric.ratio) {
    ratio.value = metric.ratio->value;
    ratio.interval = metric.ratio->interval;
  }
  return {{"workload", metric.subject},
          {"figure", metric.path},
          {"before", or_null(metric.before.value)},
          {"after", or_null(metric.after.value)},
          {"ratio", metric_json(ratio)},
          {"p_value", or_null(metric.p_value)},
          {"verdict", name_of(metric.change)},
          {"reason", text_or_null(metric.reason)}};
}

}  // namespace

std::string acceptance_to_json(const Acceptance& acceptance) {
  Json json{{"schema", kSchema}, {"verdict", name_of(acceptance.verdict())}};
  add_scope(acceptance.scope, json);
  json.update({{"complete", acceptance.state == RunState::complete},
               {"state", crosstalk::name_of(acceptance.state)},
               {"reason", text_or_null(acceptance.reason)},
               {"emulated", acceptance.emulated},
               {"quick", acceptance.quick},
               {"transport", acceptance.transport},
               {"version", acceptance.version},
               {"started_at", acceptance.started_at},
               {"command", acceptance.command},
               {"note", text_or_null(acceptance.note)},
               {"nics", acceptance.nics},
               {"classes", acceptance.classes},
               {"findings", findings_json(acceptance.findings)},
               {"warnings", acceptance.warnings},
               {"stages", Json::array()},
               {"inventory", Json::array()},
               {"profile", acceptance.profile},
               {"attachments", Json::array()}});
  for (const StageResult& stage : acceptance.stages) {
    Json results = Json::array();
    std::ranges::transform(stage.outcomes, std::back_inserter(results), outcome_json);
    json["stages"].push_back({{"name", stage.name},
                              {"verdict", name_of(stage.verdict)},
                              {"note", text_or_null(stage.note)},
                              {"results", std::move(results)}});
  }
  for (const auto& [what, where, value] : acceptance.facts) {
    json["inventory"].push_back({{"what", what}, {"where", text_or_null(where)}, {"value", value}});
  }
  for (const auto& [name, text] : acceptance.attachments) {
    json["attachments"].push_back({{"name", name}, {"text", text}});
  }
  return dump(json);
}

Acceptance acceptance_from_json(std::string_view text, const std::string& path) {
  std::string cause;
  try {
    const Json json = Json::parse(text);
    if (const int schema = json.at("schema").get<int>(); schema > kSchema) {
      fail("{} has schema {}, and this crosstalk reads up to {}; upgrade it", printable(path),
           schema, kSchema);
    }
    return read_acceptance(json);
  } catch (const Json::exception& error) {
    cause = error.what();
  } catch (const std::out_of_range& error) {
    cause = error.what();
  }
  fail("{} is damaged ({}); use another copy", printable(path), printable(cause));
}

std::string comparison_to_json(const Comparison& comparison) {
  Json json{{"schema", kSchema},
            {"verdict", name_of(comparison.verdict)},
            {"reason", join(comparison.reasons, " ")},
            {"emulated", comparison.emulated},
            {"comparable", comparison.warnings.empty()},
            {"warnings", comparison.warnings},
            {"margin", comparison.margin},
            {"before", side_json(comparison.before)},
            {"after", side_json(comparison.after)},
            {"figures", Json::array()},
            {"differences", Json::array()},
            {"attachments", Json::array()}};
  std::ranges::transform(comparison.metrics, std::back_inserter(json["figures"]), compared_json);
  for (const auto& [what, where, before, after] : comparison.differences) {
    json["differences"].push_back({{"what", what},
                                   {"where", where},
                                   {"before", text_or_null(before)},
                                   {"after", text_or_null(after)}});
  }
  for (const auto& [name, lines] : comparison.attachments) {
    json["attachments"].push_back({{"name", name}, {"diff", lines}});
  }
  return dump(json);
}

}  // namespace crosstalk::analysis
