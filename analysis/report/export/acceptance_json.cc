#include "analysis/report/export/acceptance_json.h"

#include <cmath>

#include "analysis/report/export/json_documents.h"
#include "analysis/studies/accept/acceptance.h"
#include "analysis/studies/accept/link_coverage.h"
#include "analysis/studies/compare/comparison.h"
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
          {"tries", std::move(tries)},
          {"via", outcome.via},
          {"tcp_share", or_null(outcome.tcp_share)}};
}

Json direction_json(const DirectionResult& direction) {
  return {{"verdict", name_of(direction.verdict)},
          {"value", or_null(direction.value)},
          {"run", text_or_null(direction.run)}};
}

Json link_result_json(const LinkResult& link) {
  return {{"name", link.name()},
          {"verdict", name_of(link.verdict())},
          {"uplink", link.is_uplink},
          {"lower", link.lower},
          {"upper", text_or_null(link.upper)},
          {"spine_address", text_or_null(link.spine_address)},
          {"switch_port", text_or_null(link.switch_port)},
          {"speed_bps", rate_or_null(link.speed)},
          {"missing", link.missing},
          {"up", direction_json(link.up)},
          {"down", direction_json(link.down)}};
}

Json link_coverage_json(const FabricResults& fabric) {
  const std::optional<LinkCoverage> coverage = link_coverage_of(fabric);
  if (!coverage) {
    return {};
  }
  return {{"links", coverage->links()},         {"tested", coverage->tested()},
          {"host_links", coverage->host_links}, {"host_links_tested", coverage->host_links_tested},
          {"uplinks", coverage->uplinks},       {"uplinks_tested", coverage->uplinks_tested}};
}

Json findings_with_runs_json(std::span<const Finding> findings) {
  Json json = Json::array();
  for (const Finding& finding : findings) {
    json.push_back(finding_json(finding));
    json.back()["runs"] = finding.runs;
  }
  return json;
}

Json earlier_test_json(const std::optional<EarlierTest>& earlier) {
  if (!earlier) {
    return {};
  }
  return {{"folder", earlier->folder},
          {"started_at", earlier->started_at},
          {"findings", findings_with_runs_json(earlier->findings)}};
}

// A stored test may lack a list that was added later.
std::vector<std::string> optional_texts_in(const Json& json, const char* key) {
  return json.value(key, std::vector<std::string>{});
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
  outcome.via = optional_texts_in(json, "via");
  if (has_value(json, "tcp_share")) {
    outcome.tcp_share = number_in(json, "tcp_share");
  }
  if (outcome.nics.size() < 2 && info_of(outcome.test).traffic != TestTraffic::flows) {
    throw std::out_of_range("a result without its NICs");
  }
  return outcome;
}

DirectionResult read_direction(const Json& json) {
  return {verdict_in(json), number_in(json, "value"), text_in(json, "run")};
}

FabricResults read_fabric_results(const Json& json) {
  FabricResults fabric;
  if (!json.contains("links")) {
    return fabric;
  }
  fabric.oversubscription = number_in(json, "oversubscription");
  for (const Json& link : json.at("links")) {
    fabric.links.push_back({.is_uplink = link.at("uplink").get<bool>(),
                            .lower = text_in(link, "lower"),
                            .upper = text_in(link, "upper"),
                            .spine_address = text_in(link, "spine_address"),
                            .switch_port = text_in(link, "switch_port"),
                            .speed = rate_in(link, "speed_bps"),
                            .missing = link.at("missing").get<bool>(),
                            .up = read_direction(link.at("up")),
                            .down = read_direction(link.at("down"))});
  }
  return fabric;
}

std::vector<Finding> read_findings(const Json& json) {
  std::vector<Finding> findings;
  for (const Json& finding : json.at("findings")) {
    findings.push_back(
        {.code = kFindings.at(choice_in(finding, "code", kFindings, &FindingInfo::name)).code,
         .where = finding.at("where").get<std::vector<std::string>>(),
         .evidence = text_in(finding, "evidence"),
         .advice = text_in(finding, "advice"),
         .runs = optional_texts_in(finding, "runs")});
  }
  return findings;
}

