#include "gen/discovery/testbed.h"

#include "core/model/shuffle_size.h"

namespace crosstalk::discovery {

Testbed assumed_testbed(const Plan& requested) {
  constexpr std::uint32_t kAssumedMtu = 4096;
  Testbed testbed{.host_ports = std::vector<HostPorts>(requested.hosts.size()), .is_assumed = true};
  for (const std::uint32_t workload : all_workloads(requested)) {
    for (std::uint32_t index = 0; const Rank& rank : requested.workloads[workload].ranks) {
      const BitRate rate = requested.hosts[rank.host].settings.link_rate.value_or(kAssumedLinkRate);
      testbed.host_ports[rank.host].ports.push_back(
          {workload, index++, Port{.mtu = kAssumedMtu, .link_rate = rate}});
    }
  }
  return testbed;
}

}  // namespace crosstalk::discovery
