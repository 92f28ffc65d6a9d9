#include "gen/agent/ports.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "collectives/collective.h"
#include "collectives/mixed_transport.h"
#include "collectives/tcp_transport.h"
#include "core/net/tcp_path_check.h"
#include "core/runtime/path_check.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "etl/kernel/engine.h"
#include "etl/shuffle.h"
#include "etl/tcp_flow.h"
#include "gen/agent/options.h"
#include "rdma/flow.h"
#include "rdma/path_check.h"
#include "rdma/probe.h"
#include "rdma/shuffle_engine.h"
#include "rdma/transport.h"

namespace crosstalk::agent {
namespace {

const etl::dpdk::DpdkPortOption& choose_dpdk_port(const protocol::Configure& configuration,
                                                  const std::string& pick) {
  if (configuration.dpdk_ports.empty()) {
    throw Error(
        Problem{"the agent has no DPDK port",
                "restart it with --dpdk-port and --dpdk-address, or set engine = \"kernel\""});
  }
  std::vector<std::string> names;
  for (const etl::dpdk::DpdkPortOption& option : configuration.dpdk_ports) {
    if (pick.empty() || pick == option.name) {
      return option;
    }
    names.push_back(option.name);
  }
  throw Error(Problem{fmt::format("{} is not one of the agent's DPDK ports", quote(pick)),
                      suggest(pick, names)});
}

void check_kernel_ecn(const ShuffleSpec& spec, const host::HostDevices& devices) {
  if (spec.ecn && spec.congestion != Congestion::dctcp && !devices.asks_for_ecn) {
    throw Error(Problem{"ecn = true, but this kernel does not ask for ECN",
                        "run `sysctl net.ipv4.tcp_ecn=1`"});
  }
}

// BBR, which may be the kernel's default, gets far less than its share beside the DPDK engine's
// CUBIC. So by default a shuffle with any DPDK rank uses CUBIC wherever it may.
std::optional<Congestion> congestion_for(const WorkloadPlan& workload) {
  const ShuffleSpec* spec = workload.shuffle();
  if (spec == nullptr || spec->congestion) {
    return spec != nullptr ? spec->congestion : std::nullopt;
  }
  return workload.uses_dpdk() && may_use_congestion(std::string(name_of(Congestion::cubic)))
             ? std::optional(Congestion::cubic)
             : std::nullopt;
}

std::optional<std::uint32_t> cpu_of(const LocalRank& local_rank, std::uint32_t thread,
                                    std::span<const host::Core> cores) {
  return cores.empty() ? std::nullopt
                       : std::optional(cores[local_rank.first_poll_thread + thread].cpu);
}

}  // namespace

host::PortRequest port_request_of(const protocol::Configure& configuration, HostSettings settings,
                                  std::string nic) {
  settings.link_rate = settings.link_rate ? settings.link_rate : configuration.link_rate;
  return {
      configuration.nics,  configuration.control_address, std::move(nic), std::move(settings), "",
      configuration.in_pod};
}

Ports::Ports(const Plan& plan, std::uint32_t host, const protocol::Configure& configuration)
    : plan_(plan), settings_(plan.hosts.at(host).settings), configuration_(configuration) {
  for (const std::uint32_t workload : all_workloads(plan)) {
    for (std::uint32_t rank = 0; rank < plan.workloads[workload].ranks.size(); ++rank) {
      if (plan.workloads[workload].ranks[rank].host == host) {
        local_ranks_.push_back({workload, rank});
      }
    }
  }
  // With a ring for each rail, a rank whose link is down is left out, and the other rails go on.
  // The controller sees that the rank has no port.
  std::erase_if(local_ranks_, [&](const LocalRank& local_rank) {
    return workload_of(local_rank).has_ring_per_rail() &&
           host::list_host_devices().link_is_down(rank_of(local_rank).nic);
  });
  // Starting DPDK on an interface can move its GIDs, so they are looked up afterwards.
  start_dpdk();
  const host::HostDevices devices = host::list_host_devices();
  for (LocalRank& local_rank : local_ranks_) {
    place(local_rank, devices);
    // A device is opened now, so that the thread of its clock does not inherit a poll thread's
    // core.
    if (plan.loads && rank_of(local_rank).transport_kind == TransportKind::rdma) {
      rdma_device(local_rank.port);
    }
  }
}

const LocalRank& Ports::local_rank_of(std::uint32_t workload, std::uint32_t rank) const {
  const auto found = std::ranges::find_if(local_ranks_, [&](const LocalRank& local_rank) {
    return local_rank.workload == workload && local_rank.rank == rank;
  });
  if (found == local_ranks_.end()) {
    throw Error(Problem{"the controller named a rank that is not on this host",
                        "run the same crosstalk version on every host"});
  }
  return *found;
}

SocketOrigin Ports::origin_of(std::uint32_t workload, std::uint32_t rank) const {
  const LocalRank& local_rank = local_rank_of(workload, rank);
  return {IpAddress::parse(local_rank.port.address).value_or(IpAddress{}), local_rank.port.name,
          workload_of(local_rank).dscp};
}

void Ports::reorder_ranks(const protocol::ReorderRanks& command) {
  for (LocalRank& local_rank : local_ranks_) {
    if (local_rank.workload == command.workload) {
      local_rank.rank = static_cast<std::uint32_t>(
          std::ranges::find(command.order, local_rank.rank) - command.order.begin());
    }
  }
  std::erase_if(local_ranks_, [&](const LocalRank& local_rank) {
    return local_rank.workload == command.workload && local_rank.rank == command.order.size();
  });
}

host::PortRequest Ports::port_request_for(const LocalRank& local_rank) const {
  host::PortRequest request = port_request_of(configuration_, settings_, rank_of(local_rank).nic);
  request.vrf = workload_of(local_rank).vrf;
  return request;
}

Assignment Ports::assignment_for(const LocalRank& local_rank, std::uint32_t round) const {
  return {workload_of(local_rank), local_rank.rank, local_rank.port,
          rank_names(plan_, workload_of(local_rank)),
          round_seed(plan_, round, local_rank.workload)};
}

// A training job's first rank on this host publishes the events, and a shuffle that aims at the job
// reads them. Collectives come before shuffles in local_ranks_, so the events exist by then.
std::shared_ptr<StepEvents> Ports::step_events_for(const LocalRank& local_rank,
                                                   const Phase& phase) {
  const WorkloadPlan& workload = workload_of(local_rank);
  if (workload.step() != nullptr && step_events_[local_rank.workload].expired()) {
    auto step_events = std::make_shared<StepEvents>();
    step_events_[local_rank.workload] = step_events;
    return step_events;
  }
  const ShuffleSpec* shuffle = workload.shuffle();
  return shuffle != nullptr && shuffle->aim && phase.together()
             ? step_events_[shuffle->aim->workload].lock()
             : nullptr;
}

void Ports::start_dpdk() {
  const host::HostDevices devices = host::list_host_devices();
  std::vector<host::DpdkPlacement> placements;
  std::vector<std::size_t> first_poll_threads;
  for (LocalRank& local_rank : local_ranks_) {
    if (rank_of(local_rank).transport_kind == TransportKind::rdma) {
      // DPDK is slow to start, so a missing device is reported first.
      host::place_rdma(devices, port_request_for(local_rank), workload_of(local_rank).dscp);
    }
    if (rank_of(local_rank).transport_kind != TransportKind::dpdk) {
      continue;
    }
    const etl::dpdk::DpdkPortOption& option =
        choose_dpdk_port(configuration_, rank_of(local_rank).nic);
    const std::size_t index = std::ranges::find(placements, option.name,
                                                [](const auto& each) { return each.spec.name; }) -
                              placements.begin();
    if (index == placements.size()) {
      placements.push_back(place_dpdk_port(devices, option));
      placements.back().spec.queues = workload_of(local_rank).threads;
      first_poll_threads.push_back(
          std::exchange(poll_threads_, poll_threads_ + workload_of(local_rank).threads));
    }
    etl::dpdk::PortSpec& spec = placements[index].spec;
    spec.uses_ecn |= std::get<ShuffleSpec>(workload_of(local_rank).spec).ecn;
    if (std::ranges::count(spec.dscps, workload_of(local_rank).dscp) == 0) {
      spec.dscps.push_back(workload_of(local_rank).dscp);
    }
    local_rank.first_poll_thread = first_poll_threads[index];
  }
  if (placements.empty()) {
    return;
  }
  host::check_hugepages(devices, placements);
  std::vector<etl::dpdk::PortSpec> specs;
  std::ranges::transform(placements, std::back_inserter(specs), &host::DpdkPlacement::spec);
  for (std::size_t index = 0; auto& device : etl::dpdk::start(specs)) {
    Port port = placements[index].port;
    port.driver = device->driver();
    port.offloads = device->offloads();
    port.emulated |= port.driver == "net_virtio";
    port.link_rate = device->link_rate() ? device->link_rate() : port.link_rate;
    port.congestion_control = name_of(Congestion::cubic);
    dpdk_ports_[first_poll_threads[index++]] = {std::move(port), std::move(device)};
  }
}

void Ports::place(LocalRank& local_rank, const host::HostDevices& devices) {
  const WorkloadPlan& workload = workload_of(local_rank);
  const TransportKind transport_kind = rank_of(local_rank).transport_kind;
  if (transport_kind == TransportKind::dpdk) {
    local_rank.port = dpdk_ports_.at(local_rank.first_poll_thread).port;
  } else {
    local_rank.first_poll_thread = std::exchange(poll_threads_, poll_threads_ + workload.threads);
    local_rank.port = transport_kind == TransportKind::rdma
                          ? host::place_rdma(devices, port_request_for(local_rank), workload.dscp)
                          : host::place_kernel(devices, port_request_for(local_rank));
  }
  if (workload.shuffle() != nullptr && transport_kind == TransportKind::kernel) {
    check_kernel_ecn(*workload.shuffle(), devices);
  }
  if (const auto congestion = congestion_for(workload)) {
    local_rank.port.congestion_control = name_of(*congestion);
  }
  if (const auto stated = port_request_for(local_rank).settings.link_rate) {
    local_rank.port.link_rate = stated;
  }
}

std::vector<std::optional<std::uint32_t>> Ports::numa_nodes() const {
  std::vector<std::optional<std::uint32_t>> nodes(poll_threads_);
  for (const LocalRank& local_rank : local_ranks_) {
    std::ranges::fill(
        std::span{nodes}.subspan(local_rank.first_poll_thread, workload_of(local_rank).threads),
        local_rank.port.numa_node);
  }
  return nodes;
}

AgentLimits Ports::limits(std::uint32_t cores) {
  constexpr std::uint64_t kNoLimit = UINT32_MAX;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  AgentLimits limits{
      .cores = cores,
      .memory = static_cast<Bytes>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)),
      .open_files = files.rlim_cur,
      .queue_pairs = kNoLimit,
      .completion_queue_entries = kNoLimit};
  for (const LocalRank& local_rank : local_ranks_) {
    if (plan_.loads && rank_of(local_rank).transport_kind == TransportKind::rdma) {
      const ibv_device_attr& device = rdma_device(local_rank.port).limits();
      limits.queue_pairs = std::min(limits.queue_pairs, static_cast<std::uint64_t>(device.max_qp));
      limits.completion_queue_entries =
          std::min(limits.completion_queue_entries, static_cast<std::uint64_t>(device.max_cqe));
    }
  }
  return limits;
}

