#include "gen/scenario/host_tables.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <vector>

#include "core/util/text.h"
#include "gen/scenario/toml/key_table.h"
#include "gen/scenario/workloads/common_keys.h"

namespace crosstalk::scenario {
namespace {

KeyTable host_keys(HostSettings& settings, std::optional<TransportKind>& engine) {
  return {
      {"engine", into(engine, engine_choices()),
       "This host's TCP engine in every shuffle and ingest.", "the workload's `engine`"},
      {"rdma_device", into(settings.rdma_device, parse_name),
       R"(The RDMA device, such as `"mlx5_2"`. Kernel TCP then uses the same port.)",
       "the agent's choice"},
      {"gid_index", into(settings.gid_index, between(0U, 255U)),
       "The GID to use for RoCE. A RoCEv1 GID is refused. As in NCCL, InfiniBand ports ignore it.",
       "the agent's choice"},
      {"pkey_index", into(settings.pkey_index, between<std::uint16_t>(0, UINT16_MAX)),
       "The InfiniBand partition, by its position in the port's table, as `NCCL_IB_PKEY`.",
       "the first partition of which the port is a full member"},
      {"address_family",
       into(settings.address_family,
            one_of<AddressFamily>({{"ipv4", AddressFamily::ipv4}, {"ipv6", AddressFamily::ipv6}})),
       "The IP version for RoCE and kernel TCP.", "either"},
      {"link_rate", into(settings.link_rate, parse_rate),
       "The port's speed, if it reports none or a wrong one. It determines the ceiling and the "
       "size "
       "of a `load`.",
       "as the port reports"},
      {"clock", into(settings.nic_clock, one_of<bool>({{"auto", true}, {"host", false}})),
       R"(With `"auto"`, completions are timed by the NIC if it has timestamps. With `"host"`, )"
       "they are timed when they are polled."},
  };
}

// Applies a table to the hosts with indices in [first, end). If that range is empty, the table is
// only checked for errors.
void read_host_table(const Node& table, std::size_t first, std::size_t end, ParseContext& context,
                     Problems& problems) {
  HostSettings settings = first < end ? context.host_list.hosts[first].settings : HostSettings{};
  std::optional<TransportKind> engine = first < end ? context.engines[first] : std::nullopt;
  read_table(table, fmt::format("[host.{}]", printable(table.key)), host_keys(settings, engine),
             problems);
  for (std::size_t host = first; host < end; ++host) {
    context.host_list.hosts[host].settings = settings;
    context.engines[host] = engine;
  }
}

}  // namespace

void read_host_tables(const Node& tables, const std::set<std::string>& hosts_in_file,
                      ParseContext& context, Problems& problems) {
  if (tables.kind != Node::Kind::table) {
    problems.add(tables.place,
                 R"(host: write [host.NAME] for a host's settings, or did you mean "hosts"?)");
    return;
  }
  const std::vector<Host>& hosts = context.host_list.hosts;
  std::vector<std::string> names{"all"};
  std::ranges::transform(hosts, std::back_inserter(names), &Host::name);
  if (const Node* all = tables.find("all")) {
    read_host_table(*all, 0, hosts.size(), context, problems);
  }
  for (const Node& table : tables.children) {
    if (table.key == "all") {
      continue;
    }
    const std::size_t host = std::ranges::find(hosts, table.key, &Host::name) - hosts.begin();
    if (host == hosts.size() && !hosts.empty() && !hosts_in_file.contains(table.key)) {
      problems.add(table.place, fmt::format("{} is not one of the run's hosts; {}",
                                            quote(table.key), suggest(table.key, names)));
    }
    read_host_table(table, host, std::min(host + 1, hosts.size()), context, problems);
  }
}

std::string host_table_reference() {
  HostSettings settings;
  std::optional<TransportKind> engine;
  return R"(Settings that an agent cannot find out for itself. `[host.all]` applies to every host, and a host's
own table takes precedence.

)" + markdown_table(host_keys(settings, engine));
}

}  // namespace crosstalk::scenario
