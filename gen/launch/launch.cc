#include "gen/launch/launch.h"

#include <algorithm>
#include <filesystem>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/launch/parent_watchdog.h"
#include "gen/scenario/command.h"

namespace crosstalk::launch {
namespace {

// As pdsh does.
constexpr std::size_t kMaxAtOnce = 32;
constexpr Nanos kStartLimit = 60s;
constexpr std::size_t kLastLinesKept = 2;

// The agent exits with this after it has refused its flags and printed why.
constexpr std::int64_t kAgentRefused = 2;

// On a host. Its arguments: the program, another to fall back on, and the flags. srun does not say
// which of its tasks has ended, so the last line does.
constexpr const char* kOnHost =
    R"(exec 2>&1; [ -z "$SLURMD_NODENAME" ] || echo "node $SLURMD_NODENAME"; )"
    R"(program=$1; [ -x "$1" ] || program=$2; shift 2; "$program" agent "$@"; )"
    R"(status=$?; echo "AgentExit=$status"; exit $status)";

// Its arguments: the command for the host, then options and the host. `ssh -G` tells the address
// that the user's configuration gives it.
constexpr const char* kThroughSsh = R"(command=$1; shift
${CROSSTALK_SSH:-ssh} -G "$@" </dev/null 2>/dev/null | grep '^hostname '
exec ${CROSSTALK_SSH:-ssh} -T -o BatchMode=yes -o ConnectTimeout=15 -o ServerAliveInterval=10 \
  "$@" "$command")";

// Its arguments: the nodes, their count, and the command. A login node's limit on locked memory
// must not follow the agents.
constexpr const char* kThroughSlurm = R"(nodes=$1 count=$2; shift 2
scontrol --oneliner show node "$nodes" </dev/null
exec srun --nodelist="$nodes" --nodes="$count" --ntasks="$count" --ntasks-per-node=1 --overlap \
  --cpu-bind=none --mpi=none --propagate=NONE --kill-on-bad-exit=0 --wait=0 --input=all --label "$@")";

std::vector<std::string> agent_command(const LaunchOptions& options, std::uint16_t port) {
  const std::string own = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<std::string> words{"sh",
                                 "-c",
                                 kOnHost,
                                 "sh",
                                 options.program.value_or(own),
                                 options.program.value_or("crosstalk"),
                                 "--tethered",
                                 fmt::format("--listen=:{}", port)};
  words.insert(words.end(), options.flags.begin(), options.flags.end());
  return words;
}

// The value in "Key=value Other=value".
std::string field_of(std::string_view line, std::string_view key) {
  for (const std::string_view word : split(line, ' ')) {
    if (word.starts_with(key) && word.substr(key.size()).starts_with('=')) {
      return std::string(word.substr(key.size() + 1));
    }
  }
  return {};
}

// Follows what is said of each agent, until it is ready or has failed.
class LaunchTracker {
 public:
  LaunchTracker(std::span<const Host> hosts, Children& children, protocol::Access& access)
      : hosts_(hosts), children_(children), access_(access), agents_(hosts.size()) {}

  void by_ssh(const LaunchOptions& options, const std::string& key) {
    advice_ = "check that `ssh HOST crosstalk --version` needs no prompt, or give --agent-program";
    for (std::size_t started = 0; started < hosts_.size() || waiting() > 0;) {
      for (; started < hosts_.size() && waiting() < kMaxAtOnce; ++started) {
        const Host& host = hosts_[started];
        std::vector<std::string> arguments{
            scenario::shell_command(agent_command(options, host.port))};
        if (host.address != host.name) {
          arguments.insert(arguments.end(), {"-o", "HostName=" + host.address});
        }
        arguments.insert(
            arguments.end(),
            {"--", host.name.ends_with(fmt::format(":{}", host.port)) ? host.address : host.name});
        children_.start(kThroughSsh, arguments, key);
        agents_[started].deadline = Clock::now() + kStartLimit;
      }
      for (const auto& [host, text, is_end] : listen()) {
        constexpr std::string_view kAddress = "hostname ";
        if (is_end) {
          give_up(host);
        } else if (text.starts_with(kAddress)) {
          access_.addresses.try_emplace(hosts_[host].name, text.substr(kAddress.size()));
        } else {
          hear(host, text);
        }
      }
    }
  }

