#pragma once

#include <map>
#include <tuple>

#include "gen/discovery/spine_finder.h"

namespace crosstalk::controller {

// Gives each round's flows their labels, and finds their spines.
class FlowPlanner {
 public:
  // Both must outlive this.
  FlowPlanner(Plan& plan, SpineFinder& finder) : plan_(plan), finder_(finder) {}

  bool crosses_spines() const;
  // Once the spines are explored: finds the labels that Ethereal needs, or throws.
  void prepare();
  // Of all RDMA collectives, but for one that has too many to record.
  const std::vector<RoceFlow>& flows_in(std::uint32_t round);
  // After the plan has changed.
  void forget() { round_.reset(); }

 private:
  using Pair = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>;  // Workload, NIC, receiver.

  std::vector<std::uint32_t> usable_spines(const Pair& pair) const;
  RouteProbe probe_for(const Pair& pair, std::uint32_t label) const;
  void find_labels(std::vector<Pair> pairs);
  std::vector<RoceFlow> steer(std::vector<RoceFlow> links, std::uint32_t nic) const;
  void trace(std::span<RoceFlow> flows);

  Plan& plan_;
  SpineFinder& finder_;
  std::map<Pair, std::map<std::uint32_t, std::uint32_t>> labels_;  // By spine.
  std::optional<std::uint32_t> round_;
  std::vector<RoceFlow> flows_;
};

}  // namespace crosstalk::controller
