#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "collectives/link.h"

// Shared-memory links between the ranks of one host, which stand in for NVLink. Both ends of a link
// use the same staging buffer, so a message is never copied.

namespace crosstalk::collectives {

// One thread must make all the transports. After that, each may be used by a different thread.
class HostBus {
 public:
  struct Pipe;

  std::unique_ptr<Transport> make_transport(std::uint32_t rank, const Schedule& schedule);

 private:
  std::shared_ptr<Pipe> pipe(std::uint32_t from, std::uint32_t to, std::uint32_t channel);

  // The key is (from, to, channel). A pipe lives as long as its two ends, which is one phase.
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>, std::weak_ptr<Pipe>> pipes_;
};

}  // namespace crosstalk::collectives
