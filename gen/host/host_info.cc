#include "gen/host/examination.h"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "core/error.h"
#include "core/text.h"

namespace crosstalk::host {
namespace {

std::optional<Bytes> lockable_memory() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> sets{};
  // Within a user namespace, as in a rootless container, the capability does not lift the limit.
  const bool is_real = read_first_line("/proc/self/uid_map").value_or("").ends_with(" 4294967295");
  const bool exempt = is_real && ::syscall(SYS_capget, &header, sets.data()) == 0 &&
                      (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0;
  rlimit limit{};
  if (exempt || ::getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
    return std::nullopt;
  }
  return limit.rlim_cur;
}

}  // namespace

std::vector<ExaminedPort> examine_ports(const Survey& survey, Wish wish,
                                        std::vector<std::string> picks, Dscp roce_dscp) {
  picks = picks.empty() ? wish.allowed_nics : picks;
  if (picks.empty()) {
    for (const RdmaPort& port : survey.rdma_ports) {
      picks.push_back(port.facts.device);
    }
    std::ranges::sort(picks);
    picks.erase(std::ranges::unique(picks).begin(), picks.end());
  }
  picks.resize(std::max<std::size_t>(picks.size(), 1));  // No name: the control interface.

  std::vector<ExaminedPort> ports;
  for (const std::string& pick : picks) {
    wish.nic = pick;
    ExaminedPort& port = ports.emplace_back(ExaminedPort{.name = pick});
    try {
      port.rdma = place_rdma(survey, wish, roce_dscp);
    } catch (const Error& error) {
      port.why_no_rdma = error.problem();
    }
    try {
      port.tcp = place_kernel(survey, wish);
    } catch (const Error& error) {
      port.why_no_tcp = error.problem();
    }
    for (std::optional<Port>* side : {&port.rdma, &port.tcp}) {
      if (*side && wish.settings.link_rate) {
        (*side)->link_rate = wish.settings.link_rate;
      }
    }
    if (!port.rdma && !port.tcp && survey.link_is_down(pick)) {
      port.why_no_rdma = port.why_no_tcp =
          Problem{"its link is down", "bring it up, and check its cable"};
    }
  }
  return ports;
}

std::uint32_t count_usable_ports(const Wish& wish) {
  return static_cast<std::uint32_t>(
      std::ranges::count_if(examine_ports(survey_host(), wish, {}, 0),
                            [](const ExaminedPort& port) { return port.rdma || port.tcp; }));
}

Examination examine_host(const Wish& wish, const std::vector<std::string>& picks, Dscp roce_dscp) {
  const Survey survey = survey_host();
  Examination examination{examine_ports(survey, wish, picks, roce_dscp), lockable_memory()};
  for (const HugePages& pool : survey.hugepages) {
    examination.hugepages += pool.total * pool.page_bytes;
  }
  return examination;
}

}  // namespace crosstalk::host
