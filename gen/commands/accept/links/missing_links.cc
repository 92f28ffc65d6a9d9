#include "gen/commands/accept/links/missing_links.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/fabric/cabling.h"
#include "core/util/text.h"

namespace crosstalk::accept {
namespace {

using analysis::LinkResult;

class UplinkCensus {
 public:
  explicit UplinkCensus(const AcceptSetup& setup)
      : setup_(setup), fabric_(setup.fabric), listed_(fabric_.leaves.size()) {
    for (const ListedUplink& link : fabric_.listed) {
      listed_[link.leaf].push_back(&link);
    }
  }

  UplinkInventory take() {
    if (fabric_.can_steer()) {
      add_probed_uplinks();
      add_spines_that_no_probe_reached();
    } else {
      add_listed_uplinks();
    }
    if (inventory_.findings.empty()) {
      find_leaves_with_fewer_uplinks();
      find_leaves_that_are_cut_off();
    }
    return std::move(inventory_);
  }

 private:
  void add_finding(std::vector<std::string> where, std::string evidence) {
    inventory_.findings.push_back(analysis::finding_with_usual_advice(
        analysis::FindingCode::missing_link, std::move(where), std::move(evidence)));
  }

  LinkResult& add_link(std::uint32_t leaf, const std::string& spine, const ListedUplink* listed) {
    const FabricLeaf& own = fabric_.leaves[leaf];
    return inventory_.links.emplace_back(LinkResult{
        .is_uplink = true,
        .lower = own.name,
        .upper = spine,
        .switch_port =
            listed != nullptr && !listed->port.empty() ? own.name + " port " + listed->port : "",
        .speed = own.uplink_rate});
  }

  // Removes the link to this spine from the leaf's list, and returns it.
  const ListedUplink* take_listed(std::uint32_t leaf, const FabricSpine& spine) {
    std::vector<const ListedUplink*>& links = listed_[leaf];
    const auto found = std::ranges::find_if(links, [&](const ListedUplink* link) {
      return device_key(link->spine) == device_key(spine.name) || link->spine == spine.address;
    });
    const ListedUplink* link = found != links.end() ? *found : nullptr;
    std::erase(links, link);
    return link;
  }

  void add_probed_uplinks() {
    unmatched_.resize(fabric_.leaves.size());
    for (const Uplink& uplink : fabric_.uplinks) {
      const FabricSpine& spine = fabric_.spines[uplink.spine];
      const ListedUplink* listed = take_listed(uplink.leaf, spine);
      unmatched_[uplink.leaf] +=
          listed == nullptr && uplink.state != Uplink::State::avoided ? 1 : 0;
      LinkResult& link = add_link(uplink.leaf, spine.name, listed);
      link.spine_address = spine.address;
      link.missing = uplink.state == Uplink::State::unseen;
      if (link.missing) {
        const auto others = std::ranges::count_if(spine.uplinks, [&](std::size_t each) {
          return fabric_.uplinks[each].state != Uplink::State::unseen;
        });
        add_finding(
            {link.name()},
            fmt::format("no packet from {} went through {}, although packets from {} did",
                        link.lower, link.upper,
                        others == 1 ? "one other leaf" : fmt::format("{} other leaves", others)));
      }
    }
    for (const FabricSpine& spine : fabric_.spines) {
      if (spine.uplinks.empty()) {
        add_profile_spine(spine);
      }
    }
  }

  // The profile may name a spine without its address, so it may be one that probes did reach.
  void add_profile_spine(const FabricSpine& spine) {
    const auto unreached = std::ranges::count_if(
        fabric_.spines, [](const FabricSpine& each) { return each.uplinks.empty(); });
    const auto reached_twice = std::ranges::count_if(fabric_.spines, [&](const FabricSpine& each) {
      return !each.uplinks.empty() && device_key(each.name) == device_key(spine.name);
    });
    const auto stated = std::ssize(setup_.options.profile.topology.spines);
    const bool may_be_unnamed =
        spine.address.empty() && std::ssize(fabric_.spines) - unreached >= stated;
    if (reached_twice == 0 && !may_be_unnamed) {
      unreached_spines_.push_back(spine.name);
    }
  }

  // A spine that fewer than two leaves can reach carries no packet, so discovery never sees it.
  void add_spines_that_no_probe_reached() {
    std::map<std::string, std::vector<const ListedUplink*>> by_spine;
    for (std::uint32_t leaf = 0; leaf < listed_.size(); ++leaf) {
      std::vector<const ListedUplink*>& links = listed_[leaf];
      std::erase_if(links,
                    [](const ListedUplink* link) { return !link->is_certain && !link->is_down(); });
      if (links.size() <= unmatched_[leaf]) {
        continue;
      }
      // Spines without a name stand for some of the listed ones, but not for one that is down.
      const std::size_t shortfall = links.size() - unmatched_[leaf];
      const bool are_named = unmatched_[leaf] == 0;
      if (!are_named && static_cast<std::size_t>(
                            std::ranges::count_if(links, &ListedUplink::is_down)) != shortfall) {
        add_link(leaf, "an unidentified spine", nullptr).missing = true;
        add_finding({fabric_.leaves[leaf].name},
                    fmt::format("{} lists {} more than packets could take", links.front()->source,
                                count_of(shortfall, "uplink")));
        continue;
      }
      for (const ListedUplink* link : links) {
        if (are_named || link->is_down()) {
          by_spine[device_key(link->spine)].push_back(link);
        }
      }
    }
    for (const auto& [key, links] : by_spine) {
      add_unreached_spine(links);
    }
    if (!unreached_spines_.empty() && inventory_.findings.empty()) {
      add_finding(unreached_spines_,
                  fmt::format("[topology] lists {}, but packets took only {}",
                              count_of(setup_.options.profile.topology.spines.size(), "spine"),
                              std::ranges::count_if(fabric_.spines, [](const FabricSpine& each) {
                                return !each.uplinks.empty();
                              })));
    }
  }

