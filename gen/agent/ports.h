#pragma once

#include <map>
#include <memory>
#include <vector>

#include "core/workload.h"
#include "etl/dpdk/environment.h"
#include "etl/tcp/engine.h"
#include "gen/control/messages.h"
#include "gen/host/placement.h"
#include "rdma/device.h"

namespace crosstalk::agent {

// One of this host's ranks.
struct Seat {
  std::uint32_t workload = 0;
  std::uint32_t rank = 0;
  Port port;
  std::size_t lane = 0;  // Ranks on one DPDK port share a thread; every other has its own.
};

// The ports of this host that a run uses, open for as long as it lasts.
class Ports : Pinned {
 public:
  // `plan` must outlive this.
  Ports(const Plan& plan, std::uint32_t host, const control::Configure& given);

  const std::vector<Seat>& seats() const { return seats_; }
  // By lane.
  std::vector<std::optional<std::uint32_t>> numa_nodes() const;

  std::unique_ptr<Workload> make_workload(const Seat& seat, std::uint32_t round);
  // Throws if a device has failed.
  void check() const;

 private:
  struct DpdkPort {
    Port port;
    std::unique_ptr<etl::dpdk::PortDevice> device;
    std::weak_ptr<etl::tcp::Stack> stack;  // One for each phase.
  };

  const Rank& rank_of(const Seat& seat) const {
    return plan_.workloads[seat.workload].ranks[seat.rank];
  }
  host::Wish wish_for(const Seat& seat) const;
  void start_dpdk();
  void place(Seat& seat, const host::Survey& survey);
  const rdma::Device& rdma_device(const Port& port);

  const Plan& plan_;
  const HostSettings& settings_;
  const control::Configure& given_;
  std::vector<Seat> seats_;
  std::size_t lanes_ = 0;
  std::vector<DpdkPort> dpdk_ports_;  // Their lanes come first.
  std::map<std::string, rdma::Device> rdma_devices_;
};

}  // namespace crosstalk::agent
