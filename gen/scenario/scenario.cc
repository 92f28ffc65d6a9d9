#include "gen/scenario/scenario.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <limits>
#include <set>

#include "analysis/metrics/checks.h"
#include "core/model/ring_order.h"
#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/scenario/fit_timing.h"
#include "gen/scenario/host_tables.h"
#include "gen/scenario/overrides.h"
#include "gen/scenario/plan_table.h"
#include "gen/scenario/switches.h"
#include "gen/scenario/toml/key_table.h"
#include "gen/scenario/toml/redaction.h"
#include "gen/scenario/topology.h"
#include "gen/scenario/workloads.h"

namespace crosstalk::scenario {
namespace {

constexpr std::size_t kMaxWorkloads = 64;

class ScenarioReader {
 public:
  explicit ScenarioReader(const Input& input) : input_(input) {}

  Plan read() {
    Node root = parse_document(input_.text, input_.path);
    for (const std::string& assignment : input_.overrides) {
      problems_.attempt({"--set " + redact_override(assignment)}, "",
                        [&] { apply_override(root, assignment); });
    }
    plan_.name = printable(std::filesystem::path(input_.path).stem().string());
    Section top(root, "the scenario", problems_);
    read_keys(top, concatenate({top_level_keys(), tables()}));
    plan_.timing = context_.timing;
    plan_.hosts = context_.host_list.hosts;
    problems_.attempt({"CROSSTALK_SWITCHES"}, "",
                      [&] { add_listed_switches(input_.switches, plan_.timing, plan_.switches); });
    fit_timing(root.find("plan"), plan_, problems_);
    if (plan_.workloads.empty() || plan_.workloads.size() > kMaxWorkloads) {
      problems_.add(
          root.place,
          fmt::format(
              "a scenario needs 1 to {} [[collective]], [[job]], [[shuffle]], [[ingest]] or "
              "[[probe]] tables; `crosstalk init` writes an example",
              kMaxWorkloads));
    }
    add_checks();
    top.reject_unknown_keys();
    problems_.throw_if_any();
    return plan_;
  }

  KeyTable top_level_keys() {
    const auto parse_seed = [](const std::string& text) {
      return static_cast<std::uint64_t>(
          parse_between(text, 0, std::numeric_limits<std::int64_t>::max()));
    };
    return {
        {"name", into(plan_.name, parse_name), "The name of the run and of its folder.",
         "the file's name"},
        {"seed", into(plan_.seed, parse_seed),
         "The seed for the order of the phases, each round's TCP ports and flow labels, and "
         "everything that is random in a shuffle."},
        {"hosts",
         {[this](Section& top, std::string_view key) { read_hosts(top, key); }},
         "A [host list](scenario.md). `--hosts`, `--hostfile` and `CROSSTALK_HOSTS` replace it.",
         "required, unless a flag or variable gives it"},
        {"checks", with_each_item([this](const Node& check) { checks_.push_back(check); }),
         "A list of [checks](scenario.md), which decide the run's verdict."},
    };
  }

 private:
  // The nested tables. Each may depend on the ones above it. key_reference() describes them.
  KeyTable tables() {
    const KeyTable settings{{"plan", with_node([this](const Node& table, Problems& problems) {
                               read_plan_table(table, context_.timing, plan_.monitoring, problems);
                             })},
                            {"host", with_node([this](const Node& hosts, Problems& problems) {
                               read_host_tables(hosts, hosts_in_file_, context_, problems);
                             })}};
    KeyTable workloads;
    for (const WorkloadKind kind : all_workload_kinds()) {
      workloads.push_back({name_of(kind), with_each_table([this, kind](Section& section) {
                             add_workload(section, kind);
                           })});
    }
    const KeyTable fabric{
        {"switch", with_each_table([this](Section& section) { add_switch(section); })},
        {"topology", with_node([this](const Node& table, Problems& problems) {
           apply_topology(read_topology(table, context_.host_list, problems));
         })}};
    return concatenate({settings, workloads, fabric});
  }