const rdma::Device& Ports::rdma_device(const Port& port) {
  const std::string key = fmt::format("{}:{}:{}", port.rdma_device, port.rdma_port, port.gid_index);
  return rdma_devices_.try_emplace(key, port).first->second;
}

std::unique_ptr<etl::Engine> Ports::make_engine(const LocalRank& local_rank,
                                                const Assignment& assignment,
                                                std::span<const StreamKey> outgoing,
                                                std::span<const StreamKey> incoming) {
  if (rank_of(local_rank).transport_kind == TransportKind::rdma) {
    return rdma::make_shuffle_engine(rdma_device(local_rank.port), assignment, outgoing, incoming);
  }
  if (rank_of(local_rank).transport_kind == TransportKind::kernel) {
    return etl::kernel::make_engine(assignment, outgoing, incoming);
  }
  DpdkPort& port = dpdk_ports_.at(local_rank.first_poll_thread);
  if (port.stacks.empty()) {
    port.stacks = etl::tcp::make_stacks(port.device->queues());
  }
  return etl::tcp::make_engine(port.stacks[assignment.thread], assignment, outgoing, incoming);
}

void Ports::end_phase() {
  for (auto& [poll_thread, port] : dpdk_ports_) {
    port.stacks.clear();
  }
}

std::unique_ptr<collectives::Transport> Ports::make_transport(
    const LocalRank& local_rank, const Assignment& assignment,
    const collectives::Schedule& schedule) {
  const auto on_nic = [&](std::uint32_t nic_rank, const collectives::Schedule& links) {
    Assignment through = assignment;
    through.port = local_rank_of(local_rank.workload, nic_rank).port;
    return rank_of(local_rank).transport_kind == TransportKind::rdma
               ? rdma::make_transport(rdma_device(through.port), through, links)
               : collectives::make_tcp_transport(through, links);
  };
  return collectives::make_mixed_transport(assignment, schedule, buses_[local_rank.workload],
                                           on_nic);
}

