#include "analysis/report/export/study_json.h"

#include "analysis/report/export/json.h"
#include "core/model/collective_tuning.h"

namespace crosstalk::analysis {
namespace {

Json gigabits(std::optional<BitRate> rate) { return rate ? Json(rate->per_second / 1e9) : Json(); }

Json cell_json(const SweepCell& cell) {
  return {{"time_us", cell.time_us},       {"algbw_GBps", cell.algbw},
          {"busbw_GBps", cell.busbw},      {"wrong", cell.wrong},
          {"iterations", cell.iterations}, {"load_Gbps", gigabits(cell.load)}};
}

Json trial_json(const Budget& budget, const BudgetTrial& trial) {
  Json json{{"share", budget.share_of(trial.offered)},
            {"offered_Gbps", gigabits(trial.offered)},
            {"delivered_Gbps", gigabits(trial.delivered)},
            {"rounds", trial.attempt.rounds},
            {"confirms", trial.attempt.confirms},
            {"verdict", name_of(trial.verdict)},
            {"slowdown", Json::object()},
            {"reason", text_or_null(trial.reason)},
            {"checks", checks_json(trial.checks)},
            {"set", trial.overrides},
            {"run", trial.folder}};
  for (const auto& [workload, mean, p99] : trial.slowed) {
    json["slowdown"][workload] = {{"mean", metric_json(mean)}, {"p99", metric_json(p99)}};
  }
  return json;
}

Json route_json(const Plan& plan, const TracedRoute& route) {
  Json ports = Json::object();
  for (const auto& [port, spine] : route.spines_by_port) {
    ports[std::to_string(port)] = plan.topology.spines.at(spine).name;
  }
  return {
      {"from", rank_name(plan, route.from)}, {"to", rank_name(plan, route.to)}, {"ports", ports}};
}

Json round_json(const Plan& plan, std::uint32_t workload, std::span<const RoceFlow> flows) {
  const UplinkUse use = uplink_use(plan, workload, flows);
  Json json{{"queue_pairs", use.queue_pairs},
            {"busiest_ratio", use.links.empty() ? Json() : Json(use.busiest_ratio())},
            {"links", spine_links_json(plan.topology, use)},
            {"flows", Json::array()}};
  const std::vector<Rank>& ranks = plan.workloads[workload].ranks;
  for (const RoceFlow& flow : std::ranges::equal_range(flows, workload, {}, &RoceFlow::workload)) {
    json["flows"].push_back(
        {{"from", rank_name(plan, ranks[flow.from])},
         {"to", rank_name(plan, ranks[flow.to])},
         {"port", udp_port_of(flow.label)},
         {"bytes", flow.bytes},
         {"spine", flow.spine ? Json(plan.topology.spines.at(*flow.spine).name) : Json()}});
  }
  return json;
}

}  // namespace

std::string path_map_to_json(const PathMap& map) {
  const Plan& plan = map.plan;
  Json json{{"schema", kSchema}, {"emulated", is_emulated(plan)}, {"complete", map.is_complete()}};
  json.update(topology_json(plan));
  json["routes"] = Json::array();
  for (const TracedRoute& route : map.routes) {
    json["routes"].push_back(route_json(plan, route));
  }
  json["workloads"] = Json::object();
  for (const std::uint32_t index : all_workloads(plan)) {
    const WorkloadPlan& workload = plan.workloads[index];
    for (const std::vector<RoceFlow>& flows : map.flows) {
      if (workload.collective() != nullptr && workload.uses_rdma()) {
        json["workloads"][workload.name]["rounds"].push_back(round_json(plan, index, flows));
      }
    }
  }
  return dump(json);
}

std::string estimate_to_json(const LoadEstimate& estimate) {
  const auto& utilization = estimate.utilization;
  Json json{{"schema", kSchema},
            {"rate_Gbps", gigabits(estimate.rate)},
            {"peak_Gbps", gigabits(estimate.peak)},
            {"link_Gbps", gigabits(estimate.pipeline.link)},
            {"utilization", or_null(utilization)},
            {"peak_utilization", or_null(estimate.peak_utilization)},
            {"stage_seconds", or_null(estimate.stage_seconds)},
            {"stage_seconds_at_line_rate", or_null(estimate.stage_seconds_at_line_rate)},
            {"bottleneck", utilization ? Json(estimate.bottleneck()) : Json()},
            {"zone", utilization ? Json(zone_of(*utilization)) : Json()}};
  Json reasons = Json::object();
  for (const auto& [key, value] : json.items()) {
    if (value.is_null()) {
      reasons[key] = "it needs --link";
    }
  }
  if (!estimate.pipeline.stage_data) {
    reasons["stage_seconds"] = reasons["stage_seconds_at_line_rate"] = "it needs --stage-data";
  }
  json["reasons"] = reasons;
  return dump(json);
}

namespace {

Json sweep_plan_json(const SweepPlan& sweep) {
  const Plan& plan = sweep.plan;
  const WorkloadPlan& workload = sweep.workload();
  const CollectiveSpec& spec = sweep.spec();
  Json json{{"schema", kSchema},
            {"op", name_of(spec.op)},
            {"algorithm", spec.chooses_algorithm ? "auto" : spec.algorithm},
            {"protocol", spec.chooses_protocol ? "auto" : name_of(spec.protocol)},
            {"transport", transport_kind_name(workload)},
            {"datatype", name_of(spec.datatype)},
            {"dscp", workload.dscp},
            {"channels", fitted_to_links(workload).channels},
            {"groups", sweep.groups.value_or(1)},
            {"ranks", workload.ranks.size()},
            {"hosts", rank_names(plan, workload)},
            {"beside", Json::array()},
            {"notes", sweep.notes},
            {"rows", Json::array()}};
  for (const WorkloadPlan& load : std::span{plan.workloads}.subspan(1)) {
    json["beside"].push_back(load.name);
  }
  for (const CollectiveSpec& sized : sweep.specs()) {
    json["rows"].push_back({{"size_bytes", sized.size},
                            {"algorithm", sized.algorithm},
                            {"protocol", name_of(sized.protocol)}});
  }
  return json;
}

}  // namespace

std::string sweep_to_json(const SweepPlan& sweep) { return dump(sweep_plan_json(sweep)); }

std::string sweep_to_json(const SweepReport& report) {
  const std::optional<BitRate> ceiling = report.sweep.workload().ceiling;
  Json json = sweep_plan_json(report.sweep);
  json.update({{"complete", report.state == RunState::complete},
               {"reason", text_or_null(report.reason)},
               {"emulated", is_emulated(report.sweep.plan)},
               {"ceiling_GBps", ceiling ? Json(ceiling->per_second / 8e9) : Json()},
               {"wrong", report.wrong()},
               {"avg_busbw_GBps", or_null(report.mean_busbw())},
               {"findings", Json::array()},
               {"verdict", name_of(report.verdict)}});
  add_scope(report.scope, json);
  Json& rows = json["rows"];
  rows.erase(rows.begin() + std::ssize(report.rows), rows.end());
  for (std::size_t index = 0; const auto& [size, count, cells] : report.rows) {
    rows[index++].update({{"count", count},
                          {"out_of_place", cell_json(cells[0])},
                          {"in_place", cell_json(cells[1])}});
  }
  for (const auto& [finding, sizes] : report.caveats) {
    json["findings"].push_back(finding_json(finding));
    json["findings"].back()["sizes"] = sizes;
  }
  return dump(json);
}

std::string budget_to_json(const Budget& budget) {
  const auto share = budget.rate ? std::optional(budget.share_of(*budget.rate)) : std::nullopt;
  Json json{{"schema", kSchema},
            {"name", budget.name},
            {"complete", budget.state == RunState::complete},
            {"emulated", budget.emulated},
            {"workload", budget.workload},
            {"budget_Gbps", gigabits(budget.rate)},
            {"budget_share", or_null(share)},
            {"reason", text_or_null(budget.reason)},
            {"delivered_Gbps", share ? gigabits(budget.trials.back().delivered) : Json()},
            {"limit_Gbps", gigabits(budget.limit)},
            {"ceiling_Gbps", gigabits(budget.ceiling)},
            {"rules_of_thumb", {{"safe_below", kSafeBelow}, {"risk_above", kRiskAbove}}},
            {"zone", share ? Json(zone_of(*share)) : Json()},
            {"set", share ? Json(budget.trials.back().overrides) : Json()},
            {"notes", budget.notes},
            {"curve", Json::array()}};
  add_scope(budget.scope(), json);
  for (const BudgetTrial& trial : budget.trials) {
    json["curve"].push_back(trial_json(budget, trial));
  }
  return dump(json);
}

}  // namespace crosstalk::analysis
