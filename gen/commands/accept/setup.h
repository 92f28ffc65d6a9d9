#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "analysis/studies/doctor/preflight.h"
#include "core/util/enum_names.h"
#include "gen/commands/accept/cable_list.h"
#include "gen/commands/accept/profile.h"
#include "gen/scenario/hosts.h"

// The inputs of an acceptance test. `AcceptOptions` is what the user asked for. `AcceptSetup` adds
// the NICs that the agents reported and the DSCPs that were chosen, and tracks which NICs have been
// excluded as the test goes on.

namespace crosstalk::accept {

// The stages run in this order.
CROSSTALK_NAMED_ENUM(Stage, doctor, pairs, rails, bisection, incast, sweep, interference, soak)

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
  std::vector<ListedCable> cables;
};

struct Nic {
  std::string name;  // As `doctor` prints it: "gpu01" if the host has one NIC, or "gpu01/eth2".
  std::uint32_t host = 0;  // An index into the host list.
  std::string device;      // The name that selects it on its host, such as "mlx5_2".
  std::size_t rail = 0;
  Port port;
  std::string switch_port;  // Empty if unknown.
  bool excluded = false;    // Later stages skip a bad NIC, because its partners would fail too.
  std::optional<std::uint32_t> plane;  // No path joins NICs that are in different planes.
};

struct AcceptSetup {
  AcceptOptions options;
  std::vector<Nic> nics;  // Sorted by rail.
  Dscp roce_dscp = 0;
  Dscp tcp_dscp = 0;
  std::vector<std::string> dscp_notes;  // Sentences that say where each DSCP came from.

  // For each rail, the indexes of its NICs that are not excluded.
  std::vector<std::vector<std::size_t>> rails() const;
  // On a single rail, the `rails` stage is left out silently, unless it is the only one requested.
  bool applies(Stage stage) const {
    return stage != Stage::rails || rails().size() > 1 || options.stages.size() == 1;
  }
  const std::string& host_of(const Nic& nic) const {
    return options.host_list.hosts[nic.host].name;
  }
  // Whether `location`, an entry of a finding's `where`, names this NIC or its whole host.
  bool is_named_by(const Nic& nic, std::string_view location) const;
  // Message sizes follow from the median, so that one slow link does not change them.
  BitRate median_link_rate() const;
};

// Throws unless at least two NICs support the transport, every such NIC reports its link rate, and
// the DSCPs were given or can be read from the NICs.
AcceptSetup make_setup(AcceptOptions options, std::span<const analysis::NamedHostInfo> hosts);
// Sets each NIC's plane from the topology that inspecting the hosts discovered.
void assign_planes(const Plan& inspected, AcceptSetup& setup);
// The setup for a dry run. It has the NICs that the host list names, or else one on each host.
AcceptSetup assumed_setup(AcceptOptions options);

}  // namespace crosstalk::accept
