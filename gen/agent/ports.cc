#include "gen/agent/ports.h"

#include <algorithm>

#include "collectives/collective.h"
#include "collectives/mixed_transport.h"
#include "collectives/tcp_transport.h"
#include "core/error.h"
#include "core/net/tcp_path_check.h"
#include "core/text.h"
#include "etl/kernel/engine.h"
#include "etl/shuffle.h"
#include "gen/agent/options.h"
#include "rdma/path_check.h"
#include "rdma/probe.h"
#include "rdma/transport.h"

namespace crosstalk::agent {
namespace {

const control::DpdkPortOption& choose_dpdk_port(const control::Configure& given,
                                                const std::string& pick) {
  if (given.dpdk_ports.empty()) {
    throw Error(
        Problem{"the agent has no DPDK port",
                "restart it with --dpdk-port and --dpdk-address, or set engine = \"kernel\""});
  }
  std::vector<std::string> names;
  for (const control::DpdkPortOption& option : given.dpdk_ports) {
    if (pick.empty() || pick == option.name) {
      return option;
    }
    names.push_back(option.name);
  }
  throw Error(Problem{fmt::format("{} is not one of the agent's DPDK ports", quote(pick)),
                      suggest(pick, names)});
}

void check_kernel_ecn(const ShuffleSpec& spec, const host::Survey& survey) {
  if (spec.ecn && spec.congestion != Congestion::dctcp && !survey.asks_for_ecn) {
    throw Error(Problem{"ecn = true, but this kernel does not ask for ECN",
                        "run `sysctl net.ipv4.tcp_ecn=1`"});
  }
}

}  // namespace

host::Wish wish_of(const control::Configure& given, HostSettings settings, std::string nic) {
  settings.link_rate = settings.link_rate ? settings.link_rate : given.link_rate;
  return {given.nics, given.control_address, std::move(nic), std::move(settings)};
}

Ports::Ports(const Plan& plan, std::uint32_t host, const control::Configure& given)
    : plan_(plan), settings_(plan.hosts.at(host).settings), given_(given) {
  for (const std::uint32_t workload : all_workloads(plan)) {
    for (std::uint32_t rank = 0; rank < plan.workloads[workload].ranks.size(); ++rank) {
      if (plan.workloads[workload].ranks[rank].host == host) {
        seats_.push_back({workload, rank});
      }
    }
  }
  // The other rails' rings can go on without it. The controller finds that it has no port.
  std::erase_if(seats_, [&](const Seat& seat) {
    return workload_of(seat).has_ring_per_rail() &&
           host::survey_host().link_is_down(rank_of(seat).nic);
  });
  // Starting DPDK on an interface can move its GIDs, so they are looked up afterwards.
  start_dpdk();
  const host::Survey survey = host::survey_host();
  for (Seat& seat : seats_) {
    place(seat, survey);
  }
}

const Seat& Ports::seat_of(std::uint32_t workload, std::uint32_t rank) const {
  const auto found = std::ranges::find_if(
      seats_, [&](const Seat& seat) { return seat.workload == workload && seat.rank == rank; });
  if (found == seats_.end()) {
    throw Error(Problem{"an order named another host's rank",
                        "run the same crosstalk version on every host"});
  }
  return *found;
}

SocketOrigin Ports::origin_of(std::uint32_t workload, std::uint32_t rank) const {
  const Seat& seat = seat_of(workload, rank);
  return {IpAddress::parse(seat.port.address).value_or(IpAddress{}), seat.port.name,
          workload_of(seat).dscp};
}

void Ports::rerank(const control::Rerank& order) {
  for (Seat& seat : seats_) {
    if (seat.workload == order.workload) {
      seat.rank = static_cast<std::uint32_t>(std::ranges::find(order.order, seat.rank) -
                                             order.order.begin());
    }
  }
  std::erase_if(seats_, [&](const Seat& seat) {
    return seat.workload == order.workload && seat.rank == order.order.size();
  });
}

host::Wish Ports::wish_for(const Seat& seat) const {
  host::Wish wish = wish_of(given_, settings_, rank_of(seat).nic);
  wish.vrf = workload_of(seat).vrf;
  return wish;
}

Assignment Ports::assignment_for(const Seat& seat, std::uint32_t round) const {
  return {workload_of(seat), seat.rank, seat.port, rank_names(plan_, workload_of(seat)),
          round_seed(plan_, round, seat.workload)};
}

// A training job's first rank on this host gives them. Its seat comes before any shuffle's.
std::shared_ptr<StepCues> Ports::cues_for(const Seat& seat, const Phase& phase) {
  const WorkloadPlan& workload = workload_of(seat);
  if (workload.step() != nullptr && cues_[seat.workload].expired()) {
    auto cues = std::make_shared<StepCues>();
    cues_[seat.workload] = cues;
    return cues;
  }
  const ShuffleSpec* shuffle = workload.shuffle();
  return shuffle != nullptr && shuffle->aim && phase.together()
             ? cues_[shuffle->aim->workload].lock()
             : nullptr;
}

void Ports::start_dpdk() {
  const host::Survey survey = host::survey_host();
  std::vector<host::DpdkPlacement> placements;
  std::vector<std::size_t> first_lanes;
  for (Seat& seat : seats_) {
    if (rank_of(seat).carrier == Carrier::rdma) {
      // DPDK is slow to start, so a missing device is reported first.
      host::place_rdma(survey, wish_for(seat), workload_of(seat).dscp);
    }
    if (rank_of(seat).carrier != Carrier::dpdk) {
      continue;
    }
    const control::DpdkPortOption& option = choose_dpdk_port(given_, rank_of(seat).nic);
    const std::size_t index = std::ranges::find(placements, option.name,
                                                [](const auto& each) { return each.spec.name; }) -
                              placements.begin();
    if (index == placements.size()) {
      placements.push_back(place_dpdk_port(survey, option));
      placements.back().spec.queues = workload_of(seat).threads;
      first_lanes.push_back(std::exchange(lanes_, lanes_ + workload_of(seat).threads));
    }
    placements[index].spec.uses_ecn |= std::get<ShuffleSpec>(workload_of(seat).spec).ecn;
    seat.first_lane = first_lanes[index];
  }
  if (placements.empty()) {
    return;
  }
  host::check_hugepages(survey, placements);
  std::vector<etl::dpdk::PortSpec> specs;
  std::ranges::transform(placements, std::back_inserter(specs), &host::DpdkPlacement::spec);
  for (std::size_t index = 0; auto& device : etl::dpdk::start(specs)) {
    Port port = placements[index].port;
    port.driver = device->driver();
    port.offloads = device->offloads();
    port.emulated |= port.driver == "net_virtio";
    port.link_rate = device->link_rate() ? device->link_rate() : port.link_rate;
    port.congestion_control = name_of(Congestion::cubic);
    dpdk_ports_[first_lanes[index++]] = {std::move(port), std::move(device)};
  }
}

void Ports::place(Seat& seat, const host::Survey& survey) {
  const WorkloadPlan& workload = workload_of(seat);
  const Carrier carrier = rank_of(seat).carrier;
  if (carrier == Carrier::dpdk) {
    seat.port = dpdk_ports_.at(seat.first_lane).port;
  } else {
    seat.first_lane = std::exchange(lanes_, lanes_ + workload.threads);
    seat.port = carrier == Carrier::rdma ? host::place_rdma(survey, wish_for(seat), workload.dscp)
                                         : host::place_kernel(survey, wish_for(seat));
  }
  if (const ShuffleSpec* shuffle = workload.shuffle()) {
    if (carrier == Carrier::kernel) {
      check_kernel_ecn(*shuffle, survey);
    }
    if (shuffle->congestion) {
      seat.port.congestion_control = name_of(*shuffle->congestion);
    }
  }
  if (const auto stated = wish_for(seat).settings.link_rate) {
    seat.port.link_rate = stated;
  }
}

std::vector<std::optional<std::uint32_t>> Ports::numa_nodes() const {
  std::vector<std::optional<std::uint32_t>> nodes(lanes_);
  for (const Seat& seat : seats_) {
    std::ranges::fill(std::span{nodes}.subspan(seat.first_lane, workload_of(seat).threads),
                      seat.port.numa_node);
  }
  return nodes;
}

const rdma::Device& Ports::rdma_device(const Port& port) {
  const std::string key = fmt::format("{}:{}:{}", port.rdma_device, port.rdma_port, port.gid_index);
  return rdma_devices_.try_emplace(key, port).first->second;
}

std::vector<std::shared_ptr<etl::tcp::Stack>> Ports::stacks_for(const Seat& seat) {
  DpdkPort& port = dpdk_ports_.at(seat.first_lane);
  if (!port.stacks.empty() && !port.stacks.front().expired()) {
    return {port.stacks.begin(), port.stacks.end()};
  }
  auto stacks = etl::tcp::make_stacks(port.device->queues());
  port.stacks.assign(stacks.begin(), stacks.end());
  return stacks;
}

std::unique_ptr<collectives::Transport> Ports::make_transport(
    const Seat& seat, const Assignment& assignment, const collectives::Schedule& schedule) {
  const auto on_nic = [&](std::uint32_t nic_rank, const collectives::Schedule& links) {
    Assignment through = assignment;
    through.port = seat_of(seat.workload, nic_rank).port;
    return rank_of(seat).carrier == Carrier::rdma
               ? rdma::make_transport(rdma_device(through.port), through, links)
               : collectives::make_tcp_transport(through, links);
  };
  return collectives::make_mixed_transport(assignment, schedule, buses_[seat.workload], on_nic);
}

std::vector<std::unique_ptr<Workload>> Ports::make_workloads(const Seat& seat,
                                                             const control::Open& order,
                                                             std::span<const host::Core> cores) {
  const WorkloadPlan& workload = workload_of(seat);
  const Carrier carrier = rank_of(seat).carrier;
  const auto crew = std::make_shared<collectives::Crew>(workload.threads);
  const auto board = std::make_shared<etl::BurstBoard>(workload.threads);
  const auto stacks = carrier == Carrier::dpdk ? stacks_for(seat) : decltype(stacks_for(seat)){};
  Assignment assignment = assignment_for(seat, order.phase.round);
  assignment.cues = cues_for(seat, order.phase);
  std::ranges::copy_if(
      order.steered, std::back_inserter(assignment.steered), [&](const RoceFlow& flow) {
        return flow.workload == seat.workload && (flow.from == seat.rank || flow.to == seat.rank);
      });
  std::vector<std::unique_ptr<Workload>> threads;
  for (; assignment.thread < workload.threads; ++assignment.thread) {
    // Memory lies on the NUMA node that first touches it.
    const host::OnCpu pinned(cores.empty()
                                 ? std::nullopt
                                 : std::optional(cores[seat.first_lane + assignment.thread].cpu));
    pinned.require();
    if (workload.collective() != nullptr) {
      collectives::Schedule schedule = collectives::schedule_of(assignment);
      auto transport = make_transport(seat, assignment, schedule);
      threads.push_back(collectives::make_collective(assignment, std::move(schedule),
                                                     std::move(transport), crew));
    } else if (workload.probe() != nullptr) {
      threads.push_back(rdma::make_probe(rdma_device(seat.port), assignment));
    } else {
      const etl::Pattern pattern(assignment);
      auto engine = carrier == Carrier::dpdk
                        ? etl::tcp::make_engine(stacks[assignment.thread], assignment, pattern)
                        : etl::kernel::make_engine(assignment, pattern);
      threads.push_back(
          std::make_unique<etl::Shuffle>(assignment, pattern, std::move(engine), board));
    }
  }
  return threads;
}

std::unique_ptr<Workload> Ports::make_path_check(const Seat& seat, std::uint32_t reach) {
  const Carrier carrier = rank_of(seat).carrier;
  if (carrier == Carrier::rdma) {
    return rdma::make_path_check(rdma_device(seat.port), assignment_for(seat, 0), reach);
  }
  return carrier == Carrier::kernel ? make_tcp_path_check(assignment_for(seat, 0), reach) : nullptr;
}

void Ports::check() const {
  for (const auto& [lane, port] : dpdk_ports_) {
    if (!port.device->link_is_up()) {
      brake_for_link(port.port.name);
    }
  }
  for (const auto& [key, device] : rdma_devices_) {
    device.check_events();
  }
}

}  // namespace crosstalk::agent