std::optional<Dscp> optional_dscp_in(const Json& json, const char* key) {
  return has_value(json, key) ? std::optional(dscp_in(json, key)) : std::nullopt;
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
      .reason = text_in(json, "reason"),
      .fabric = read_fabric_results(json),
      .remarks = optional_texts_in(json, "remarks"),
      .roce_dscp = optional_dscp_in(json, "roce_dscp"),
      .tcp_dscp = optional_dscp_in(json, "tcp_dscp")};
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
    acceptance.stages.push_back({text_in(stage, "name"),
                                 verdict_in(stage),
                                 text_in(stage, "note"),
                                 {},
                                 optional_texts_in(stage, "left_out")});
    for (const Json& outcome : stage.at("results")) {
      acceptance.stages.back().outcomes.push_back(read_outcome(outcome));
    }
  }
  acceptance.findings = read_findings(json);
  if (has_value(json, "earlier")) {
    const Json& earlier = json.at("earlier");
    acceptance.earlier = EarlierTest{text_in(earlier, "folder"), text_in(earlier, "started_at"),
                                     read_findings(earlier)};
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

}  // namespace

std::string acceptance_to_json(const Acceptance& acceptance) {
  Json json{{"schema", kSchema}, {"verdict", name_of(acceptance.verdict())}};
  json["coverage"] = link_coverage_json(acceptance.fabric);
  json["oversubscription"] = or_null(acceptance.fabric.oversubscription);
  json["remarks"] = acceptance.remarks;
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
               {"roce_dscp", or_null(acceptance.roce_dscp)},
               {"tcp_dscp", or_null(acceptance.tcp_dscp)},
               {"findings", findings_with_runs_json(acceptance.findings)},
               {"earlier", earlier_test_json(acceptance.earlier)},
               {"warnings", acceptance.warnings},
               {"stages", Json::array()},
               {"links", Json::array()},
               {"inventory", Json::array()},
               {"profile", acceptance.profile},
               {"attachments", Json::array()}});
  for (const StageResult& stage : acceptance.stages) {
    Json results = Json::array();
    std::ranges::transform(stage.outcomes, std::back_inserter(results), outcome_json);
    json["stages"].push_back({{"name", stage.name},
                              {"verdict", name_of(stage.verdict)},
                              {"note", text_or_null(stage.note)},
                              {"left_out", stage.left_out},
                              {"results", std::move(results)}});
  }
  std::ranges::transform(acceptance.fabric.links, std::back_inserter(json["links"]),
                         link_result_json);
  for (const auto& [what, where, value] : acceptance.facts) {
    json["inventory"].push_back({{"what", what}, {"where", text_or_null(where)}, {"value", value}});
  }
  for (const auto& [name, text] : acceptance.attachments) {
    json["attachments"].push_back({{"name", name}, {"text", text}});
  }
  return dump_with_one_line_records(json);
}

Acceptance acceptance_from_json(std::string_view text, const std::string& path) {
  Acceptance acceptance;
  read_document(text, path, [&](const Json& json) { acceptance = read_acceptance(json); });
  return acceptance;
}

std::string forecast_to_json(const AcceptanceForecast& forecast) {
  const auto cost_json = [](const StageForecast& stage) {
    return Json{{"runs", stage.runs},
                {"seconds", std::ceil(stage.seconds)},
                {"disk_bytes", std::llround(stage.disk_bytes)}};
  };
  Json json{{"schema", kSchema}};
  json.update(cost_json(forecast.total()));
  json.update({{"hosts", forecast.hosts},
               {"nics", forecast.nics},
               {"leaves", forecast.leaves},
               {"uplinks", forecast.uplinks},
               {"cables", forecast.cables},
               {"stages", Json::array()}});
  for (const StageForecast& stage : forecast.stages) {
    json["stages"].push_back({{"name", stage.name}});
    json["stages"].back().update(cost_json(stage));
  }
  return dump(json);
}

}  // namespace crosstalk::analysis
