#include "gen/commands/accept/flows/flow_session.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/report/export/flow_run_json.h"
#include "analysis/report/html/pages.h"
#include "analysis/store/timestamps.h"
#include "core/model/ceiling.h"
#include "core/net/handshake.h"
#include "core/util/error.h"
#include "gen/commands/accept/flows/flow_records.h"
#include "gen/commands/accept/run_plan.h"
#include "gen/commands/run.h"
#include "gen/discovery/spine_discovery.h"

namespace crosstalk::accept {
namespace {

using analysis::FlowRecord;
using analysis::FlowRun;

constexpr std::uint32_t kRoceWorkload = 0;
constexpr std::uint32_t kTcpWorkload = 1;

constexpr Bytes kMinMessage = 4 * kKiB;
// A message leaves at the NIC's full rate. If the flow is paced below that, a large message would
// fill the queue of a slower link.
constexpr Bytes kMaxPacedMessage = 64 * kKiB;
constexpr Bytes kMaxMessage = kMiB;
constexpr Bytes kMessagesPerWindow = 16;
constexpr Bytes kMinWindow = 4;

std::optional<TcpPorts> tcp_ports_of(const AcceptSetup& setup, const Flow& flow) {
  if (!flow.listener || transport_of(setup, flow) == TransportKind::rdma) {
    return std::nullopt;
  }
  const auto [listening, source] = kDefaultPorts;
  return TcpPorts{
      static_cast<std::uint16_t>(source.first + flow.label % (source.last - source.first + 1)),
      static_cast<std::uint16_t>(listening.first + *flow.listener)};
}

// What is known of a flow before it runs.
FlowRecord planned_record(const AcceptSetup& setup, const Flow& flow) {
  const TransportKind transport = transport_of(setup, flow);
  return {.from = setup.nics[flow.from].name,
          .to = setup.nics[flow.to].name,
          .via = switches_on(setup, flow),
          .transport = transport,
          .dscp = flow.flow_class == FlowClass::tcp ? setup.tcp_dscp : setup.roce_dscp,
          .source_port = transport == TransportKind::rdma
                             ? udp_port_of(flow.label)
                             : tcp_ports_of(setup, flow).value_or(TcpPorts{}).source};
}

bool is_same_flow(const FlowRecord& one, const FlowRecord& other) {
  return std::tie(one.from, one.to, one.via, one.dscp, one.source_port) ==
         std::tie(other.from, other.to, other.via, other.dscp, other.source_port);
}

}  // namespace

std::optional<FlowRun> stored_flow_run(const controller::RunFolder& folder) {
  const std::string path = folder.file(controller::kFlowsName);
  try {
    return analysis::flow_run_from_json(controller::read_results_file(path), path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

FlowSession::FlowSession(const AcceptSetup& setup, bool with_tcp_class,
                         const protocol::Access& access, const controller::RunFolder& folder,
                         controller::LiveMetrics* metrics, Observer observer)
    : setup_(setup),
      with_tcp_class_(with_tcp_class),
      access_(access),
      folder_(folder),
      metrics_(metrics),
      observer_(std::move(observer)) {}

// The workloads never run. They make the agents open the ports, and give the threads their cores.
Plan FlowSession::requested_plan() {
  const Profile& profile = setup_.options.profile;
  NicGroup nics;
  ranks_.assign(setup_.nics.size(), 0);
  for (std::size_t nic = 0; nic < setup_.nics.size(); ++nic) {
    if (!setup_.nics[nic].is_lost) {
      ranks_[nic] = static_cast<std::uint32_t>(nics.size());
      nics.push_back(nic);
    }
  }
  PlanBuilder builder(setup_, "flows", flow_timing(profile.phase));
  const auto add = [&](const char* name, Dscp dscp, TransportKind transport) {
    constexpr double kMaxThreads = 32;
    const double tcp_threads =
        std::min(std::ceil(setup_.median_link_rate.per_second / kMaxRatePerConnection.per_second),
                 kMaxThreads);
    builder.add({.name = name,
                 .dscp = dscp,
                 .threads = transport == TransportKind::rdma
                                ? 1
                                : profile.threads.value_or(static_cast<std::uint32_t>(tcp_threads)),
                 .spec = ShuffleSpec{.burst = kMaxMessage, .connections = 0}},
                nics, transport);
  };
  add("roce", setup_.roce_dscp, setup_.options.transport);
  if (with_tcp_class_) {
    add("tcp", setup_.tcp_dscp, profile.engine);
  }
  Plan plan = builder.plan();
  plan.topology.probe_rate = profile.topology.probe_rate;
  return plan;
}

controller::RunCoordinator& FlowSession::coordinator() {
  if (!coordinator_) {
    const Plan plan = requested_plan();
    auto connected = std::make_unique<controller::RunCoordinator>(plan.hosts, access_);
    warnings_ = connected->prepare(plan);
    coordinator_ = std::move(connected);
  }
  return *coordinator_;
}

std::vector<std::optional<std::uint32_t>> FlowSession::trace(std::span<const Flow> flows) {
  const discovery::RouteTracer tracer = coordinator().tracer();
  std::vector<RouteProbe> probes;
  probes.reserve(flows.size());
  for (const Flow& flow : flows) {
    probes.push_back({kRoceWorkload, ranks_[flow.from], setup_.nics[flow.to].port.address,
                      flow.label, true, tcp_ports_of(setup_, flow)});
  }
  return discovery::trace_spines(setup_.fabric.topology, probes, tracer);
}

SteadyFlow FlowSession::steady_flow_of(const Flow& flow, std::size_t number) {
  const std::uint32_t workload = flow.flow_class == FlowClass::roce ? kRoceWorkload : kTcpWorkload;
  const std::vector<Rank>& ranks = coordinator().plan().workloads.at(workload).ranks;
  Port port = ranks[ranks_[flow.from]].port.value_or(Port{});
  port.link_rate = flow.rate;
  const std::uint32_t mtu = std::min(port.mtu, ranks[ranks_[flow.to]].port.value_or(Port{}).mtu);
  const BitRate rate = link_payload_rate(port, transport_of(setup_, flow), mtu).value_or(flow.rate);
  const auto in_flight = static_cast<Bytes>(bytes_in(flow.window, rate));
  const Bytes message =
      std::clamp(std::bit_floor(in_flight / kMessagesPerWindow), kMinMessage,
                 flow.rate < setup_.nics[flow.from].rate ? kMaxPacedMessage : kMaxMessage);
  return {.number = static_cast<std::uint32_t>(number),
          .workload = workload,
          .from = ranks_[flow.from],
          .to = ranks_[flow.to],
          .dscp = planned_record(setup_, flow).dscp,
          .rate = rate,
          .message = message,
          .window = static_cast<std::uint32_t>(
              std::clamp<Bytes>(in_flight / message, kMinWindow, kMaxFlowWindow)),
          .label = flow.label,
          .queue_pairs = setup_.options.profile.queue_pairs,
          .tcp_ports = tcp_ports_of(setup_, flow)};
}

FlowRun FlowSession::run_anew(FlowRun run, std::span<const Flow> flows, const Timing& timing) {
  std::vector<SteadyFlow> steady_flows;
  steady_flows.reserve(flows.size());
  for (const Flow& flow : flows) {
    steady_flows.push_back(steady_flow_of(flow, steady_flows.size()));
  }
  const Plan& plan = coordinator().plan();
  controller::ProgressLine progress(plan, false, metrics_);
  const analysis::PhaseRecord record = coordinator().run_flows(steady_flows, timing, progress);
  run.emulated = is_emulated(plan);
  run.warnings = warnings_;
  add_measurements(setup_, plan, flows, steady_flows, record, run);
  return run;
}

// The counters of the broken run may show the flap or the errors that broke it.
void FlowSession::report_broken(FlowRun run, const std::string& reason) {
  run.flows.clear();
  if (const auto record = coordinator_ ? coordinator_->halt() : std::nullopt) {
    add_measurements(setup_, coordinator_->plan(), {}, {}, *record, run);
  }
  close();
  observer_(run, reason);
}

FlowRun FlowSession::run(const std::string& base_name, std::span<const Flow> flows,
                         const Timing& timing) {
  FlowRun planned{
      .started_at = analysis::utc_timestamp(), .warmup = timing.warmup, .phase = timing.phase};
  std::ranges::transform(flows, std::back_inserter(planned.flows),
                         [&](const Flow& flow) { return planned_record(setup_, flow); });
  bool broke_before = false;
  for (int attempt = 1;; ++attempt) {
    planned.name = name_of_try(base_name, attempt);
    controller::RunFolder folder = folder_.part(planned.name);
    controller::throw_if_interrupted();
    if (folder.holds_run()) {
      if (auto stored = stored_flow_run(folder);
          stored && std::ranges::equal(stored->flows, planned.flows, is_same_flow)) {
        observer_(*stored, "");
        return std::move(*stored);
      }
      continue;
    }
    try {
      FlowRun measured = run_anew(planned, flows, timing);
      folder.create_empty();
      folder.write(controller::kFlowsName, analysis::flow_run_to_json(measured));
      folder.write(controller::kPageName, analysis::page_of(measured, {}));
      observer_(measured, "");
      return measured;
    } catch (const Error& error) {
      report_broken(planned, error.what());
      if (error.code() == Error::Code::agent_lost) {
        throw;
      }
      if (std::exchange(broke_before, true)) {
        fail("the run {} broke twice: {}", base_name, error.what());
      }
    }
  }
}

}  // namespace crosstalk::accept
