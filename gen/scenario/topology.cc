#include "gen/scenario/topology.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/model/flows.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk::scenario {
namespace {

// A leaf may have hosts that are not in this run, so that one file serves for a whole cluster.
class LeafReader {
 public:
  explicit LeafReader(const HostList& host_list) {
    for (std::uint32_t host = 0; host < host_list.hosts.size(); ++host) {
      numbers_[host_list.hosts[host].name] = host;
    }
  }

  void add(const Node& node, Leaf& leaf) {
    if (node.kind == Node::Kind::table) {
      fail(R"(write a leaf's hosts as a list, such as "gpu[01-16]" or "gpu[01-32]/mlx5_0")");
    }
    for (const Node& item : node.children) {
      add(item, leaf);
    }
    for (const HostEntry& entry : parse_host_list(node.text)) {
      if (!listed_.emplace(entry.name, entry.nic).second) {
        fail("{} is on two leaves; remove one, or name its NICs as {}/NIC", entry.name, entry.name);
      }
      if (const auto host = numbers_.find(entry.name); host != numbers_.end()) {
        leaf.nics.push_back({host->second, entry.nic});
      }
    }
  }

 private:
  std::map<std::string, std::uint32_t> numbers_;
  std::set<std::pair<std::string, std::string>> listed_;
};

std::vector<Leaf> read_leaves(const Node& node, const HostList& host_list, Problems& problems) {
  LeafReader reader(host_list);
  std::vector<Leaf> leaves;
  const bool is_named = node.kind == Node::Kind::table;
  for (const Node& item : node.children.empty() ? std::span{&node, 1} : std::span{node.children}) {
    problems.attempt(item.place, "leaves", [&] {
      Leaf leaf{is_named ? parse_name(item.key) : fmt::format("leaf{}", leaves.size() + 1)};
      reader.add(item, leaf);
      leaves.push_back(std::move(leaf));
    });
  }
  std::erase_if(leaves, [](const Leaf& leaf) { return leaf.nics.empty(); });
  return leaves;
}

std::string parse_address(const std::string& text) {
  const auto address = IpAddress::parse(trim(text));
  if (!address) {
    fail("{} is not an IP address; write the one that `crosstalk paths` shows", quote(text));
  }
  return address->text();
}

void read_ports(const std::string& text, std::span<const Spine> others, Spine& spine) {
  const auto ends = split(text, '-');
  const auto first = parse_integer(trim(ends.front())).value_or(0);
  const auto last = parse_integer(trim(ends.back())).value_or(0);
  if (ends.size() > 2 || first < kFirstRoceSourcePort || first > last || last > 0xffff) {
    fail(R"({} is not a range of RoCE's source ports; write one within "49152-65535")",
         quote(text));
  }
  for (const Spine& other : others) {
    if (first <= other.last_port && other.first_port <= last) {
      fail("{} has some of these ports; give each port to one spine", other.name);
    }
  }
  spine.first_port = static_cast<std::uint16_t>(first);
  spine.last_port = static_cast<std::uint16_t>(last);
}

std::vector<Spine> read_named_spines(const Node& tables, Problems& problems) {
  std::vector<Spine> spines;
  for (const Node& table : tables.children) {
    Section section(table, fmt::format("[topology.spines.{}]", printable(table.key)), problems);
    Spine spine{printable(table.key)};
    section.read_each("addresses", [&](const Node& item) {
      spine.addresses.push_back(parse_address(item.text));
    });
    section.read("ports", [&](const std::string& text) { read_ports(text, spines, spine); });
    if (!spines.empty() && section.has("ports") != (tables.children[0].find("ports") != nullptr)) {
      section.report("ports", "give `ports` for every spine, or for none");
    }
    section.reject_unknown_keys();
    spines.push_back(std::move(spine));
  }
  return spines;
}

}  // namespace

Topology read_topology(const Node& table, const HostList& host_list, Problems& problems) {
  Section section(table, "[topology]", problems);
  Topology topology;
  if (const Node* leaves = section.node("leaves")) {
    topology.leaves = read_leaves(*leaves, host_list, problems);
  }
  if (const Node* spines = table.find("spines");
      spines != nullptr && spines->kind == Node::Kind::table) {
    topology.spines = read_named_spines(*section.node("spines"), problems);
  } else {
    section.read_each("spines", [&](const Node& item) {
      if (item.kind == Node::Kind::number) {
        fail(R"(list their names or addresses, such as ["spine1", "spine2"])");
      }
      topology.spines.push_back(
          {IpAddress::parse(item.text) ? parse_address(item.text) : parse_name(item.text)});
    });
  }
  section.read("uplink", topology.uplink_rate, parse_rate);
  section.read_each(
      "avoid", [&](const Node& item) { topology.avoid.push_back(printable(trim(item.text))); });
  section.read("probe_rate", topology.probe_rate, between(10U, 100'000U));
  section.reject_unknown_keys();
  return topology;
}

}  // namespace crosstalk::scenario
