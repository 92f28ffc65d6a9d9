#include "gen/launch/launch.h"

#include <algorithm>
#include <filesystem>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/launch/parent_watchdog.h"
#include "gen/scenario/command.h"

namespace crosstalk::launch {
namespace {

// How many ssh connections are opened at a time. pdsh has the same default.
constexpr std::size_t kMaxParallelSsh = 32;
constexpr Nanos kStartLimit = 60s;
constexpr std::size_t kLastLinesKept = 2;

// The agent exits with this after it has refused its flags and printed why.
constexpr std::int64_t kAgentRefused = 2;

// The script that runs on each host. Its arguments are the program, a fallback program, and the
// flags. srun does not say which of its tasks has ended, so the script prints the exit status.
constexpr const char* kAgentScript =
    R"(exec 2>&1; [ -z "$SLURMD_NODENAME" ] || echo "node $SLURMD_NODENAME"; )"
    R"(program=$1; [ -x "$1" ] || program=$2; shift 2; "$program" agent "$@"; )"
    R"(status=$?; echo "AgentExit=$status"; exit $status)";

// Runs a command through ssh. Its arguments are the command, then ssh's options and the host.
// `ssh -G` prints the address that the user's ssh configuration gives the host.
constexpr const char* kSshScript = R"(command=$1; shift
${CROSSTALK_SSH:-ssh} -G "$@" </dev/null 2>/dev/null | grep '^hostname '
exec ${CROSSTALK_SSH:-ssh} -T -o BatchMode=yes -o ConnectTimeout=15 -o ServerAliveInterval=10 \
  "$@" "$command")";

// Runs a command through Slurm. Its arguments are the nodes, their count, and the command.
// --propagate=NONE keeps the login node's limit on locked memory from applying to the agents.
constexpr const char* kSlurmScript = R"(nodes=$1 count=$2; shift 2
scontrol --oneliner show node "$nodes" </dev/null
exec srun --nodelist="$nodes" --nodes="$count" --ntasks="$count" --ntasks-per-node=1 --overlap \
  --cpu-bind=none --mpi=none --propagate=NONE --kill-on-bad-exit=0 --wait=0 --input=all --label "$@")";

std::vector<std::string> agent_command(const LaunchOptions& options, std::uint16_t port) {
  const std::string own = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<std::string> words{"sh",
                                 "-c",
                                 kAgentScript,
                                 "sh",
                                 options.program.value_or(own),
                                 options.program.value_or("crosstalk"),
                                 "--tethered",
                                 fmt::format("--listen=:{}", port)};
  words.insert(words.end(), options.flags.begin(), options.flags.end());
  return words;
}

// Returns the value of `key` in a line of the form "Key=value Other=value".
std::string field_of(std::string_view line, std::string_view key) {
  for (const std::string_view word : split(line, ' ')) {
    if (word.starts_with(key) && word.substr(key.size()).starts_with('=')) {
      return std::string(word.substr(key.size() + 1));
    }
  }
  return {};
}

// Starts the agents, and reads their launchers' output until each is ready or has failed.
class LaunchTracker {
 public:
  LaunchTracker(std::span<const Host> hosts, Children& children, protocol::Access& access)
      : hosts_(hosts), children_(children), access_(access), agents_(hosts.size()) {}

  void launch_with_ssh(const LaunchOptions& options, const std::string& key) {
    advice_ = "check that `ssh HOST crosstalk --version` needs no prompt, or give --agent-program";
    for (std::size_t started = 0; started < hosts_.size() || waiting() > 0;) {
      for (; started < hosts_.size() && waiting() < kMaxParallelSsh; ++started) {
        const Host& host = hosts_[started];
        std::vector<std::string> arguments{
            scenario::shell_command(agent_command(options, host.port))};
        if (host.address != host.name) {
          arguments.insert(arguments.end(), {"-o", "HostName=" + host.address});
        }
        arguments.insert(
            arguments.end(),
            {"--", host.name.ends_with(fmt::format(":{}", host.port)) ? host.address : host.name});
        children_.start(kSshScript, arguments, key);
        agents_[started].deadline = Clock::now() + kStartLimit;
      }
      for (const auto& [host, text, is_end] : read_output()) {
        constexpr std::string_view kAddress = "hostname ";
        if (is_end) {
          record_failure(host);
        } else if (text.starts_with(kAddress)) {
          access_.addresses.try_emplace(hosts_[host].name, text.substr(kAddress.size()));
        } else {
          handle_line(host, text);
        }
      }
    }
  }

