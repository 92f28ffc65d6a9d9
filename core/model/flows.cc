#include "core/model/flows.h"

#include <bitset>

#include "core/util/error.h"
#include "core/util/random.h"

namespace crosstalk {

std::uint32_t random_flow_label(Random& random) {
  constexpr std::uint32_t kMaxFlowLabel = (1U << 20) - 1;
  return static_cast<std::uint32_t>(1 + random.below(kMaxFlowLabel));
}

std::vector<std::uint32_t> random_flow_labels(std::uint64_t seed, std::uint32_t from,
                                              std::uint32_t to, std::size_t count) {
  std::bitset<0x10000 - kFirstRoceSourcePort> used_ports;
  if (count > used_ports.size()) {
    fail("RoCE has only {} source ports; use fewer queue pairs", used_ports.size());
  }
  Random random(derive_seed(seed, from, to));
  std::vector<std::uint32_t> labels;
  while (labels.size() < count) {
    const std::uint32_t label = random_flow_label(random);
    if (auto is_used = used_ports[udp_port_of(label) - kFirstRoceSourcePort]; !is_used) {
      is_used = true;
      labels.push_back(label);
    }
  }
  return labels;
}

}  // namespace crosstalk
