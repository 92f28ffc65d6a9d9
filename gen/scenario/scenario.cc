#include "gen/scenario/scenario.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "analysis/metrics/checks.h"
#include "core/model/ring_order.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/scenario/overrides.h"
#include "gen/scenario/switches.h"
#include "gen/scenario/timing.h"
#include "gen/scenario/toml/redaction.h"
#include "gen/scenario/topology.h"
#include "gen/scenario/workloads.h"

namespace crosstalk::scenario {
namespace {

constexpr std::size_t kMaxWorkloads = 64;

class Resolver {
 public:
  explicit Resolver(const Input& input) : input_(input) {}

  Plan resolve() {
    Node root = parse_document(input_.text, input_.path);
    for (const std::string& assignment : input_.overrides) {
      problems_.attempt({"--set " + redact_override(assignment)}, "",
                        [&] { apply_override(root, assignment); });
    }
    Section top(root, "the scenario", problems_);
    plan_.name = printable(std::filesystem::path(input_.path).stem().string());
    top.read("name", plan_.name, parse_name);
    top.read("seed", plan_.seed,
             between<std::int64_t>(0, std::numeric_limits<std::int64_t>::max()));
    read_hosts(top);
    read_timing(top.node("plan"));
    read_host_tables(top.node("host"));
    read_workloads(top, "collective", read_collective);
    read_workloads(top, "shuffle", read_shuffle);
    read_workloads(top, "ingest", read_ingest);
    read_workloads(top, "probe", read_probe);
    read_switches(top);
    read_fabric(top.node("topology"));
    plan_.timing = context_.timing;
    plan_.hosts = context_.host_list.hosts;
    if (plan_.workloads.empty() || plan_.workloads.size() > kMaxWorkloads) {
      problems_.add(
          root.place,
          fmt::format(
              "a scenario needs 1 to {} [[collective]], [[shuffle]], [[ingest]] or [[probe]] "
              "tables; "
              "`crosstalk init` writes an example",
              kMaxWorkloads));
    }
    top.read_each("checks", [&](const Node& check) {
      if (!plan_.workloads.empty()) {
        analysis::parse_check(check.text, plan_);
      }
      plan_.checks.emplace_back(trim(check.text));
    });
    top.reject_unknown_keys();
    problems_.throw_if_any();
    return plan_;
  }

 private:
  void read_hosts(Section& top) {
    std::vector<HostEntry> entries;
    const bool sound = top.read_each("hosts", [&](const Node& item) {
      std::ranges::move(parse_host_list(item.text), std::back_inserter(entries));
    });
    for (const HostEntry& entry : entries) {
      names_in_file_.insert(entry.name);
    }
    HostList& host_list = context_.host_list;
    // `--set hosts=` is a flag too, and so outranks the environment.
    const bool set_by_flag = top.has("hosts") && top.place_of("hosts").line == 0;
    if (const auto& source = input_.hosts;
        source && (!set_by_flag || source->origin.starts_with("--"))) {
      problems_.attempt({source->origin}, "", [&] { host_list = source->host_list(); });
    } else if (sound) {
      problems_.attempt(top.place_of("hosts"), "hosts",
                        [&] { host_list = make_host_list(entries); });
    } else if (!top.has("hosts")) {
      problems_.add(top.place_of("hosts"),
                    "no hosts; add a line such as hosts = \"gpu[01-08]\", or give --hosts, "
                    "--hostfile or CROSSTALK_HOSTS");
    }
    context_.engines.resize(host_list.hosts.size());
  }

  void read_timing(const Node* table) {
    if (table == nullptr) {
      return;
    }
    Section section(*table, "[plan]", problems_);
    read_plan_table(section, context_.timing, plan_.monitoring);
    section.reject_unknown_keys();
  }

  void read_fabric(const Node* table) {
    if (table == nullptr) {
      return;
    }
    plan_.topology = read_topology(*table, context_.host_list, problems_);
    find_leaves(plan_);
    for (WorkloadPlan& workload : plan_.workloads) {
      if (workload.collective() != nullptr) {
        workload.reorder(ring_order(workload));
      }
    }
  }

