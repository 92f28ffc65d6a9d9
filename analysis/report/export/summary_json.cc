#include "analysis/report/export/summary_json.h"

#include <cmath>

#include "analysis/report/export/json.h"
#include "analysis/studies/doctor/path_map.h"
#include "core/util/text.h"

namespace crosstalk::analysis {
namespace {

Json value_json(const Metric& metric) {
  if (!metric.value) {
    return nullptr;
  }
  if (metric.kind == Metric::Kind::count) {
    return static_cast<std::int64_t>(*metric.value);
  }
  return metric.kind == Metric::Kind::flag ? Json(*metric.value != 0) : Json(*metric.value);
}

Json cores_json(std::span<const CoreUse> cores) {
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

Json port_json(const PortRow& row) {
  Json json{{"phase", row.phase},
            {"kind", row.port.on_switch ? "switch" : "nic"},
            {"device", row.port.device},
            {"port", row.port.name},
            {"peer", text_or_null(row.peer)},
            {"priority", row.priority == kWholePort ? Json() : Json(row.priority)},
            {"counters", Json::object()},
            {"at_least", Json::array()}};
  for (const auto& [counter_kind, delta] : row.counters) {
    std::string name(name_of(counter_kind));
    if (is_pause_time(counter_kind)) {
      name = name.substr(0, name.rfind('_')) + "_share";
      json["counters"][name] = delta.share();
    } else {
      json["counters"][name] = std::llround(is_gauge(counter_kind) ? delta.rate : delta.total);
    }
    if (delta.lower_bound) {
      json["at_least"].push_back(name);
    }
  }
  return json;
}

Json clock_json(const std::string& host, const HostClock& clock) {
  const auto micros = [](Nanos time) { return real(time.count()) / 1e3; };
  return {{"host", host},
          {"offset_us", micros(clock.best.time_of_day_offset)},
          {"monotonic_offset_us", micros(clock.best.offset)},
          {"error_us", micros(clock.best.error)},
          {"timeline_error_us", micros(clock.worst_error)},
          {"drift_ppm", clock.drift ? Json(*clock.drift * 1e6) : Json()},
          {"drift_error_ppm", clock.drift ? Json(clock.drift_error * 1e6) : Json()}};
}

std::string_view why_no_slowest_link(const WorkloadPlan& workload) {
  if (!workload.uses_rdma()) {
    return "TCP does not report when a message was delivered";
  }
  return has_comparable_links(workload) ? "no link lagged in every round"
                                        : "only a ring's links can be compared";
}

void add_slowest_links(const Plan& plan, const WorkloadPlan& workload,
                       const WorkloadSummary& summary, Json& json) {
  for (const auto& [name, link] : {std::pair{"alone", summary.slowest_link_alone},
                                   {"together", summary.slowest_link_together}}) {
    if (link) {
      json[name]["slowest_link"] = {{"from", rank_name(plan, workload.ranks[link->from])},
                                    {"to", rank_name(plan, workload.ranks[link->to])},
                                    {"message_us", link->message_ns / 1e3},
                                    {"ratio", link->ratio}};
    } else if (!json[name].is_null()) {
      json[name]["slowest_link"] = nullptr;
      json["reasons"][std::string(name) + ".slowest_link"] = why_no_slowest_link(workload);
    }
  }
}

// Turns "rails" from an object keyed by number into an array, and adds the fields of "rails" and
// "uplinks" that are not metrics.
void add_rails_and_uplinks(const Plan& plan, const WorkloadPlan& workload,
                           const UplinkHistory& history, Json& json) {
  if (json.contains("rails")) {
    Json rails = Json::array();
    for (Json& rail : json["rails"]) {
      rail["hosts"] = rank_names_where(plan, workload, [&](std::size_t rank) {
        return workload.ranks[rank].rail == rails.size();
      });
      rails.push_back(std::move(rail));
    }
    json["rails"] = std::move(rails);
  }
  if (json.contains("uplinks")) {
    Json& uplinks = json["uplinks"];
    const bool traced = !uplinks["busiest_ratio"]["max"].is_null();
    uplinks["worst_round"] = traced ? Json(history.worst_round + 1) : Json();
    uplinks["links"] = traced ? spine_links_json(plan.topology, history.worst) : Json();
  }
}

Json load_json(const FabricLoad& load) {
  Json json{{"phase", load.phase},
            {"round", load.round + 1},
            {"counted", load.counted},
            {"links", Json::array()}};
  for (const LinkLoad& link : load.links) {
    json["links"].push_back({{"lower", link.lower},
                             {"upper", link.upper},
                             {"up_Gbps", link.up / 1e9},
                             {"down_Gbps", link.down / 1e9},
                             {"up_share", or_null(link.share(link.up))},
                             {"down_share", or_null(link.share(link.down))}});
  }
  return json;
}

Json layout_json(const ParallelLayout& layout) {
  return {{"gpus", layout.gpus()}, {"gpus_per_host", layout.gpus_per_host},
          {"tp", layout.tp},       {"pp", layout.pp},
          {"dp", layout.dp},       {"ep", layout.ep}};
}

Json workload_summary_json(const Plan& plan, const WorkloadPlan& workload,
                           const WorkloadSummary& summary) {
  const char* transport_key = workload.visit([](const CollectiveSpec&) { return "transport"; },
                                             [](const ShuffleSpec&) { return "engine"; },
                                             [](const ProbeSpec&) { return "transport"; });
  Json json{{"kind", kind_name(workload)},
            {transport_key, transport_kind_name(workload)},
            {"clock", clock_name(workload)},
            {"threads_reason", name_of(workload.threads_reason)},
            {"hosts", rank_names(plan, workload)}};
  if (const CollectiveSpec* spec = workload.collective()) {
    if (const auto& job = spec->job) {
      json["layout"] = layout_json(job->layout);
      json["scaled_down_from"] = job->is_scaled_down() ? layout_json(job->full) : Json();
    } else {
      json["datatype"] = name_of(spec->datatype);
      json["op"] = spec->is_fsdp() ? "fsdp" : name_of(spec->op);
      json["algorithm"] = spec->algorithm;
      json["protocol"] = name_of(spec->protocol);
    }
    json["placement"] = name_of(spec->placement);
    json["balance"] = name_of(spec->balance);
    json["cross_rail"] = name_of(spec->cross_rail);
  }
  Json reasons = Json::object();
  Json bounds = Json::object();
  for (const auto& [path, metric, info] : summary.metrics.entries()) {
    Json* place = &json;
    for (const std::string_view name : split(path, '.')) {
      place = &(*place)[std::string(name)];
    }
    *place = metric_json(metric);
    if (!metric.reason.empty()) {
      reasons[path] = metric.reason;
    }
    if (metric.value && metric.bound != Metric::Bound::exact) {
      bounds[path] = name_of(metric.bound);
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
  json["cores"] = cores_json(summary.cores);
  if (workload.collective() != nullptr) {
    add_slowest_links(plan, workload, summary, json);
    add_rails_and_uplinks(plan, workload, summary.uplinks, json);
  }
  return json;
}

}  // namespace

Json metric_json(const Metric& metric) {
  if (metric.kind != Metric::Kind::slowdown) {
    return value_json(metric);
  }
  // If the value is only a lower bound, the interval has no upper end.
  const bool bounded_above = metric.bound == Metric::Bound::exact;
  return {{"value", value_json(metric)},
          {"low", metric.interval ? Json(metric.interval->low) : Json()},
          {"high", metric.interval && bounded_above ? Json(metric.interval->high) : Json()}};
}

Json topology_json(const Plan& plan) {
  const Topology& topology = plan.topology;
  Json json{{"leaves", nics_by_leaf(plan)}, {"leaf_names", Json::array()},
            {"planes", Json::array()},      {"spines", spine_names(topology)},
            {"traced", topology.traced},    {"notes", topology.notes}};
  for (const Leaf& leaf : topology.leaves) {
    json["leaf_names"].push_back(leaf.name);
    json["planes"].push_back(leaf.plane);
  }
  return json;
}

Json spine_links_json(const Topology& topology, const UplinkUse& use) {
  Json json = Json::array();
  for (const auto& [link, crossing] : use.links) {
    json.push_back({{"from", link.from(topology)},
                    {"to", link.to(topology)},
                    {"bytes", std::llround(crossing.bytes)},
                    {"flows", crossing.flows}});
  }
  return json;
}

Json finding_json(const Finding& finding) {
  return {{"code", name_of(finding.code)},
          {"where", finding.where},
          {"evidence", finding.evidence},
          {"advice", finding.advice}};
}

Json findings_json(std::span<const Finding> findings) {
  Json json = Json::array();
  for (const Finding& finding : findings) {
    json.push_back(finding_json(finding));
  }
  return json;
}

void add_scope(const Scope& scope, Json& json) {
  json["load_applied"] = scope.load;
  json["not_tested"] = Json::array();
  for (const auto& [code, text] : scope.not_tested) {
    json["not_tested"].push_back({{"code", name_of(code)}, {"text", text}});
  }
}

Json checks_json(std::span<const CheckResult> checks) {
  Json json = Json::array();
  for (const CheckResult& check : checks) {
    json.push_back({{"check", check.text},
                    {"verdict", name_of(check.judgement.verdict)},
                    {"value", value_json(check.metric)},
                    {"reason", text_or_null(check.judgement.reason)}});
  }
  return json;
}

std::string json_string(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json workloads_json(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  Json json = Json::object();
  for (std::size_t index = 0; const WorkloadPlan& workload : plan.workloads) {
    json[workload.name] = workload_summary_json(plan, workload, summary.workloads[index++]);
  }
  return json;
}

std::string summary_to_json(const Summary& summary) {
  const Plan& plan = summary.run.plan;
  Json json{{"schema", kSchema},
            {"name", plan.name},
            {"complete", summary.complete()},
            {"emulated", is_emulated(plan)},
            {"verdict", name_of(summary.verdict)}};
  add_scope(summary.scope, json);
  json.update({{"reason", text_or_null(summary.run.reason)},
               {"version", summary.run.version},
               {"started_at", summary.run.started_at},
               {"command", text_or_null(summary.run.command)},
               {"note", text_or_null(summary.run.note)},
               {"seed", plan.seed},
               {"rounds", plan.timing.rounds},
               {"phase_seconds", to_seconds(plan.timing.phase)},
               {"phases_planned", phases_of(plan).size()},
               {"phases_finished", summary.phases_finished},
               {"workloads", workloads_json(summary)},
               {"checks", checks_json(summary.checks)},
               {"findings", findings_json(summary.findings)},
               {"missing_evidence", summary.missing_evidence},
               {"warnings", summary.run.warnings},
               {"start_spread_us",
                summary.start_spread ? Json(real(summary.start_spread->count()) / 1e3) : Json()},
               {"clocks", Json::array()},
               {"ports", Json::array()}});
  for (std::size_t place = 0; const Finding& finding : summary.findings) {
    json["findings"][place++].update(
        {{"workload", finding.workload ? Json(plan.workloads.at(*finding.workload).name) : Json()},
         {"phase", finding.phase ? Json(name_of(*finding.phase)) : Json()}});
  }
  for (std::size_t host = 0; const HostClock& clock : summary.clocks) {
    json["clocks"].push_back(clock_json(plan.hosts.at(host++).name, clock));
  }
  for (const PortRow& row : summary.ports) {
    json["ports"].push_back(port_json(row));
  }
  json["fabric"] = topology_json(plan);
  json["fabric"]["loads"] = Json::array();
  for (const FabricLoad& load : summary.loads) {
    json["fabric"]["loads"].push_back(load_json(load));
  }
  return dump(json);
}

std::string preflight_to_json(const PreflightReport& report) {
  Json json{{"schema", kSchema},
            {"emulated", report.emulated},
            {"verdict", report.findings.empty() ? "pass" : "fail"},
            {"findings", findings_json(report.findings)},
            {"warnings", report.warnings},
            {"leaves", report.leaves},
            {"ports", Json::array()},
            {"paths", Json::array()}};
  for (const auto& [name, cells] : report.rows) {
    Json port{{"name", name}, {"odd", Json::array()}};
    for (std::size_t column = 0; column < cells.size(); ++column) {
      std::string key = lowercase(report.columns[column]);
      std::ranges::replace(key, ' ', '_');
      port[key] = text_or_null(cells[column].text);
      if (cells[column].odd) {
        port["odd"].push_back(key);
      }
    }
    json["ports"].push_back(port);
  }
  for (const PathTotals& totals : report.paths) {
    json["paths"].push_back(
        {{"name", totals.name},
         {"dscp", totals.dscp},
         {"tried", totals.tried},
         {"reached", totals.reached},
         {"full_size", totals.full_size},
         {"dscp_as_expected", totals.dscp_observed > 0 ? Json(totals.dscp_as_expected) : Json()}});
  }
  for (const auto& [on_switch, names, priorities] : report.dscp_priorities) {
    Json by_dscp = Json::array();
    for (const std::optional<int> priority : priorities) {
      by_dscp.push_back(priority ? Json(*priority) : Json());
    }
    json["dscp_priorities"].push_back(
        {{"end", on_switch ? "switch" : "nic"}, {"ports", names}, {"priorities", by_dscp}});
  }
  return dump(json);
}

}  // namespace crosstalk::analysis
