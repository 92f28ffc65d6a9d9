#pragma once

#include <set>
#include <span>

#include "analysis/studies/doctor/preflight.h"
#include "gen/commands/accept/cable_list.h"
#include "gen/commands/accept/profile.h"
#include "gen/scenario/hosts.h"

// What an acceptance test is asked to do, and what it has to do it with.

namespace crosstalk::accept {

enum class Stage : std::uint8_t {
  doctor,
  pairs,
  rails,
  bisection,
  incast,
  sweep,
  interference,
  soak
};
inline constexpr auto kStageNames = std::to_array<std::string_view>(
    {"doctor", "pairs", "rails", "bisection", "incast", "sweep", "interference", "soak"});

constexpr std::string_view name_of(Stage part) {
  return kStageNames.at(static_cast<std::size_t>(part));
}

struct AcceptOptions {
  scenario::HostList host_list;
  std::set<Stage> parts;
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
  std::string name;  // As the doctor has it: "gpu01", or "gpu01/eth2".
  std::uint32_t host = 0;
  std::string pick;
  std::size_t rail = 0;
  Port port;
  std::string switch_port;  // Empty if unknown.
  bool excluded = false;    // It has failed, and would make its partners fail too.
  std::optional<std::uint32_t> plane;
};

struct AcceptSetup {
  AcceptOptions options;
  std::vector<Nic> nics;  // Rail by rail.
  Dscp roce = 0;
  Dscp tcp = 0;
  std::vector<std::string> classes;  // Where each came from.

  // For each rail, the NICs that are not set aside.
  std::vector<std::vector<std::size_t>> rails() const;
  // With one rail there is no stage between rails, unless that is all that was asked for.
  bool has(Stage part) const {
    return part != Stage::rails || rails().size() > 1 || options.parts.size() == 1;
  }
  const std::string& host_of(const Nic& nic) const {
    return options.host_list.hosts[nic.host].name;
  }
  // Whether a finding's `where` means that NIC.
  bool is_called(const Nic& nic, std::string_view place) const;
};

// Throws unless two NICs have the transport, all tell their rates, and the classes are known.
AcceptSetup setup_of(AcceptOptions options, std::span<const analysis::NamedHostInfo> hosts);
// Gives each NIC its plane, from the plan of a doctor's visit.
void find_planes(const Plan& visit, AcceptSetup& setup);
// For a dry run: the NICs that the host list names, or else one on each host.
AcceptSetup assumed_setup(AcceptOptions options);

}  // namespace crosstalk::accept