  void by_slurm(const LaunchOptions& options, const std::string& key) {
    advice_ = "check that it is in the allocation, and that `srun crosstalk --version` works there";
    std::vector<std::string> names;
    for (const Host& host : hosts_) {
      if (host.port != hosts_.front().port) {
        fail("--launch slurm: {} has another port than {}; give all the same", host.name,
             names.front());
      }
      agents_[names.size()].deadline = Clock::now() + kStartLimit;
      numbers_[host.name] = names.size();
      names.push_back(host.name);
    }
    std::vector<std::string> arguments{join(names, ","), std::to_string(names.size())};
    std::ranges::move(agent_command(options, hosts_.front().port), std::back_inserter(arguments));
    children_.start(kThroughSlurm, arguments, key);
    while (waiting() > 0) {
      for (const Children::Line& line : listen()) {
        for (std::size_t host = 0; line.is_end && host < hosts_.size(); ++host) {
          give_up(host);
        }
        hear_slurm(line.text);
      }
    }
  }

 private:
  struct Starting {
    Time deadline = kNever;  // Unless it is being waited for.
    std::vector<std::string> last_lines;
  };

  std::size_t waiting() const {
    return agents_.size() - std::ranges::count(agents_, kNever, &Starting::deadline);
  }

  std::vector<Children::Line> listen() {
    const Time now = Clock::now();
    for (std::size_t host = 0; host < agents_.size(); ++host) {
      if (agents_[host].deadline <= now) {
        hear(host, fmt::format("nothing more within {}", format_duration(kStartLimit)));
        give_up(host);
      }
    }
    return children_.read_lines(100ms);
  }

  static void keep(std::string_view text, std::vector<std::string>& last_lines) {
    if (!text.empty()) {
      last_lines.push_back(printable(text.substr(text.starts_with("error: ") ? 7 : 0)));
    }
    if (last_lines.size() > kLastLinesKept) {
      last_lines.erase(last_lines.begin());
    }
  }

  void hear(std::size_t host, std::string_view text) {
    if (const auto status = parse_integer(field_of(text, "AgentExit"))) {
      give_up(host, status);
      return;
    }
    agents_[host].deadline = text == kReadyLine ? kNever : agents_[host].deadline;
    keep(text, agents_[host].last_lines);
  }

  // scontrol tells of each node. srun puts a task's number before its lines, of which the first
  // names its node.
  void hear_slurm(std::string_view text) {
    const std::vector<std::string_view> parts = split(text, ':');
    const auto task = parse_integer(trim(parts.front()));
    const std::string_view said =
        trim(text.substr(std::min(parts.front().size() + 1, text.size())));
    if (const auto node = numbers_.find(field_of(text, "NodeName")); node != numbers_.end()) {
      if (const Host& host = hosts_[node->second]; host.address == host.name) {
        access_.addresses[host.name] = field_of(text, "NodeAddr");
      }
    } else if (!task) {
      keep(text, launchers_lines_);
    } else if (const auto known = tasks_.find(*task); known != tasks_.end()) {
      hear(known->second, said);
    } else if (const auto named = numbers_.find(std::string(split(said, ' ').back()));
               named != numbers_.end()) {
      tasks_[*task] = named->second;
    }
  }

  void give_up(std::size_t host, std::optional<std::int64_t> exit_status = std::nullopt) {
    Starting& agent = agents_[host];
    if (std::exchange(agent.deadline, kNever) == kNever) {
      return;
    }
    const std::string said =
        join(agent.last_lines.empty() ? launchers_lines_ : agent.last_lines, " ");
    access_.failures[hosts_[host].name] = {
        "no agent could be launched: " + (said.empty() ? "it said nothing" : said),
        exit_status == kAgentRefused ? "fix that on the host, or change --agent-flags" : advice_};
  }

  std::span<const Host> hosts_;
  Children& children_;
  protocol::Access& access_;
  std::vector<Starting> agents_;
  std::string advice_;

  std::map<std::string, std::size_t> numbers_;  // This and the rest: for Slurm.
  std::map<std::int64_t, std::size_t> tasks_;
  std::vector<std::string> launchers_lines_;
};

}  // namespace

LaunchedAgents::LaunchedAgents(const LaunchOptions& options, std::span<const Host> hosts) {
  const std::string key = protocol::new_key_text();
  access_.key = protocol::parse_key(key, "the new key");
  LaunchTracker tracker(hosts, children_, access_);
  if (options.launcher == Launcher::ssh) {
    tracker.by_ssh(options, key);
  } else {
    tracker.by_slurm(options, key);
  }
  // An agent's log must be read, or it would stall.
  keeper_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      children_.read_lines(100ms);
    }
  });
}

}  // namespace crosstalk::launch
