#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/algorithms/algorithms.h"
#include "core/model/volumes.h"

namespace crosstalk {

// Who sends to whom in a collective, and through which NIC.
class Wiring {
 public:
  // `collective` must outlive this.
  explicit Wiring(const WorkloadPlan& collective);

  std::vector<collectives::Transfer> transfers_from(std::uint32_t rank) const;
  // The rank whose NIC sends. None within a host, whose GPUs have a bus of their own; unless the
  // collective has just one host, and so can only be meant for the fabric.
  std::optional<std::uint32_t> exit_for(std::uint32_t from, std::uint32_t to) const;
  // By rank: what its NIC moves in an iteration, as multiples of the size.
  std::vector<Traffic> port_factors() const;

 private:
  const WorkloadPlan& workload_;
  const CollectiveSpec& spec_;
  const collectives::Algorithm& algorithm_;
  std::map<std::uint32_t, std::vector<std::uint32_t>> ranks_by_host_;
};

}  // namespace crosstalk