  void launch_with_slurm(const LaunchOptions& options, const std::string& key) {
    advice_ = "check that it is in the allocation, and that `srun crosstalk --version` works there";
    std::vector<std::string> names;
    for (const Host& host : hosts_) {
      if (host.port != hosts_.front().port) {
        fail("--launch slurm: {} has another port than {}; give all the same", host.name,
             names.front());
      }
      agents_[names.size()].deadline = Clock::now() + kStartLimit;
      hosts_by_name_[host.name] = names.size();
      names.push_back(host.name);
    }
    std::vector<std::string> arguments{join(names, ","), std::to_string(names.size())};
    std::ranges::move(agent_command(options, hosts_.front().port), std::back_inserter(arguments));
    children_.start(kSlurmScript, arguments, key);
    while (waiting() > 0) {
      for (const Children::Line& line : read_output()) {
        for (std::size_t host = 0; line.is_end && host < hosts_.size(); ++host) {
          record_failure(host);
        }
        handle_slurm_line(line.text);
      }
    }
  }

 private:
  struct PendingAgent {
    Time deadline = kNever;  // It is kNever unless the agent is being waited for.
    std::vector<std::string> last_lines;
  };

  std::size_t waiting() const {
    return agents_.size() - std::ranges::count(agents_, kNever, &PendingAgent::deadline);
  }

  std::vector<Children::Line> read_output() {
    const Time now = Clock::now();
    for (std::size_t host = 0; host < agents_.size(); ++host) {
      if (agents_[host].deadline <= now) {
        handle_line(host,
                    fmt::format("the agent was not ready within {}", format_duration(kStartLimit)));
        record_failure(host);
      }
    }
    return children_.read_lines(100ms);
  }

  static void remember_line(std::string_view text, std::vector<std::string>& last_lines) {
    if (!text.empty()) {
      last_lines.push_back(printable(text.substr(text.starts_with("error: ") ? 7 : 0)));
    }
    if (last_lines.size() > kLastLinesKept) {
      last_lines.erase(last_lines.begin());
    }
  }

  void handle_line(std::size_t host, std::string_view text) {
    if (const auto status = parse_integer(field_of(text, "AgentExit"))) {
      record_failure(host, status);
      return;
    }
    agents_[host].deadline = text == kReadyLine ? kNever : agents_[host].deadline;
    remember_line(text, agents_[host].last_lines);
  }

  // scontrol prints one line for each node, with its address. srun then puts the task's number
  // before each line, and a task's first line names its node.
  void handle_slurm_line(std::string_view text) {
    const std::vector<std::string_view> parts = split(text, ':');
    const auto task = parse_integer(trim(parts.front()));
    const std::string_view output =
        trim(text.substr(std::min(parts.front().size() + 1, text.size())));
    if (const auto node = hosts_by_name_.find(field_of(text, "NodeName"));
        node != hosts_by_name_.end()) {
      if (const Host& host = hosts_[node->second]; host.address == host.name) {
        access_.addresses[host.name] = field_of(text, "NodeAddr");
      }
    } else if (!task) {
      remember_line(text, launcher_lines_);
    } else if (const auto known = hosts_by_task_.find(*task); known != hosts_by_task_.end()) {
      handle_line(known->second, output);
    } else if (const auto named = hosts_by_name_.find(std::string(split(output, ' ').back()));
               named != hosts_by_name_.end()) {
      hosts_by_task_[*task] = named->second;
    }
  }

  void record_failure(std::size_t host, std::optional<std::int64_t> exit_status = std::nullopt) {
    PendingAgent& agent = agents_[host];
    if (std::exchange(agent.deadline, kNever) == kNever) {
      return;
    }
    const std::string output =
        join(agent.last_lines.empty() ? launcher_lines_ : agent.last_lines, " ");
    access_.failures[hosts_[host].name] = {
        "no agent could be launched: " +
            (output.empty() ? "the launcher printed no reason" : output),
        exit_status == kAgentRefused ? "fix that on the host, or change --agent-flags" : advice_};
  }

  std::span<const Host> hosts_;
  Children& children_;
  protocol::Access& access_;
  std::vector<PendingAgent> agents_;
  std::string advice_;

  // These are used only with Slurm. The maps give a host's index.
  std::map<std::string, std::size_t> hosts_by_name_;
  std::map<std::int64_t, std::size_t> hosts_by_task_;
  std::vector<std::string> launcher_lines_;
};

}  // namespace

LaunchedAgents::LaunchedAgents(const LaunchOptions& options, std::span<const Host> hosts) {
  const std::string key = protocol::new_key_text();
  access_.key = protocol::parse_key(key, "the new key");
  LaunchTracker tracker(hosts, children_, access_);
  if (options.launcher == Launcher::ssh) {
    tracker.launch_with_ssh(options, key);
  } else {
    tracker.launch_with_slurm(options, key);
  }
  // An agent's log must be read, or it would stall.
  output_reader_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      children_.read_lines(100ms);
    }
  });
}

}  // namespace crosstalk::launch
