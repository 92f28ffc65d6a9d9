#pragma once

#include <functional>
#include <span>

#include "analysis/studies/doctor/path_map.h"
#include "core/results/probes.h"

namespace crosstalk::controller {

// Gives the router that answered each probe, or nothing.
using Tracer = std::function<std::vector<std::string>(std::span<const RouteProbe>)>;

// Finds which spine a flow takes, and completes the plan's topology with what it finds.
class SpineFinder {
 public:
  // `plan` must outlive this.
  SpineFinder(Plan& plan, Tracer tracer) : plan_(plan), tracer_(std::move(tracer)) {}

  // Once: the spines of each leaf, and whether the source port alone chooses among them.
  // `max_routers` lie between two NICs. Gives what it traced from each leaf.
  std::vector<analysis::TracedRoute> explore(std::uint32_t max_routers);

  // By probe. It asks the switches, unless the scenario gives each spine's ports.
  std::vector<std::optional<std::uint32_t>> spines_for(std::span<const RouteProbe> probes);

 private:
  struct Search;

  std::vector<Search> searches() const;
  std::optional<std::uint32_t> spine_at(const std::string& address);
  void name_leaves(std::span<const Search> searches);
  void widen(std::span<Search> searches);
  bool is_repeatable(std::span<const Search> searches);
  void describe(std::uint32_t max_routers);
  void leave_out_avoided();

  Plan& plan_;
  Tracer tracer_;
  bool explored_ = false;  // The plan may have been stored since, so no spine can be added.
};

}  // namespace crosstalk::controller
