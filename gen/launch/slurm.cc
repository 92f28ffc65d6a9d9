// Starts all agents with one srun.

#include <algorithm>
#include <map>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/launch/launchers.h"

namespace crosstalk::launch {
namespace {

// Runs a command through Slurm. Its arguments are the nodes, their count, and the command.
// --propagate=NONE keeps the login node's limit on locked memory from applying to the agents.
constexpr const char* kSlurmScript = R"(nodes=$1 count=$2; shift 2
scontrol --oneliner show node "$nodes" </dev/null
exec srun --nodelist="$nodes" --nodes="$count" --ntasks="$count" --ntasks-per-node=1 --overlap \
  --cpu-bind=none --mpi=none --propagate=NONE --kill-on-bad-exit=0 --wait=0 --input=all --label "$@")";

constexpr const char* kSlurmPrelude = R"(exec 2>&1; echo "node $SLURMD_NODENAME"; )";

class SlurmLauncher {
 public:
  explicit SlurmLauncher(const LaunchContext& context)
      : context_(context),
        agents_(context,
                "check that it is in the allocation, and that `srun crosstalk --version` "
                "works there") {}

  void launch() {
    const std::span<const Host> hosts = context_.hosts;
    std::vector<std::string> names;
    for (const Host& host : hosts) {
      if (host.port != hosts.front().port) {
        fail("--launch slurm: {} has another port than {}; give all the same", host.name,
             names.front());
      }
      agents_.wait_for(names.size());
      hosts_by_name_[host.name] = names.size();
      names.push_back(host.name);
    }
    std::vector<std::string> arguments{join(names, ","), std::to_string(names.size())};
    std::ranges::move(agent_command(context_.options, kSlurmPrelude,
                                    {fmt::format("--listen=:{}", hosts.front().port)}),
                      std::back_inserter(arguments));
    context_.children.start(kSlurmScript, arguments, context_.key);
    while (agents_.waiting() > 0) {
      for (const Children::Line& line : agents_.read_output()) {
        for (std::size_t host = 0; line.is_end && host < hosts.size(); ++host) {
          agents_.record_failure(host);
        }
        handle_slurm_line(line.text);
      }
    }
  }

 private:
  // scontrol prints one line for each node, with its address. srun then puts the task's number
  // before each line, and a task's first line names its node.
  void handle_slurm_line(std::string_view text) {
    const std::vector<std::string_view> parts = split(text, ':');
    const auto task = parse_integer(trim(parts.front()));
    const std::string_view output =
        trim(text.substr(std::min(parts.front().size() + 1, text.size())));
    if (const auto node = hosts_by_name_.find(field_of(text, "NodeName"));
        node != hosts_by_name_.end()) {
      if (const Host& host = context_.hosts[node->second]; host.address == host.name) {
        context_.access.addresses[host.name] = field_of(text, "NodeAddr");
      }
    } else if (!task) {
      agents_.remember_launcher_line(text);
    } else if (const auto known = hosts_by_task_.find(*task); known != hosts_by_task_.end()) {
      agents_.handle_line(known->second, output);
    } else if (const auto named = hosts_by_name_.find(std::string(split(output, ' ').back()));
               named != hosts_by_name_.end()) {
      hosts_by_task_[*task] = named->second;
    }
  }

  const LaunchContext& context_;
  PendingAgents agents_;
  // These give a host's index.
  std::map<std::string, std::size_t> hosts_by_name_;
  std::map<std::int64_t, std::size_t> hosts_by_task_;
};

}  // namespace

void launch_in_allocation(const LaunchContext& context) { SlurmLauncher(context).launch(); }

}  // namespace crosstalk::launch
