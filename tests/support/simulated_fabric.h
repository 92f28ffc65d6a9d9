#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/util/random.h"
#include "gen/commands/accept/flows/flow.h"

// A leaf-spine fabric with known faults, on which the real discovery and the real links stage run
// without a network. It has its own ECMP hash and its own idea of each path, and shares no code
// with the planner.
//
// Flows share an overloaded link in proportion to their rates. A flow is also slowed if its
// acknowledgements cross such a link. Healthy flows deliver 96 to 100%, reorder a packet now and
// then, and are sometimes held back by a host, which says so.

namespace crosstalk::test {

struct FabricShape {
  std::size_t hosts = 8;
  std::size_t rails = 1;
  std::size_t nics_per_leaf = 2;
  std::size_t spines = 4;      // In each plane.
  double uplink_rate = 400e9;  // NICs have 400 Gb/s.
  bool rail_only = false;
  bool hosts_on_one_leaf = false;  // All NICs of a host are on one leaf, whatever their rails.
  bool has_counters = true;
  bool spines_answer = true;
  bool nics_choose_ports = false;  // Flows do not take the paths of their probes.
  bool shares_pcie =
      false;               // Each two NICs of a host share a slot that is only wide enough for one.
  std::uint64_t seed = 1;  // Decides the order of the hosts, the hash and the noise.
};

struct LinkFault {
  bool up = true;
  bool down = true;
  double speed = 1;  // As a share of the nominal speed. At zero, routes avoid the link.
  double loss = 0;
  int lasts_for =
      -1;  // If not negative, the fault ends after this many runs have crossed the link.
};

class SimulatedFabric final : public accept::FlowRunner {
 public:
  explicit SimulatedFabric(const FabricShape& shape);

  // Every link, by the name that a finding should use if the switches' names are known.
  std::vector<std::string> host_links() const;
  std::vector<std::string> uplinks() const;
  // The name under which this fabric's test reports a link: without counters, it has addresses.
  std::string reported_name(const std::string& link) const;
  // The most that the NICs around a link can put on it, as a share of its speed.
  double reachable_share(const std::string& link) const;
  std::size_t leaves_per_plane() const { return leaf_count_ / planes(); }

  std::map<std::string, LinkFault> faults;

  // Discovers the fabric. The result is valid until the next call.
  accept::AcceptSetup& discover(accept::AcceptOptions options);
  std::vector<std::optional<std::uint32_t>> trace(std::span<const accept::Flow> flows) override;
  analysis::FlowRun run(const std::string& name, std::span<const accept::Flow> flows,
                        const Timing& timing) override;

  std::size_t runs = 0;
  std::size_t probes = 0;
  double highest_load =
      0;  // The most that a run asked of a link or a slot, as a share of its speed.

 private:
  using Hop = std::size_t;  // Twice the link's number, plus one if it leads down.

  std::size_t planes() const { return shape_.rail_only ? shape_.rails : 1; }
  std::size_t first_spine_of(std::size_t leaf) const {
    return leaf / leaves_per_plane() * shape_.spines;
  }
  std::size_t uplink_of(std::size_t leaf, std::size_t spine) const;
  std::string name_of(std::size_t link) const;
  double speed_of(std::size_t link) const {
    return link < leaf_of_.size() ? 400e9 : shape_.uplink_rate;
  }
  std::optional<std::size_t> spine_for(std::size_t from, std::size_t to, std::uint64_t ports) const;
  std::vector<Hop> path(std::size_t from, std::size_t to, std::uint64_t ports) const;
  analysis::PreflightData describe_hosts() const;
  void add_counters(analysis::PreflightData& inspection) const;
  const LinkFault* fault_on(Hop hop) const;
  std::vector<Hop> path_of(const accept::Flow& flow) const;
  void add_up_asked_rates(std::span<const accept::Flow> flows);
  double share_at(Hop hop) const;
  analysis::FlowRecord deliver(const accept::Flow& flow, Nanos duration);

  FabricShape shape_;
  Random random_;
  std::vector<std::size_t> leaf_of_;  // Each NIC's leaf, in the order of AcceptSetup's NICs.
  std::size_t leaf_count_ = 0;
  std::vector<LinkFault*> fault_by_link_;
  std::vector<double> asked_;  // The rate that the present run asks of each directed link.
  accept::AcceptSetup setup_;
  // The number that discovery gave each of the true spines, if it found that spine.
  std::vector<std::optional<std::uint32_t>> discovered_spines_;
};

// The options of a default test of the fabric. `profile` is the text of a --profile file.
accept::AcceptOptions options_for(const FabricShape& shape, const std::string& profile = "");

}  // namespace crosstalk::test