RankWork Ports::make_workloads(const LocalRank& local_rank, const protocol::Open& command,
                               std::span<const host::Core> cores) {
  const WorkloadPlan& workload = workload_of(local_rank);
  const auto barrier = std::make_shared<collectives::ThreadBarrier>(workload.threads);
  const auto tracker = std::make_shared<etl::BurstTracker>(workload.threads);
  Assignment assignment = assignment_for(local_rank, command.phase.round);
  assignment.step_events = step_events_for(local_rank, command.phase);
  if (const auto congestion = congestion_for(workload)) {
    assignment.kernel_congestion = name_of(*congestion);
  }
  std::ranges::copy_if(command.steered, std::back_inserter(assignment.steered),
                       [&](const RoceFlow& flow) {
                         return flow.workload == local_rank.workload &&
                                (flow.from == local_rank.rank || flow.to == local_rank.rank);
                       });
  RankWork work;
  for (; assignment.thread < workload.threads; ++assignment.thread) {
    const host::ScopedCpuAffinity pinned(cpu_of(local_rank, assignment.thread, cores));
    pinned.require();
    using Made = std::unique_ptr<Workload>;
    work.threads.push_back(workload.visit(
        [&](const CollectiveSpec&) -> Made {
          collectives::Schedule schedule =
              collectives::schedule_of(assignment.workload, assignment.rank, assignment.thread);
          work.add_peers(schedule.outbound);
          work.add_peers(schedule.inbound);
          auto transport = make_transport(local_rank, assignment, schedule);
          return collectives::make_collective(assignment, std::move(schedule), std::move(transport),
                                              barrier);
        },
        [&](const ShuffleSpec&) -> Made {
          const etl::Pattern pattern(assignment);
          work.add_peers(pattern.outgoing());
          work.add_peers(pattern.incoming());
          auto engine = make_engine(local_rank, assignment, pattern.outgoing(), pattern.incoming());
          return std::make_unique<etl::Shuffle>(assignment, pattern, std::move(engine), tracker);
        },
        [&](const ProbeSpec&) -> Made {
          const std::uint32_t ranks = workload.rank_count();
          work.peers = {(local_rank.rank + 1) % ranks, (local_rank.rank + ranks - 1) % ranks};
          return rdma::make_probe(rdma_device(local_rank.port), assignment);
        }));
  }
  return work;
}

