#include "gen/host/dcb.h"

#include <fmt/core.h>
#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>

#include <algorithm>

#include "core/net/netlink.h"

namespace crosstalk::host {

std::optional<Dcb> read_dcb(const std::string& interface) {
  const NetlinkRequest request(RTM_GETDCB, dcbmsg{.cmd = DCB_CMD_IEEE_GET});
  mnl_attr_put_strz(request.message(), DCB_ATTR_IFNAME, interface.c_str());
  return parse_dcb(request.ask(NETLINK_ROUTE, sizeof(dcbmsg)));
}

std::optional<Dcb> parse_dcb(NetlinkPayload attributes) {
  constexpr std::size_t kDscpCount = 64;
  const NetlinkPayload ieee = attribute_in(attributes, DCB_ATTR_IEEE);
  const auto pfc = value_in<ieee_pfc>(attribute_in(ieee, DCB_ATTR_IEEE_PFC));
  if (!pfc) {
    return std::nullopt;
  }
  Dcb dcb{{.lossless = pfc->pfc_en}};
  for (const NetlinkPayload entry :
       attributes_in(attribute_in(ieee, DCB_ATTR_IEEE_APP_TABLE), DCB_ATTR_IEEE_APP)) {
    if (const auto app = value_in<dcb_app>(entry);
        app && app->selector == IEEE_8021QAZ_APP_SEL_DSCP && app->protocol < kDscpCount &&
        app->priority < kPriorityCount) {
      dcb.qos.priorities.resize(kDscpCount, '-');
      dcb.qos.priorities[app->protocol] = static_cast<char>('0' + app->priority);
    }
  }
  for (int priority = 0; priority < kPriorityCount; ++priority) {
    // Without PFC, mlx5 reports link pause as priority 0.
    if (!dcb.qos.is_lossless(priority)) {
      continue;
    }
    dcb.pauses.push_back({fmt::format("dcb:requests{}", priority), pfc->requests[priority]});
    dcb.pauses.push_back({fmt::format("dcb:indications{}", priority), pfc->indications[priority]});
  }
  if (std::ranges::count(dcb.pauses, 0, &NamedCount::value) == std::ssize(dcb.pauses)) {
    dcb.pauses.clear();
  }
  return dcb;
}

}  // namespace crosstalk::host
