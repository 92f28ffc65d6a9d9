#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/studies/doctor/preflight.h"
#include "gen/commands/accept/setup.h"

// What the switches' counters, the cabling list and the profile each say about the wiring, and
// where they disagree with each other or with discovery.

namespace crosstalk::accept {

// The switch and port that each source puts one NIC on. A source that is silent has empty names.
struct ListedPlace {
  scenario::SwitchPort by_counters;
  scenario::SwitchPort by_cabling;
  std::string by_profile;
};

class ListedWiring {
 public:
  // `setup` must outlive this object. In a dry run, `inspection` is empty.
  ListedWiring(const analysis::PreflightData& inspection, const AcceptSetup& setup);

  const ListedPlace& place_of(std::size_t nic) const { return places_[nic]; }
  // The port to name in a finding about this NIC, such as "leaf1 port swp3".
  std::string switch_port_of(std::size_t nic) const;

  // The rest need the fabric's leaves.

  // The name that the best source gives to each leaf, or an empty string.
  std::vector<std::string> leaf_names() const;
  // Each leaf's uplinks. Links between two leaves count only if nothing leads to a spine.
  std::vector<ListedUplink> uplinks() const;
  std::vector<analysis::Finding> miswired() const;

 private:
  using NameInPlace = const std::string& (*)(const ListedPlace&);
  using UplinksByLeaf = std::vector<std::vector<ListedUplink>>;

  struct CountedPort {
    std::string peer;
    std::optional<BitRate> speed;
  };

  void read_counters(const analysis::PreflightData& inspection);
  void read_cabling();
  void read_profile();
  // The name that most of each leaf's NICs have. No two leaves get the same name.
  std::vector<std::string> majority_names(NameInPlace name_in) const;
  bool counters_contradict(const ListedPlace& place) const;
  UplinksByLeaf counted_uplinks() const;
  UplinksByLeaf cabled_uplinks() const;
  UplinksByLeaf counted_or_cabled_uplinks(const std::vector<std::string>& cabled_names) const;
  UplinksByLeaf earlier_uplinks() const;
  void add_miswired_uplinks(std::vector<analysis::Finding>& findings) const;

  const AcceptSetup& setup_;
  std::vector<ListedPlace> places_;
  // The ports that have counters, by their switch's device_key() and then by their names.
  std::map<std::string, std::map<std::string, CountedPort>> counted_;
};

}  // namespace crosstalk::accept