RankWork Ports::make_path_check(const LocalRank& local_rank, std::uint32_t reach) {
  const TransportKind transport_kind = rank_of(local_rank).transport_kind;
  RankWork work;
  if (transport_kind != TransportKind::dpdk) {
    const Assignment assignment = assignment_for(local_rank, 0);
    work.threads.push_back(
        transport_kind == TransportKind::rdma
            ? rdma::make_path_check(rdma_device(local_rank.port), assignment, reach)
            : make_tcp_path_check(assignment, reach));
    const auto targets = path_targets(assignment.workload, local_rank.rank, reach);
    work.peers.insert(targets.begin(), targets.end());
  }
  return work;
}

std::unique_ptr<Workload> Ports::make_flow_end(const LocalRank& local_rank, const SteadyFlow& flow,
                                               std::span<const host::Core> cores) {
  const WorkloadPlan& provider = workload_of(local_rank);
  // The engines read their settings from a shuffle, and only while they are constructed.
  const WorkloadPlan two_ends{.dscp = flow.dscp,
                              .threads = provider.threads,
                              .spec = ShuffleSpec{.burst = flow.message * flow.window},
                              .ranks = {provider.ranks.at(flow.from), provider.ranks.at(flow.to)}};
  const Assignment assignment{
      .workload = two_ends,
      .rank = local_rank.rank == flow.from ? FlowEnd::kSender : FlowEnd::kReceiver,
      .port = local_rank.port,
      .rank_names = rank_names(plan_, two_ends),
      .seed = derive_seed(plan_.seed, flow.label),
      .thread = thread_of(flow),
      // Every kernel allows Reno. BBR, which may be the default, slows down when its
      // acknowledgements queue behind traffic in the other direction.
      .kernel_congestion = "reno",
      .tcp_ports = flow.tcp_ports};
  const host::ScopedCpuAffinity pinned(cpu_of(local_rank, assignment.thread, cores));
  pinned.require();
  if (provider.uses_rdma()) {
    return rdma::make_flow_end(rdma_device(local_rank.port), flow, assignment);
  }
  return etl::make_flow_end(
      [&](std::span<const StreamKey> outgoing, std::span<const StreamKey> incoming) {
        return make_engine(local_rank, assignment, outgoing, incoming);
      },
      flow, assignment);
}

