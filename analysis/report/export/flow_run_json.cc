#include "analysis/report/export/flow_run_json.h"

#include "analysis/report/export/json_documents.h"

namespace crosstalk::analysis {
namespace {

Json flow_record_json(const FlowRecord& flow) {
  return {{"from", flow.from},
          {"to", flow.to},
          {"via", flow.via},
          {"transport", crosstalk::name_of(flow.transport)},
          {"dscp", flow.dscp},
          {"source_port", flow.source_port},
          {"asked_bps", flow.asked.per_second},
          {"delivered_bps", flow.delivered.per_second},
          {"packets", flow.packets},
          {"lost", or_null(flow.lost)},
          {"host_delay", flow.host_delay},
          {"host_limit", text_or_null(flow.host_limit)},
          {"failure", text_or_null(flow.failure)}};
}

FlowRecord read_flow_record(const Json& json) {
  return {
      .from = text_in(json, "from"),
      .to = text_in(json, "to"),
      .via = json.at("via").get<std::vector<std::string>>(),
      .transport =
          static_cast<TransportKind>(choice_in(json, "transport", kEnumNames<TransportKind>)),
      .dscp = dscp_in(json, "dscp"),
      .source_port = static_cast<std::uint16_t>(
          integer_in(json, "source_port", std::numeric_limits<std::uint16_t>::max())),
      .asked = {json.at("asked_bps").get<double>()},
      .delivered = {json.at("delivered_bps").get<double>()},
      .packets = integer_in(json, "packets"),
      .lost = json.at("lost").is_null() ? std::nullopt : std::optional(integer_in(json, "lost")),
      .host_delay = json.at("host_delay").get<double>(),
      .host_limit = text_in(json, "host_limit"),
      .failure = text_in(json, "failure")};
}

Json port_record_json(const PortRecord& port) {
  Json errors = Json::array();
  for (const auto& [kind, count] : port.errors) {
    errors.push_back({{"counter", crosstalk::name_of(kind)}, {"count", count}});
  }
  return {{"on_switch", port.port.on_switch},
          {"device", port.port.device},
          {"port", port.port.name},
          {"peer", text_or_null(port.peer)},
          {"sent_bps", rate_or_null(port.sent)},
          {"received_bps", rate_or_null(port.received)},
          {"errors", std::move(errors)}};
}

PortRecord read_port_record(const Json& json) {
  PortRecord port{
      {json.at("on_switch").get<bool>(), text_in(json, "device"), text_in(json, "port")},
      text_in(json, "peer"),
      rate_in(json, "sent_bps"),
      rate_in(json, "received_bps")};
  for (const Json& error : json.at("errors")) {
    port.errors[static_cast<CounterKind>(choice_in(error, "counter", kEnumNames<CounterKind>))] =
        error.at("count").get<double>();
  }
  return port;
}

}  // namespace

std::string flow_run_to_json(const FlowRun& run) {
  Json json{{"schema", kSchema},
            {"name", run.name},
            {"started_at", run.started_at},
            {"warmup_ns", run.warmup.count()},
            {"phase_ns", run.phase.count()},
            {"emulated", run.emulated},
            {"warnings", run.warnings},
            {"without_error_counters", run.without_error_counters},
            {"priorities", Json::array()},
            {"flows", Json::array()},
            {"ports", Json::array()}};
  for (const auto& [dscp, priority] : run.priorities) {
    json["priorities"].push_back({{"dscp", dscp}, {"priority", priority}});
  }
  std::ranges::transform(run.flows, std::back_inserter(json["flows"]), flow_record_json);
  std::ranges::transform(run.ports, std::back_inserter(json["ports"]), port_record_json);
  return dump_with_one_line_records(json);
}

FlowRun flow_run_from_json(std::string_view text, const std::string& path) {
  FlowRun run;
  read_document(text, path, [&](const Json& json) {
    run.name = text_in(json, "name");
    run.started_at = text_in(json, "started_at");
    run.warmup = Nanos{integer_in(json, "warmup_ns")};
    run.phase = Nanos{integer_in(json, "phase_ns")};
    json.at("emulated").get_to(run.emulated);
    json.at("warnings").get_to(run.warnings);
    json.at("without_error_counters").get_to(run.without_error_counters);
    for (const Json& each : json.at("priorities")) {
      run.priorities[dscp_in(each, "dscp")] = each.at("priority").get<int>();
    }
    for (const Json& flow : json.at("flows")) {
      run.flows.push_back(read_flow_record(flow));
    }
    for (const Json& port : json.at("ports")) {
      run.ports.push_back(read_port_record(port));
    }
  });
  return run;
}

}  // namespace crosstalk::analysis
