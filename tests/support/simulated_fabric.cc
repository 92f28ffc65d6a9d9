#include "support/simulated_fabric.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "gen/discovery/spine_discovery.h"

namespace crosstalk::test {
namespace {

std::string simulated_address(int tier, std::size_t number) {
  return fmt::format("10.{}.{}.{}", tier, number / 256, number % 256);
}

std::uint64_t ports_of(const accept::Flow& flow) {
  return flow.label + (std::uint64_t{flow.listener.value_or(0)} << 32);
}

}  // namespace

accept::AcceptOptions options_for(const FabricShape& shape, const std::string& profile) {
  accept::AcceptOptions options{
      .stages = {accept::kDefaultStages.begin(), accept::kDefaultStages.end()},
      .roce_dscp = 26,
      .tcp_dscp = 8};
  for (std::size_t host = 0; host < shape.hosts; ++host) {
    options.host_list.hosts.push_back({fmt::format("h{}", host + 1)});
  }
  options.profile = accept::read_profile("", profile, false, "", options.host_list);
  return options;
}

SimulatedFabric::SimulatedFabric(const FabricShape& shape) : shape_(shape), random_(shape.seed) {
  std::vector<std::size_t> rack_order(shape.hosts);
  std::iota(rack_order.begin(), rack_order.end(), 0);
  for (std::size_t host = 1; host < shape.hosts; ++host) {
    std::swap(rack_order[host], rack_order[random_.below(host + 1)]);
  }
  const std::size_t hosts_per_leaf =
      shape.hosts_on_one_leaf ? std::max<std::size_t>(shape.nics_per_leaf / shape.rails, 1)
                              : shape.nics_per_leaf;
  const std::size_t racks = divide_up(shape.hosts, hosts_per_leaf);
  leaf_count_ = shape.hosts_on_one_leaf ? racks : racks * shape.rails;
  for (std::size_t rail = 0; rail < shape.rails; ++rail) {
    for (const std::size_t position : rack_order) {
      leaf_of_.push_back(position / hosts_per_leaf + (shape.hosts_on_one_leaf ? 0 : rail * racks));
    }
  }
  shape_.spines = leaves_per_plane() > 1 ? shape.spines : 0;
}

std::size_t SimulatedFabric::uplink_of(std::size_t leaf, std::size_t spine) const {
  return leaf_of_.size() + leaf * shape_.spines + spine - first_spine_of(leaf);
}

std::string SimulatedFabric::name_of(std::size_t link) const {
  if (link < leaf_of_.size()) {
    return fmt::format("h{}", link % shape_.hosts + 1) +
           (shape_.rails > 1 ? fmt::format("/eth{}", link / shape_.hosts) : "");
  }
  const std::size_t leaf = (link - leaf_of_.size()) / shape_.spines;
  return fmt::format("leaf{}/spine{}", leaf + 1,
                     first_spine_of(leaf) + (link - leaf_of_.size()) % shape_.spines + 1);
}

std::vector<std::string> SimulatedFabric::host_links() const {
  std::vector<std::string> names(leaf_of_.size());
  std::ranges::generate(names, [&, link = 0UL]() mutable { return name_of(link++); });
  return names;
}

std::vector<std::string> SimulatedFabric::uplinks() const {
  std::vector<std::string> names(leaf_count_ * shape_.spines);
  std::ranges::generate(names, [&, link = leaf_of_.size()]() mutable { return name_of(link++); });
  return names;
}

std::string SimulatedFabric::reported_name(const std::string& link) const {
  if (shape_.has_counters || !link.starts_with("leaf")) {
    return link;
  }
  return simulated_address(100, std::stoul(link.substr(4)) - 1) + "/" +
         simulated_address(200, std::stoul(link.substr(link.find("spine") + 5)) - 1);
}

double SimulatedFabric::reachable_share(const std::string& link) const {
  if (!link.starts_with("leaf")) {
    return 1;
  }
  const auto nics =
      static_cast<std::size_t>(std::ranges::count(leaf_of_, std::stoul(link.substr(4)) - 1));
  const std::size_t fewer = std::min(nics, leaf_of_.size() / planes() - nics);
  return std::min(1.0, static_cast<double>(fewer) * 400e9 / shape_.uplink_rate);
}

const LinkFault* SimulatedFabric::fault_on(Hop hop) const {
  const LinkFault* fault = fault_by_link_[hop / 2];
  return fault != nullptr && fault->lasts_for != 0 && (hop % 2 == 0 ? fault->up : fault->down)
             ? fault
             : nullptr;
}

std::optional<std::size_t> SimulatedFabric::spine_for(std::size_t from, std::size_t to,
                                                      std::uint64_t ports) const {
  const std::size_t first = first_spine_of(leaf_of_[from]);
  if (leaf_of_[from] == leaf_of_[to] || first != first_spine_of(leaf_of_[to])) {
    return std::nullopt;
  }
  const auto is_down = [&](std::size_t nic, std::size_t spine) {
    const LinkFault* fault = fault_by_link_[uplink_of(leaf_of_[nic], spine)];
    return fault != nullptr && fault->speed == 0;
  };
  Random hash(derive_seed(shape_.seed, from, to, ports));
  for (std::size_t attempt = 0; attempt < 20 * shape_.spines; ++attempt) {
    if (const std::size_t spine = first + hash.below(shape_.spines);
        !is_down(from, spine) && !is_down(to, spine)) {
      return spine;
    }
  }
  return std::nullopt;
}

std::vector<SimulatedFabric::Hop> SimulatedFabric::path(std::size_t from, std::size_t to,
                                                        std::uint64_t ports) const {
  if (const auto spine = spine_for(from, to, ports)) {
    return {2 * from, 2 * uplink_of(leaf_of_[from], *spine),
            2 * uplink_of(leaf_of_[to], *spine) + 1, 2 * to + 1};
  }
  return leaf_of_[from] == leaf_of_[to] ? std::vector<Hop>{2 * from, 2 * to + 1}
                                        : std::vector<Hop>{};
}

analysis::PreflightData SimulatedFabric::describe_hosts() const {
  analysis::PreflightData inspection{.max_routers = shape_.spines > 0 ? 3U : 1U};
  Plan& plan = inspection.plan;
  plan.workloads.emplace_back();
  for (std::size_t leaf = 0; leaf < leaf_count_; ++leaf) {
    plan.topology.leaves.push_back({.name = fmt::format("leaf of {}", leaf),
                                    .plane = static_cast<std::uint32_t>(leaf / leaves_per_plane()),
                                    .unnamed = true});
  }
  for (std::size_t nic = 0; nic < leaf_of_.size(); ++nic) {
    const auto host = static_cast<std::uint32_t>(nic % shape_.hosts);
    const std::size_t rail = nic / shape_.hosts;
    if (rail == 0) {
      plan.hosts.push_back({fmt::format("h{}", host + 1)});
      inspection.hosts.push_back({plan.hosts.back().name});
      inspection.machines.push_back(plan.hosts.back().name);
    }
    const std::string name = fmt::format("eth{}", rail);
    const Port port{.name = name,
                    .cable = name,
                    .address = simulated_address(0, nic),
                    .driver = "mlx5_core",
                    .mtu = 4096,
                    .link_rate = BitRate{400e9},
                    .pcie_rate = BitRate{504e9},
                    .pci_address = fmt::format("0000:{:02x}:00.{}",
                                               shape_.shares_pcie ? rail / 2 : rail, rail % 2)};
    inspection.hosts[host].host_info.ports.push_back({.name = name, .rdma = port, .tcp = port});
    plan.workloads[0].ranks.push_back(
        {.host = host, .nic = name, .port = port, .leaf = leaf_of_[nic]});
    plan.topology.leaves[leaf_of_[nic]].nics.push_back({host, name});
  }
  return inspection;
}

void SimulatedFabric::add_counters(analysis::PreflightData& inspection) const {
  for (std::size_t link = 0; link < fault_by_link_.size(); ++link) {
    const std::string name = name_of(link);
    const bool is_uplink = link >= leaf_of_.size();
    const std::string leaf =
        is_uplink ? name.substr(0, name.find('/')) : fmt::format("leaf{}", leaf_of_[link] + 1);
    const std::string peer = is_uplink ? name.substr(name.find('/') + 1) : name;
    const bool is_down = fault_by_link_[link] != nullptr && fault_by_link_[link]->speed == 0;
    inspection.traces.push_back(
        {.id = {{true, leaf, fmt::format("swp{}", link)}, CounterKind::speed_bps},
         .peer = peer,
         .points = {{0s, is_down ? 0 : static_cast<std::int64_t>(speed_of(link))}}});
  }
}

accept::AcceptSetup& SimulatedFabric::discover(accept::AcceptOptions options) {
  fault_by_link_.assign(leaf_of_.size() + leaf_count_ * shape_.spines, nullptr);
  for (std::size_t link = 0; link < fault_by_link_.size() && !faults.empty(); ++link) {
    const auto fault = faults.find(name_of(link));
    fault_by_link_[link] = fault != faults.end() ? &fault->second : nullptr;
  }
  analysis::PreflightData inspection = describe_hosts();
  std::unordered_map<std::string, std::size_t> nic_by_address;
  for (const Rank& rank : inspection.plan.workloads[0].ranks) {
    nic_by_address.emplace(rank.port.value_or(Port{}).address, nic_by_address.size());
  }
  inspection.plan.topology.spines = options.profile.topology.spines;
  inspection.plan.topology =
      discovery::discover_spines(
          inspection.plan, inspection.max_routers,
          [&](std::span<const RouteProbe> sent) {
            std::vector<std::string> routers;
            for (const RouteProbe& probe : sent) {
              const auto spine =
                  shape_.spines_answer
                      ? spine_for(probe.rank, nic_by_address.at(probe.address), probe.label)
                      : std::nullopt;
              routers.push_back(!probe.to_spine ? simulated_address(100, leaf_of_[probe.rank])
                                : spine         ? simulated_address(200, *spine)
                                                : "");
            }
            probes += sent.size();
            return routers;
          })
          .topology;
  discovered_spines_.assign(planes() * shape_.spines, std::nullopt);
  for (std::size_t spine = 0; spine < discovered_spines_.size(); ++spine) {
    for (std::uint32_t index = 0; const Spine& found : inspection.plan.topology.spines) {
      if (std::ranges::count(found.addresses, simulated_address(200, spine)) > 0) {
        discovered_spines_[spine] = index;
      }
      ++index;
    }
  }
  if (shape_.has_counters) {
    add_counters(inspection);
  }
  setup_ = accept::make_setup(std::move(options), inspection);
  return setup_;
}

std::vector<std::optional<std::uint32_t>> SimulatedFabric::trace(
    std::span<const accept::Flow> flows) {
  std::vector<std::optional<std::uint32_t>> spines;
  for (const accept::Flow& flow : flows) {
    const auto spine = spine_for(flow.from, flow.to, ports_of(flow));
    spines.push_back(spine && random_.fraction() > 0.02 ? discovered_spines_[*spine]
                                                        : std::nullopt);
  }
  probes += flows.size();
  return spines;
}

std::vector<SimulatedFabric::Hop> SimulatedFabric::path_of(const accept::Flow& flow) const {
  return path(flow.from, flow.to, ports_of(flow) + (shape_.nics_choose_ports ? runs : 0));
}

void SimulatedFabric::add_up_asked_rates(std::span<const accept::Flow> flows) {
  asked_.assign(2 * fault_by_link_.size(), 0);
  std::map<std::pair<std::size_t, bool>, double> slots;
  for (const accept::Flow& flow : flows) {
    for (const Hop hop : path_of(flow)) {
      highest_load =
          std::max(highest_load, (asked_[hop] += flow.rate.per_second) / speed_of(hop / 2));
      if (shape_.shares_pcie && hop / 2 < leaf_of_.size()) {
        const std::size_t slot = hop / 2 % shape_.hosts * shape_.rails + hop / 2 / shape_.hosts / 2;
        highest_load =
            std::max(highest_load, (slots[{slot, hop % 2}] += flow.rate.per_second) / 400e9);
      }
    }
  }
}

double SimulatedFabric::share_at(Hop hop) const {
  const LinkFault* fault = fault_on(hop);
  const double speed = speed_of(hop / 2) * (fault != nullptr ? fault->speed : 1);
  return asked_[hop] > speed ? speed / asked_[hop] : 1;
}

analysis::FlowRecord SimulatedFabric::deliver(const accept::Flow& flow, Nanos duration) {
  const std::vector<Hop> hops = path_of(flow);
  double share = hops.empty() ? 0 : 1;
  double loss = 0;
  for (const Hop hop : hops) {
    share = std::min(share, share_at(hop));
    loss += fault_on(hop) != nullptr ? fault_on(hop)->loss : 0;
  }
  for (const Hop hop : path(flow.to, flow.from, ~ports_of(flow))) {
    share *= fault_on(hop) != nullptr && share_at(hop) < 0.99 ? 0.2 + 0.8 * random_.fraction() : 1;
  }
  share *= 0.96 + 0.04 * random_.fraction();
  share *= loss > 0 ? 0.5 + 0.5 * random_.fraction() : 1;
  analysis::FlowRecord record{.asked = flow.rate};
  if (random_.fraction() < 0.0005) {
    record.host_delay = 0.5 * random_.fraction();
    record.host_limit = "a thread stalled";
  }
  record.delivered = {share * (1 - record.host_delay) * flow.rate.per_second};
  record.packets = static_cast<std::int64_t>(bytes_in(duration, record.delivered) / 4096);
  record.lost = static_cast<std::int64_t>(loss * static_cast<double>(record.packets)) +
                (random_.fraction() < 0.01 ? 2 : 0);
  return record;
}

analysis::FlowRun SimulatedFabric::run(const std::string& name, std::span<const accept::Flow> flows,
                                       const Timing& timing) {
  ++runs;
  add_up_asked_rates(flows);
  analysis::FlowRun measured{.name = name};
  std::vector<double> carried(asked_.size());
  for (const accept::Flow& flow : flows) {
    measured.flows.push_back(deliver(flow, timing.warmup + timing.phase));
    for (const Hop hop : path_of(flow)) {
      carried[hop] += measured.flows.back().delivered.per_second;
    }
  }
  for (std::size_t link = 0; link < fault_by_link_.size(); ++link) {
    if (asked_[2 * link] + asked_[2 * link + 1] == 0) {
      continue;
    }
    if (LinkFault* fault = fault_by_link_[link];
        fault != nullptr && fault->lasts_for > 0 && name.starts_with("links")) {
      --fault->lasts_for;
    }
    if (shape_.has_counters && link >= leaf_of_.size()) {
      const std::string ends = name_of(link);
      measured.ports.push_back({{true, ends.substr(0, ends.find('/')), fmt::format("swp{}", link)},
                                ends.substr(ends.find('/') + 1),
                                BitRate{carried[2 * link]},
                                BitRate{carried[2 * link + 1]}});
    }
  }
  return measured;
}

}  // namespace crosstalk::test
