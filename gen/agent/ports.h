#pragma once

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "collectives/host_bus.h"
#include "core/net/socket.h"
#include "core/runtime/workload.h"
#include "etl/dpdk/environment.h"
#include "etl/tcp/engine.h"
#include "gen/host/cores.h"
#include "gen/host/placement.h"
#include "gen/protocol/messages.h"
#include "rdma/device.h"

// Chooses and opens a port for each of this host's ranks, and creates each phase's workloads on
// them.

namespace crosstalk::agent {

// Combines the agent's flags and the scenario's settings into the rules for choosing a port.
host::PortRequest port_request_of(const protocol::Configure& configuration, HostSettings settings,
                                  std::string nic = {});

// One of this host's ranks.
struct LocalRank {
  std::uint32_t workload = 0;
  std::uint32_t rank = 0;
  Port port;
  // The rank's threads run on consecutive poll threads, starting with this one. Ranks on one DPDK
  // port share their poll threads.
  std::size_t first_poll_thread = 0;
};

// What one rank does in one phase.
struct RankWork {
  std::vector<std::unique_ptr<Workload>> threads;
  std::set<std::uint32_t> peers;  // The ranks whose endpoints the threads need.

  void add_peers(std::span<const StreamKey> streams) {
    for (const StreamKey& stream : streams) {
      peers.insert(stream.peer);
    }
  }
};

// The end of a flow that is on one of this host's ranks.
struct LocalFlowEnd {
  const LocalRank* local_rank = nullptr;
  const SteadyFlow* flow = nullptr;
  std::unique_ptr<Workload> work;
};

// The ports of this host that a run uses, open for as long as it lasts.
class Ports : NonMovable {
 public:
  // `plan` must outlive this.
  Ports(const Plan& plan, std::uint32_t host, const protocol::Configure& configuration);

  const std::vector<LocalRank>& local_ranks() const { return local_ranks_; }
  // Returns the address, interface and DSCP with which a kernel socket sends from a rank's port.
  // Throws if the rank is not on this host.
  SocketOrigin origin_of(std::uint32_t workload, std::uint32_t rank) const;
  void reorder_ranks(const protocol::ReorderRanks& command);
  // Returns the NUMA node of each poll thread's NIC.
  std::vector<std::optional<std::uint32_t>> numa_nodes() const;
  // Returns the limits of this host and of its ranks' RDMA devices, given its number of cores.
  AgentLimits limits(std::uint32_t cores);

  // Creates a workload for each of the rank's threads. If the threads have `cores`, each workload
  // is created on its thread's core, so that its memory is on the right NUMA node.
  RankWork make_workloads(const LocalRank& local_rank, const protocol::Open& command,
                          std::span<const host::Core> cores);
  // Creates the workload that checks a rank's paths before any load. A DPDK rank has none, because
  // its engine reports what arrived on its own connections.
  RankWork make_path_check(const LocalRank& local_rank, std::uint32_t reach);
  // Creates the ends of `flows` that are on this host. Each runs on the thread that thread_of()
  // gives.
  std::vector<LocalFlowEnd> make_flow_ends(std::span<const SteadyFlow> flows,
                                           std::span<const host::Core> cores);
  std::uint32_t thread_of(const SteadyFlow& flow) const {
    return flow.number % plan_.workloads[flow.workload].threads;
  }
  const etl::dpdk::StartedPort& dpdk_device(const LocalRank& local_rank) const {
    return *dpdk_ports_.at(local_rank.first_poll_thread).device;
  }
  // Must follow the destruction of a phase's workloads.
  void end_phase();
  // Throws if a device has failed.
  void check() const;

 private:
  struct DpdkPort {
    Port port;
    std::unique_ptr<etl::dpdk::StartedPort> device;
    std::vector<std::shared_ptr<etl::tcp::Stack>> stacks;  // Each phase creates new ones.
  };

  const WorkloadPlan& workload_of(const LocalRank& local_rank) const {
    return plan_.workloads[local_rank.workload];
  }
  const Rank& rank_of(const LocalRank& local_rank) const {
    return workload_of(local_rank).ranks[local_rank.rank];
  }
  const LocalRank& local_rank_of(std::uint32_t workload, std::uint32_t rank) const;
  host::PortRequest port_request_for(const LocalRank& local_rank) const;
  Assignment assignment_for(const LocalRank& local_rank, std::uint32_t round) const;
  std::shared_ptr<StepEvents> step_events_for(const LocalRank& local_rank, const Phase& phase);
  void start_dpdk();
  void place(LocalRank& local_rank, const host::HostDevices& devices);
  const rdma::Device& rdma_device(const Port& port);
  std::unique_ptr<collectives::Transport> make_transport(const LocalRank& local_rank,
                                                         const Assignment& assignment,
                                                         const collectives::Schedule& schedule);
  std::unique_ptr<Workload> make_flow_end(const LocalRank& local_rank, const SteadyFlow& flow,
                                          std::span<const host::Core> cores);
  std::unique_ptr<etl::Engine> make_engine(const LocalRank& local_rank,
                                           const Assignment& assignment,
                                           std::span<const StreamKey> outgoing,
                                           std::span<const StreamKey> incoming);

  const Plan& plan_;
  const HostSettings& settings_;
  const protocol::Configure& configuration_;
  std::vector<LocalRank> local_ranks_;
  std::size_t poll_threads_ = 0;
  std::map<std::size_t, DpdkPort> dpdk_ports_;  // Keyed by their first poll thread.
  // Keyed by workload. Each phase creates new ones.
  std::map<std::uint32_t, std::weak_ptr<StepEvents>> step_events_;
  std::map<std::string, rdma::Device> rdma_devices_;
  std::map<std::uint32_t, collectives::HostBus> buses_;  // Keyed by workload.
};

}  // namespace crosstalk::agent