  void read_host_tables(const Node* tables) {
    if (tables == nullptr) {
      return;
    }
    if (tables->kind != Node::Kind::table) {
      problems_.add(tables->place,
                    R"(host: write [host.NAME] for a host's settings, or did you mean "hosts"?)");
      return;
    }
    std::vector<Host>& hosts = context_.host_list.hosts;
    std::vector<std::string> names{"all"};
    std::ranges::transform(hosts, std::back_inserter(names), &Host::name);
    if (const Node* all = tables->find("all")) {
      read_host_table(*all, 0, hosts.size());
    }
    for (const Node& table : tables->children) {
      const std::size_t host = std::ranges::find(hosts, table.key, &Host::name) - hosts.begin();
      if (table.key == "all") {
        continue;
      }
      // A table for one of the file's own hosts is no mistake when other hosts replace them.
      if (host == hosts.size() && !hosts.empty() && !names_in_file_.contains(table.key)) {
        problems_.add(table.place, fmt::format("{} is not one of the run's hosts; {}",
                                               quote(table.key), suggest(table.key, names)));
      }
      read_host_table(table, host, std::min(host + 1, hosts.size()));
    }
  }

  // Applies a table to the hosts from `first` up to `end`.
  void read_host_table(const Node& table, std::size_t first, std::size_t end) {
    HostSettings settings = first < end ? context_.host_list.hosts[first].settings : HostSettings{};
    std::optional<TransportKind> engine = first < end ? context_.engines[first] : std::nullopt;
    Section section(table, fmt::format("[host.{}]", printable(table.key)), problems_);
    section.read("engine", engine, parse_engine);
    section.read("rdma_device", settings.rdma_device, parse_name);
    section.read("gid_index", settings.gid_index, between(0U, 255U));
    section.read(
        "address_family", settings.address_family,
        one_of<AddressFamily>({{"ipv4", AddressFamily::ipv4}, {"ipv6", AddressFamily::ipv6}}));
    section.read("link_rate", settings.link_rate, parse_rate);
    section.read("clock", settings.nic_clock, one_of<bool>({{"auto", true}, {"host", false}}));
    section.reject_unknown_keys();
    for (std::size_t host = first; host < end; ++host) {
      context_.host_list.hosts[host].settings = settings;
      context_.engines[host] = engine;
    }
  }

  // Each [[kind]].
  void read_tables(Section& top, std::string_view kind, const std::function<void(Section&)>& read) {
    const Node* list = top.node(kind);
    if (list == nullptr) {
      return;
    }
    const std::string title = fmt::format("[[{}]]", kind);
    if (list->kind == Node::Kind::table) {
      top.report(kind, fmt::format("write {}, with two pairs of brackets", title));
    }
    for (const Node& table :
         list->kind == Node::Kind::list ? std::span{list->children} : std::span{list, 1}) {
      Section section(table, title, problems_);
      read(section);
      section.reject_unknown_keys();
    }
  }

  void read_switches(Section& top) {
    read_tables(top, "switch", [&](Section& section) {
      SwitchPlan added = read_switch(section, context_.timing, problems_);
      if (!added.name.empty() &&
          std::ranges::count(plan_.switches, added.name, &SwitchPlan::name) > 0) {
        section.report("name",
                       fmt::format("another switch is named {}; give each a name of its own",
                                   quote(added.name)));
      }
      plan_.switches.push_back(std::move(added));
    });
    problems_.attempt({"CROSSTALK_SWITCHES"}, "", [&] {
      add_listed_switches(input_.switches, context_.timing, plan_.switches);
    });
  }

  void read_workloads(Section& top, std::string_view kind,
                      WorkloadPlan (*read)(Section&, const ParseContext&)) {
    read_tables(top, kind, [&](Section& section) {
      context_.seed = plan_.seed;
      context_.earlier = plan_.workloads;
      WorkloadPlan workload = read(section, context_);
      if (std::ranges::count(plan_.workloads, workload.name, &WorkloadPlan::name) > 0) {
        section.report("name",
                       fmt::format("another workload is named {}; give each a name of its own",
                                   quote(workload.name)));
      }
      check_shared_queues(section, workload);
      plan_.workloads.push_back(std::move(workload));
    });
  }

  void check_shared_queues(Section& section, const WorkloadPlan& workload) const {
    const auto uses_dpdk = [](const WorkloadPlan& each) {
      return std::ranges::count(each.ranks, TransportKind::dpdk, &Rank::transport_kind) > 0;
    };
    const auto first = std::ranges::find_if(plan_.workloads, uses_dpdk);
    if (uses_dpdk(workload) && first != plan_.workloads.end() &&
        first->threads != workload.threads) {
      section.report(
          "threads",
          fmt::format(
              "shuffles on DPDK share their ports' queues, and {} has {}; give both the same",
              first->name, count_of(first->threads, "thread")));
    }
  }

  const Input& input_;
  Problems problems_;
  ParseContext context_;
  std::set<std::string> names_in_file_;
  Plan plan_;
};

}  // namespace

Plan resolve(const Input& input) { return Resolver(input).resolve(); }

}  // namespace crosstalk::scenario