std::vector<LocalFlowEnd> Ports::make_flow_ends(std::span<const SteadyFlow> flows,
                                                std::span<const host::Core> cores) {
  std::vector<LocalFlowEnd> ends;
  for (const LocalRank& local_rank : local_ranks_) {
    for (const SteadyFlow& flow : flows) {
      if (flow.workload == local_rank.workload &&
          (flow.from == local_rank.rank || flow.to == local_rank.rank)) {
        ends.push_back({&local_rank, &flow});
      }
    }
  }
  // The receivers whose TCP port the controller chose go first. Every other end draws a listening
  // port from the same range, and draws again if that port is taken.
  std::ranges::stable_partition(ends, [](const LocalFlowEnd& end) {
    return end.flow->to == end.local_rank->rank && end.flow->tcp_ports.has_value();
  });
  for (LocalFlowEnd& end : ends) {
    end.work = make_flow_end(*end.local_rank, *end.flow, cores);
  }
  return ends;
}

void Ports::check() const {
  for (const auto& [poll_thread, port] : dpdk_ports_) {
    if (!port.device->link_is_up()) {
      abort_for_link_down(port.port.name);
    }
  }
  for (const auto& [key, device] : rdma_devices_) {
    device.check_events();
  }
}

}  // namespace crosstalk::agent
