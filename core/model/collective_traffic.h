#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/algorithms/algorithms.h"
#include "core/model/volumes.h"

// Works out which ranks of a collective send to which, and through which NICs. Ceilings and the
// expected load on each link are computed from this.

namespace crosstalk {

class CollectiveTraffic {
 public:
  // `collective` must outlive this object.
  explicit CollectiveTraffic(const WorkloadPlan& collective);

  std::vector<collectives::Transfer> transfers_from(std::uint32_t rank) const;
  // The share of the data that each group of channels carries. A ring that rotates has a group for
  // each rail, and a small size may leave some of them without data.
  const std::vector<double>& group_shares() const { return group_shares_; }
  // The bytes of one exchange's size that belong to the channel.
  Bytes bytes_of(const collectives::Channel& channel) const;
  // The rank whose NIC carries a transfer out of the sending host. Returns nothing for a transfer
  // within a host, which real GPUs would send over their own bus. A collective on a single host is
  // the exception, because it can only be meant to load the fabric.
  std::optional<std::uint32_t> egress_rank(std::uint32_t from, std::uint32_t to) const;
  // What each rank's NIC sends and receives in one iteration, in multiples of the collective's
  // size.
  std::vector<Traffic> port_factors() const;

 private:
  std::vector<double> compute_group_shares() const;
  std::vector<collectives::Transfer> rotated_transfers_from(std::uint32_t rank) const;

  const WorkloadPlan& workload_;
  const CollectiveSpec& spec_;
  const collectives::Algorithm& algorithm_;
  std::map<std::uint32_t, std::vector<std::uint32_t>> ranks_by_host_;
  std::vector<double> group_shares_;
};

}  // namespace crosstalk