  void add_unreached_spine(std::span<const ListedUplink* const> links) {
    const auto down =
        static_cast<std::size_t>(std::ranges::count_if(links, &ListedUplink::is_down));
    const bool ports_explain_it = down > 0 && links.size() - down < 2;
    std::vector<std::string> names;
    for (const ListedUplink* listed : links) {
      LinkResult& link = add_link(listed->leaf, listed->spine, listed);
      link.missing = !ports_explain_it || listed->is_down();
      if (link.missing) {
        names.push_back(link.name());
      }
    }
    const std::string evidence =
        ports_explain_it
            ? "the leaf reports that the port is down"
            : fmt::format("{} lists {}, but no packet went through {}", links.front()->source,
                          names.size() == 1 ? "this link" : "these links", links.front()->spine);
    add_finding(std::move(names), evidence);
  }

  void add_listed_uplinks() {
    for (const ListedUplink& listed : fabric_.listed) {
      LinkResult& link = add_link(listed.leaf, listed.spine, &listed);
      link.missing = listed.is_down();
      if (link.missing) {
        add_finding({link.name()}, "the leaf reports that the port is down");
      }
    }
  }

  // This needs no names, so it also works where probes cannot tell which spines two leaves share.
  void find_leaves_with_fewer_uplinks() {
    std::vector<std::size_t> counts;
    std::map<std::uint32_t, std::map<std::size_t, std::size_t, std::greater<>>> leaves_by_count;
    for (std::size_t number = 0; const FabricLeaf& leaf : fabric_.leaves) {
      const std::size_t count =
          leaf.spines_seen > 0 || fabric_.can_steer() ? leaf.spines_seen : listed_[number].size();
      counts.push_back(count);
      leaves_by_count[leaf.plane][count] += count > 0 ? 1 : 0;
      ++number;
    }
    const bool has_exceptions = !setup_.options.profile.topology.avoid.empty();
    for (std::size_t number = 0; number < counts.size() && !has_exceptions; ++number) {
      const FabricLeaf& leaf = fabric_.leaves[number];
      std::size_t expected =
          std::ranges::max_element(leaves_by_count[leaf.plane], {}, [](const auto& entry) {
            return entry.second;
          })->first;
      std::set<std::string> listed_spines;
      for (const ListedUplink* link :
           fabric_.can_steer() ? std::vector<const ListedUplink*>{} : listed_[number]) {
        if (link->is_certain) {
          listed_spines.insert(device_key(link->spine));
        }
      }
      expected = std::max(expected, listed_spines.size());
      // Where flows are steered, probe_unseen_uplinks() may have found more since discovery.
      const std::size_t count =
          std::max(counts[number], fabric_.can_steer() ? leaf.uplinks.size() : 0);
      if (count > 0 && count < expected) {
        add_finding({leaf.name}, fmt::format("it has {}, and should have {}",
                                             count_of(count, "uplink"), expected));
      }
    }
  }

  // In a rail-only fabric each plane has whole rails, and all planes have equally many.
  void find_leaves_that_are_cut_off() {
    std::map<std::uint32_t, std::map<std::size_t, std::size_t>> nics_by_plane_and_rail;
    for (const Nic& nic : setup_.nics) {
      ++nics_by_plane_and_rail[fabric_.leaves[nic.leaf].plane][nic.rail];
    }
    if (nics_by_plane_and_rail.size() < 2) {
      return;
    }
    const auto size_of = [](const auto& entry) {
      std::size_t nics = 0;
      for (const auto& [rail, count] : entry.second) {
        nics += count;
      }
      return std::pair{entry.second.size(), nics};
    };
    const auto& [main_plane, main_rails] =
        *std::ranges::max_element(nics_by_plane_and_rail, {}, size_of);
    std::map<std::size_t, std::uint32_t> plane_of_rail;
    std::set<std::uint32_t> cut_off;
    for (const auto& [rail, count] : main_rails) {
      plane_of_rail[rail] = main_plane;
    }
    for (const auto& [plane, rails] : nics_by_plane_and_rail) {
      for (const auto& [rail, count] : rails) {
        if (plane_of_rail.try_emplace(rail, plane).first->second != plane ||
            2 * rails.size() < main_rails.size()) {
          cut_off.insert(plane);
        }
      }
    }
    std::vector<std::string> names;
    for (const FabricLeaf& leaf : fabric_.leaves) {
      if (cut_off.contains(leaf.plane) && !leaf.name.empty()) {
        names.push_back(leaf.name);
      }
    }
    if (!names.empty()) {
      add_finding(std::move(names), "no packet passed between here and the rest of the fabric");
    }
  }

  const AcceptSetup& setup_;
  const Fabric& fabric_;
  // Each leaf's listed uplinks that have not been matched with a probed uplink.
  std::vector<std::vector<const ListedUplink*>> listed_;
  std::vector<std::size_t> unmatched_;  // How many of each leaf's probed uplinks are not listed.
  std::vector<std::string> unreached_spines_;
  UplinkInventory inventory_;
};

}  // namespace

UplinkInventory take_uplink_inventory(const AcceptSetup& setup) {
  return UplinkCensus(setup).take();
}

}  // namespace crosstalk::accept
