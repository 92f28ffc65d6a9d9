// Starts each agent with a command of its own, through ssh or `kubectl exec`.

#include <deque>
#include <iostream>
#include <map>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/launch/bundle_copy.h"
#include "gen/launch/launchers.h"
#include "gen/launch/parent_watchdog.h"
#include "gen/scenario/command.h"

namespace crosstalk::launch {
namespace {

// How many hosts are contacted at a time. pdsh has the same default.
constexpr std::size_t kMaxParallel = 32;
constexpr Nanos kCopyLimit = 600s;

// The first argument of both scripts is a file to use as input, if it is not empty.
//
// ssh's then has the command, the command for a host behind a jump host, the options and the host.
// `ssh -G` prints what the user's configuration says of the host.
constexpr const char* kSshScript = R"([ -z "$1" ] || exec <"$1"; command=$2 proxied=$3; shift 3
settings=$(${CROSSTALK_SSH:-ssh} -G "$@" </dev/null 2>/dev/null)
echo "$settings" | grep '^hostname '
echo "$settings" | grep -E '^proxy(jump|command) ' | grep -qv ' none$' && command=$proxied
exec ${CROSSTALK_SSH:-ssh} -T -o BatchMode=yes -o ConnectTimeout=15 -o ServerAliveInterval=10 \
  "$@" "$command")";
constexpr const char* kKubectlScript = R"([ -z "$1" ] || exec <"$1"; shift
exec ${CROSSTALK_KUBECTL:-kubectl} exec -i "$@")";

std::string advice_for(const LaunchOptions& options) {
  const char* shell = options.launcher == Launcher::ssh ? "ssh HOST" : "kubectl exec POD --";
  return options.copy
             ? fmt::format("check that `{} true` works without a prompt", shell)
             : fmt::format(
                   "check that `{} crosstalk --version` needs no prompt, or give --copy or "
                   "--agent-program",
                   shell);
}

std::vector<std::string> ssh_destination(const Host& host) {
  std::vector<std::string> words;
  if (host.address != host.name) {
    words.insert(words.end(), {"-o", "HostName=" + host.address});
  }
  if (!host.login.user.empty()) {
    words.insert(words.end(), {"-l", host.login.user});
  }
  if (host.login.port) {
    words.insert(words.end(), {"-p", std::to_string(*host.login.port)});
  }
  words.insert(words.end(), {"--", host.name.ends_with(fmt::format(":{}", host.port)) ? host.address
                                                                                      : host.name});
  return words;
}

class ShellLauncher {
 public:
  explicit ShellLauncher(const LaunchContext& context)
      : context_(context), agents_(context, advice_for(context.options)) {
    if (context.options.copy) {
      bundle_.emplace();
    }
  }

  void launch() {
    for (std::size_t host = 0; host < context_.hosts.size(); ++host) {
      queue_.push_back({host, Step::start});
    }
    while (!queue_.empty() || agents_.waiting() > 0) {
      while (!queue_.empty() && agents_.waiting() < kMaxParallel && !waits_for_first_copy()) {
        begin(queue_.front());
        queue_.pop_front();
      }
      for (const Children::Line& line : agents_.read_output()) {
        if (const auto task = tasks_.find(line.child); task != tasks_.end()) {
          handle(line, task->second);
        }
      }
    }
  }

 private:
  enum class Step : std::uint8_t { start, copy, start_after_copy };
  struct Task {
    std::size_t host = 0;
    Step step = Step::start;
  };

  // If the hosts share a home folder, the first copy serves them all.
  bool waits_for_first_copy() const {
    return queue_.front().step == Step::copy && first_copy_ && tasks_.contains(*first_copy_) &&
           agents_.is_waiting(tasks_.at(*first_copy_).host);
  }

  // `proxied` replaces `command` if the controller cannot connect to the host itself.
  std::size_t run_on(const Host& host, const std::vector<std::string>& command,
                     const std::vector<std::string>& proxied, const std::string& input_file) {
    const std::string input = input_file.empty() ? context_.key : "";
    std::vector<std::string> arguments{input_file};
    if (context_.options.launcher == Launcher::ssh) {
      arguments.insert(arguments.end(),
                       {scenario::shell_command(command), scenario::shell_command(proxied)});
      std::ranges::move(ssh_destination(host), std::back_inserter(arguments));
      return context_.children.start(kSshScript, arguments, input);
    }
    if (!context_.options.pod_namespace.empty()) {
      arguments.insert(arguments.end(), {"--namespace", context_.options.pod_namespace});
    }
    arguments.insert(arguments.end(), {host.address, "--"});
    arguments.insert(arguments.end(), proxied.begin(), proxied.end());
    return context_.children.start(kKubectlScript, arguments, input);
  }

  void begin(Task task) {
    const Host& host = context_.hosts[task.host];
    if (bundle_ && task.step == Step::copy) {
      if (!first_copy_) {
        std::cerr << "Copying the bundle to the hosts that lack it\n";
      }
      const std::vector<std::string> command{"sh", "-c", bundle_->install_script()};
      const std::size_t child = run_on(host, command, command, bundle_->archive_path());
      first_copy_ = first_copy_.value_or(child);
      tasks_[child] = task;
      agents_.wait_for(task.host, kCopyLimit);
      return;
    }
    const LaunchOptions& options = context_.options;
    const std::string prelude = bundle_ ? bundle_->check_script() : "";
    const char* tunnel = options.launcher == Launcher::ssh ? "--tunnel=ssh" : "--tunnel=pod";
    tasks_[run_on(host, agent_command(options, prelude, {fmt::format("--listen=:{}", host.port)}),
                  agent_command(options, prelude, {tunnel}), "")] = task;
    agents_.wait_for(task.host);
  }

  void handle(const Children::Line& line, Task task) {
    constexpr std::string_view kAddress = "hostname ";
    const std::string& name = context_.hosts[task.host].name;
    if (!agents_.is_waiting(task.host)) {
      tasks_.erase(line.child);
    } else if (line.is_end) {
      agents_.record_failure(
          task.host, task.step == Step::copy
                         ? "free 100 MB there, or set XDG_CACHE_HOME on the host to a folder "
                           "with room; the host also needs tar, gzip and sha256sum"
                         : "");
    } else if (line.text.starts_with(kAddress)) {
      context_.access.addresses.try_emplace(name, line.text.substr(kAddress.size()));
    } else if (line.text == kTunnelReadyLine) {
      context_.access.tunnel_ports[name] = context_.children.open_tunnel(line.child);
      agents_.stop_waiting(task.host);
    } else if (line.text == kCopiedLine ||
               (line.text == kCopyNeededLine && task.step == Step::start)) {
      agents_.stop_waiting(task.host);
      tasks_.erase(line.child);
      queue_.push_back({task.host, task.step == Step::copy ? Step::start_after_copy : Step::copy});
    } else {
      agents_.handle_line(task.host, line.text);
    }
  }

  const LaunchContext& context_;
  PendingAgents agents_;
  std::optional<BundleCopy> bundle_;
  std::deque<Task> queue_;
  std::map<std::size_t, Task> tasks_;  // By child.
  std::optional<std::size_t> first_copy_;
};

}  // namespace

void launch_one_by_one(const LaunchContext& context) { ShellLauncher(context).launch(); }

}  // namespace crosstalk::launch
