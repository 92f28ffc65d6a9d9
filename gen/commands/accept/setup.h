#pragma once

#include <array>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "analysis/studies/accept/acceptance.h"
#include "analysis/studies/doctor/preflight.h"
#include "core/model/shuffle_size.h"
#include "core/util/enum_names.h"
#include "gen/commands/accept/fabric/fabric.h"
#include "gen/commands/accept/profile.h"
#include "gen/scenario/cabling/cable_list.h"
#include "gen/scenario/hosts.h"

// The inputs of an acceptance test. `AcceptOptions` is what the user asked for. `AcceptSetup` adds
// the NICs that the agents reported and the DSCPs that were chosen, and tracks which NICs have been
// excluded as the test goes on.

namespace crosstalk::accept {

// The stages run in this order.
CROSSTALK_NAMED_ENUM(Stage, doctor, links, pairs, rails, bisection, incast, sweep, interference,
                     soak)

inline constexpr std::array kDefaultStages{Stage::doctor,      Stage::links,  Stage::rails,
                                           Stage::bisection,   Stage::incast, Stage::sweep,
                                           Stage::interference};

struct AcceptOptions {
  scenario::HostList host_list;
  std::set<Stage> stages;
  bool quick = false;
  bool keep_going = false;
  TransportKind transport = TransportKind::rdma;
  std::optional<Dscp> roce_dscp;
  std::optional<Dscp> tcp_dscp;
  Nanos soak{};
  Profile profile;
  scenario::CableList cables;
  std::optional<analysis::Acceptance> earlier;  // The test that --retest continues.
  std::string earlier_folder;
};

// Whether any requested stage steers flows, and so needs discovery to find the spines.
inline bool needs_spines(const AcceptOptions& options) {
  return options.stages.contains(Stage::links) || options.stages.contains(Stage::bisection);
}

struct Nic {
  std::string name;  // As `doctor` prints it: "gpu01" if the host has one NIC, or "gpu01/eth2".
  std::uint32_t host = 0;  // An index into the host list.
  std::string device;      // The name that selects it on its host, such as "mlx5_2".
  std::size_t rail = 0;
  Port port;
  bool excluded = false;  // Later stages skip a bad NIC, because its partners would fail too.
  bool is_lost = false;   // Its agent is gone.
  std::string dpdk_port;  // The DPDK port on its link. If empty, the agent's first one is used.

  // make_fabric() sets the rest.
  std::uint32_t leaf = 0;
  BitRate rate;                            // Its link's speed, or less if its PCIe link is slower.
  std::vector<std::size_t> shared_limits;  // Indexes into Fabric::shared_limits.
  std::string switch_port;                 // For messages. Empty if unknown.
  PortId counted_port;  // The switch port that reports it as its neighbour, if any.

  BitRate link_rate() const { return port.link_rate.value_or(kAssumedLinkRate); }
};

struct AcceptSetup {
  AcceptOptions options;
  std::vector<Nic> nics;  // Sorted by rail.
  Dscp roce_dscp = 0;
  Dscp tcp_dscp = 0;
  std::vector<std::string> dscp_notes;  // Sentences that say where each DSCP came from.
  // Message sizes follow from the median, so that one slow link does not change them.
  BitRate median_link_rate;
  Fabric fabric;

  // For each rail, the indexes of its NICs that are not excluded.
  std::vector<std::vector<std::size_t>> rails() const;
  // Returns `indexes` without the NICs that are excluded.
  std::vector<std::size_t> usable(std::span<const std::size_t> indexes) const;
  std::vector<std::string> names_of(std::span<const std::size_t> indexes) const;
  // On a single rail, the `rails` stage is left out silently, unless it is the only one requested.
  bool applies(Stage stage) const {
    return stage != Stage::rails || rails().size() > 1 || options.stages.size() == 1;
  }
  const std::string& host_of(const Nic& nic) const {
    return options.host_list.hosts[nic.host].name;
  }
  // Whether `location`, an entry of a finding's `where`, names this NIC or its whole host.
  bool is_named_by(const Nic& nic, std::string_view location) const;
};

// Throws unless at least two NICs support the transport, every such NIC reports its link rate and
// is listed only once, and the DSCPs were given or can be read from the NICs.
AcceptSetup make_setup(AcceptOptions options, const analysis::PreflightData& inspection);
// The setup for a dry run. It has the NICs that the host list names, or else one on each host.
AcceptSetup assumed_setup(AcceptOptions options);

// The uplinks of the test that --retest continues, each with the index that its leaf has now.
std::vector<std::pair<std::uint32_t, const analysis::LinkResult*>> earlier_uplinks_by_leaf(
    const AcceptSetup& setup);

}  // namespace crosstalk::accept