  void read_hosts(Section& top, std::string_view key) {
    std::vector<HostEntry> entries;
    const bool valid = top.read_each(key, [&](const Node& item) {
      std::ranges::move(parse_host_list(item.text), std::back_inserter(entries));
    });
    for (const HostEntry& entry : entries) {
      hosts_in_file_.insert(entry.name);
    }
    HostList& host_list = context_.host_list;
    // The order of precedence is --hosts or --hostfile, --set hosts=, the environment, and the
    // file.
    const bool given_by_set = top.has(key) && top.place_of(key).line == 0;
    if (const auto& source = input_.hosts;
        source && (!given_by_set || source->origin.starts_with("--"))) {
      problems_.attempt({source->origin}, "", [&] { host_list = source->host_list(); });
    } else if (valid) {
      top.attempt(key, [&] { host_list = make_host_list(entries); });
    } else if (!top.has(key)) {
      problems_.add(top.place_of(key),
                    "no hosts; add a line such as hosts = \"gpu[01-08]\", or give --hosts, "
                    "--hostfile or CROSSTALK_HOSTS");
    }
    context_.engines.resize(host_list.hosts.size());
  }

  void add_workload(Section& section, WorkloadKind kind) {
    context_.seed = plan_.seed;
    context_.earlier_workloads = plan_.workloads;
    WorkloadPlan workload = syntax_of(kind).read(section, context_);
    if (std::ranges::count(plan_.workloads, workload.name, &WorkloadPlan::name) > 0) {
      section.report("name",
                     fmt::format("another workload is named {}; give each a name of its own",
                                 quote(workload.name)));
    }
    check_dpdk_threads(section, workload);
    const ShuffleSpec* shuffle = workload.shuffle();
    workload.connections_follow_threads =
        shuffle != nullptr && shuffle->preset.empty() && !section.has("connections");
    plan_.workloads.push_back(std::move(workload));
  }

  void check_dpdk_threads(Section& section, const WorkloadPlan& workload) const {
    const auto first = std::ranges::find_if(plan_.workloads, &WorkloadPlan::uses_dpdk);
    if (workload.uses_dpdk() && first != plan_.workloads.end() &&
        first->threads != workload.threads) {
      section.report(
          "threads",
          fmt::format("shuffles on DPDK share their ports' queues, and {} has {}; give both the "
                      "same number",
                      first->name,
                      first->threads_reason == ThreadsReason::given
                          ? count_of(first->threads, "thread")
                          : R"(threads = "auto")"));
    }
  }

  void add_switch(Section& section) {
    SwitchPlan added =
        read_switch(section, context_.timing, context_.host_list.hosts, plan_.switches);
    if (!added.name.empty() &&
        std::ranges::count(plan_.switches, added.name, &SwitchPlan::name) > 0) {
      section.report("name", fmt::format("another switch is named {}; give each a name of its own",
                                         quote(added.name)));
    }
    plan_.switches.push_back(std::move(added));
  }

  void apply_topology(Topology topology) {
    plan_.topology = std::move(topology);
    set_rank_leaves(plan_);
    for (WorkloadPlan& workload : plan_.workloads) {
      if (workload.collective() != nullptr) {
        workload.reorder(ring_order(workload));
      }
    }
  }

  // Checks refer to workloads, so they can be validated only once the rest of the plan is complete.
  void add_checks() {
    for (const Node& check : checks_) {
      problems_.attempt(check.place, "checks", [&] {
        if (!plan_.workloads.empty()) {
          analysis::parse_check(check.text, plan_);
        }
        plan_.checks.emplace_back(trim(check.text));
      });
    }
  }

  const Input& input_;
  Problems problems_;
  ParseContext context_;
  std::set<std::string> hosts_in_file_;
  std::vector<Node> checks_;
  Plan plan_;
};

}  // namespace

Plan resolve(const Input& input) { return ScenarioReader(input).read(); }

std::string key_reference() {
  std::string page = R"(# Scenario keys

`scripts/update-docs` generates this page from the key tables in `gen/scenario/`.

[Scenarios](scenario.md) explains the syntax, units, host lists, checks and `--set`. A scenario needs only
its hosts and one workload with a size.
)";
  const auto add_section = [&](std::string_view heading, const std::string& text) {
    page += fmt::format("\n## {}\n\n{}", heading, text);
  };
  const Input no_input;
  add_section("Top level", markdown_table(ScenarioReader(no_input).top_level_keys()));
  add_section("`[plan]`", plan_table_reference());
  for (const WorkloadKind kind : all_workload_kinds()) {
    add_section(fmt::format("`[[{}]]`", name_of(kind)), syntax_of(kind).reference());
  }
  add_section("`[[switch]]`", switch_reference());
  add_section("`[topology]`", topology_reference());
  add_section("`[host.NAME]`", host_table_reference());
  return page;
}

}  // namespace crosstalk::scenario
