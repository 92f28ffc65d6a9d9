#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "core/algorithms/iteration.h"
#include "core/model/volumes.h"

// Works out which ranks of a collective send to which, and through which NICs. Ceilings and the
// expected load on each link are computed from this. Bytes include the protocols' flags.

namespace crosstalk {

class CollectiveTraffic {
 public:
  // `collective` must outlive this object.
  explicit CollectiveTraffic(const WorkloadPlan& collective);

  // The bytes that a rank sends in one iteration, by receiver and channel.
  std::map<StreamKey, double> links_from(std::uint32_t rank) const;
  // The share of the first exchange's data that each group of channels carries. A ring that rotates
  // has a group for each rail, and a small size may leave some of them without data.
  const std::vector<double>& group_shares() const { return group_shares_.front(); }
  // The rank whose NIC carries a transfer out of the sending host. Returns nothing for a transfer
  // within a host, which real GPUs would send over their own bus. A collective on a single host is
  // the exception, because it can only be meant to load the fabric.
  std::optional<std::uint32_t> egress_rank(std::uint32_t from, std::uint32_t to) const;

  // What each rank's NIC sends and receives in one iteration, in multiples of the collective's
  // size.
  std::vector<Traffic> port_factors() const;
  // The most bytes that one NIC sends in one iteration.
  Bytes bytes_per_nic() const;
  // The share of the bytes that the ranks send that leaves their hosts.
  double network_share() const;
  // The duration of an iteration in which the busiest NIC of every exchange runs at the rate that
  // the collective's ceiling allows it.
  Nanos ideal_time(BitRate ceiling) const;

 private:
  using RankWeight = std::function<double(std::uint32_t)>;
  // The bytes of one iteration.
  struct Totals {
    std::vector<Traffic> ports;
    double sent = 0;  // By all ranks, including that within hosts.
  };

  std::vector<collectives::Transfer> transfers_from(std::size_t exchange, std::uint32_t rank) const;
  double bytes_in_calls(std::size_t exchange, std::uint32_t rank) const;
  double add_traffic(std::size_t exchange, const RankWeight& weight_of,
                     std::vector<Traffic>& ports) const;
  Totals totals() const;

  const WorkloadPlan& workload_;
  const CollectiveSpec& spec_;
  collectives::Iteration iteration_;
  std::map<std::uint32_t, std::vector<std::uint32_t>> ranks_by_host_;
  std::vector<std::vector<double>> group_shares_;  // Indexed by exchange.
};

// The share of the bytes counted by a workload's ranks that leaves their hosts.
double network_share(const WorkloadPlan& workload);

}  // namespace crosstalk
