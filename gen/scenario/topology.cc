#include "gen/scenario/topology.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/model/flows.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/scenario/toml/key_table.h"

namespace crosstalk::scenario {
namespace {

// Parses the host lists of the leaves. Hosts that are not in the run are ignored, so that one file
// can describe a whole cluster.
class LeafReader {
 public:
  explicit LeafReader(const HostList& host_list) {
    for (std::uint32_t host = 0; host < host_list.hosts.size(); ++host) {
      index_by_name_[host_list.hosts[host].name] = host;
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
      if (const auto host = index_by_name_.find(entry.name); host != index_by_name_.end()) {
        leaf.nics.push_back({host->second, entry.nic});
      }
    }
  }

 private:
  std::map<std::string, std::uint32_t> index_by_name_;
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

void set_port_range(const std::string& text, std::span<const Spine> others, Spine& spine) {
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

// `earlier` are the spines that have already been read.
KeyTable spine_keys(Spine& spine, std::span<const Spine> earlier) {
  return {
      {"addresses", with_each_item([&spine](const Node& item) {
         spine.addresses.push_back(parse_address(item.text));
       }),
       "The addresses from which the spine answers probes."},
      {"ports", with_text([&spine, earlier](const std::string& text) {
         set_port_range(text, earlier, spine);
       }),
       "The range of UDP source ports that the leaves route through this spine, such as "
       R"(`"49152-57343"`. Give it for every spine or for none.)"},
  };
}

std::vector<Spine> read_spine_tables(const Node& tables, Problems& problems) {
  std::vector<Spine> spines;
  for (const Node& table : tables.children) {
    Section section(table, fmt::format("[topology.spines.{}]", printable(table.key)), problems);
    Spine spine{printable(table.key)};
    read_keys(section, spine_keys(spine, spines));
    if (!spines.empty() && section.has("ports") != (tables.children[0].find("ports") != nullptr)) {
      section.report("ports", "give `ports` for every spine, or for none");
    }
    section.reject_unknown_keys();
    spines.push_back(std::move(spine));
  }
  return spines;
}

// The value is either a table for each spine, or a list of names or addresses.
void read_spines(Section& section, std::string_view key, std::vector<Spine>& spines) {
  if (const Node* value = section.node(key); value != nullptr && value->kind == Node::Kind::table) {
    spines = read_spine_tables(*value, section.problems());
    return;
  }
  section.read_each(key, [&](const Node& item) {
    if (item.kind == Node::Kind::number) {
      fail(R"(list the spines' names or addresses, such as ["spine1", "spine2"])");
    }
    spines.push_back(
        {IpAddress::parse(item.text) ? parse_address(item.text) : parse_name(item.text)});
  });
}

KeyTable topology_keys(Topology& topology, const HostList& host_list) {
  return {
      {"leaves", with_node([&topology, &host_list](const Node& leaves, Problems& problems) {
         topology.leaves = read_leaves(leaves, host_list, problems);
       }),
       "A host list for each leaf, either in an array or in a table by the leaf's name. Hosts that "
       "are not in the run are ignored.",
       "discovered"},
      {"spines",
       {[&topology](Section& section, std::string_view key) {
         read_spines(section, key, topology.spines);
       }},
       "An array of names or addresses, or a table for each spine as described below.",
       "discovered"},
      {"uplink", into(topology.uplink_rate, parse_rate),
       "The speed from one leaf to one spine. Set it if no `[[switch]]` reports it."},
      {"avoid", with_each_item([&topology](const Node& item) {
         topology.avoid.push_back(printable(trim(item.text)));
       }),
       R"(Uplinks that Ethereal must not use, each as `"SPINE"` or `"LEAF/SPINE"` with the names )"
       "that `crosstalk paths` shows."},
      {"probe_rate", into(topology.probe_rate, between(10U, 100'000U)),
       "The number of probes per second that all hosts together send to the switches. A round "
       "traces its flows only if that takes under 10 s."},
  };
}

}  // namespace

Topology read_topology(const Node& table, const HostList& host_list, Problems& problems) {
  Topology topology;
  read_table(table, "[topology]", topology_keys(topology, host_list), problems);
  return topology;
}

std::string topology_reference() {
  Topology topology;
  Spine spine;
  return fmt::format(R"(The parts of the fabric that [probes](paths.md) cannot discover.

{}
`[topology.spines.NAME]` describes one spine.

{})",
                     markdown_table(topology_keys(topology, {})),
                     markdown_table(spine_keys(spine, {})));
}

}  // namespace crosstalk::scenario
