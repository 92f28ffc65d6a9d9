#include "lab/switch/layout.h"

#include "core/util/error.h"

namespace crosstalk::lab {

Layout read_layout(std::istream& text) {
  Layout layout;
  Policy& policy = layout.policy;
  for (std::string word; text >> word;) {
    std::size_t priority = 0;
    if (word == "listen") {
      text >> layout.address >> layout.port;
    } else if (word == "switches") {
      text >> layout.switches >> layout.uplink_rate.per_second >> layout.uplink_mtu;
    } else if (std::size_t dscp = 0; word == "dscp" && text >> dscp >> priority) {
      policy.priority_of_dscp.at(dscp) = static_cast<std::uint8_t>(priority);
    } else if (word == "priority" && text >> priority) {
      text >> policy.lossless.at(priority) >> policy.weight.at(priority);
    } else if (word == "cable") {
      Cable& cable = layout.cables.emplace_back();
      text >> cable.device >> cable.peer >> cable.switch_index >> cable.rate.per_second >>
          cable.mtu >> cable.loss >> cable.trusts_dscp >> cable.storm;
    } else {
      text.setstate(std::ios::failbit);
    }
    if (!text) {
      fail("the layout's line \"{}\" is malformed; rebuild crosstalk-lab", word);
    }
  }
  return layout;
}

}  // namespace crosstalk::lab
