#include "gen/controller/agents.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>

#include "core/util/error.h"
#include "core/util/ip_address.h"
#include "core/util/text.h"
#include "gen/protocol/codec.h"
#include "gen/protocol/interrupt.h"

namespace crosstalk::controller {
namespace {

using protocol::CloseReason;
using protocol::Event;

// One failure causes others, which may be reported first. After the first report, the controller
// waits this long for the rest, so that it can name the real cause.
constexpr Nanos kWaitAfterFailure = 2s;
constexpr std::size_t kMaxHostsNamed = 64;

Problem problem_of_closure(const Event& closed, const Host& host, bool is_tunnelled) {
  if (is_tunnelled && closed.close_reason != CloseReason::other_version) {
    return {
        fmt::format("the agent was lost, or its ssh or kubectl session was ({})", closed.detail),
        "check that the host or pod is still running, and the network to it"};
  }
  const std::string address = with_port(host.address, host.port);
  switch (closed.close_reason) {
    case CloseReason::unreachable:
      return {fmt::format("cannot reach an agent at {}: {}", address, closed.detail),
              "start `crosstalk agent` there, and check the address and any firewall"};
    case CloseReason::wrong_key:
      return {"the agent has another key", "give it and this command the same key file"};
    case CloseReason::not_an_agent:
      return {fmt::format("{} does not answer as a crosstalk agent ({})", address, closed.detail),
              "check the port, and restart the agent"};
    case CloseReason::other_version:
      return version_mismatch(closed.detail);
    case CloseReason::silent:
    case CloseReason::hung_up:
      break;
  }
  return {fmt::format("the agent was lost ({})", closed.detail),
          "check that it is still running, and check the control network"};
}

bool has_replied(const std::optional<Agents::Reply>& reply) { return reply.has_value(); }

Problem printable_problem(const protocol::Failure& failure) {
  return {printable(failure.problem.cause), printable(failure.problem.remedy)};
}

std::string list_problems(std::span<const HostProblem> problems) {
  std::vector<std::string> texts;
  std::map<std::string, std::vector<std::string>> hosts_by_text;
  for (const auto& [host, problem] : problems) {
    const std::string text = problem.text();
    if (!hosts_by_text.contains(text)) {
      texts.push_back(text);
    }
    hosts_by_text[text].push_back(host);
  }
  for (std::string& text : texts) {
    text = fmt::format("{}: {}", list_at_most(hosts_by_text[text], kMaxHostsNamed), text);
  }
  return join(texts, "\n");
}

// Without this check, running out of file descriptors would make a name lookup or a connection
// fail, and the error would blame the remote host.
void require_file_descriptors(std::size_t agents) {
  constexpr std::size_t kReservedForOtherFiles = 12;
  std::error_code ignored;
  const std::filesystem::directory_iterator open_now("/proc/self/fd", ignored);
  const std::size_t needed = std::distance(open_now, {}) + agents + kReservedForOtherFiles;
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < needed) {
    fail(
        "this command may open only {} files, too few to reach {}; raise `ulimit -n` on this "
        "machine to {} or more",
        limit.rlim_cur, count_of(agents, "agent"), needed);
  }
}

}  // namespace

void throw_if_interrupted() {
  if (protocol::was_interrupted()) {
    throw Interrupted();
  }
}

Problem version_mismatch(std::string_view detail) {
  return {fmt::format("the agent is of another version: {}", detail),
          "install the same version on every host"};
}

AgentsFailed::AgentsFailed(std::vector<HostProblem> problems, bool agents_are_lost)
    : Error(Problem{list_problems(problems)}, agents_are_lost ? Code::agent_lost : Code::other),
      problems_(std::move(problems)) {}

Agents::Agents(std::vector<Host> hosts, const protocol::Access& access) : hosts_(std::move(hosts)) {
  std::vector<HostProblem> launch_failures;
  for (Host& host : hosts_) {
    if (const auto failure = access.failures.find(host.name); failure != access.failures.end()) {
      launch_failures.push_back({host.name, failure->second});
    } else if (const auto tunnel = access.tunnel_ports.find(host.name);
               tunnel != access.tunnel_ports.end()) {
      host.address = "127.0.0.1";
      host.port = tunnel->second;
      tunnelled_.insert(host.name);
    } else if (const auto known = access.addresses.find(host.name);
               known != access.addresses.end()) {
      host.address = known->second;
    }
  }
  if (!launch_failures.empty()) {
    throw AgentsFailed(launch_failures, true);
  }
  throw_if_interrupted();
  require_file_descriptors(hosts_.size());
  transport_.use_key(access.key);
  transport_.catch_signals(protocol::OnSignal::close_connections);
  for (const Host& host : hosts_) {
    const protocol::PeerId peer = transport_.dial(host.address, host.port);
    hosts_by_peer_[peer] = peers_.size();
    peers_.push_back(peer);
  }
}

void Agents::send(std::size_t host, const protocol::Message& request) {
  transport_.send(peers_[host], protocol::encode(request));
}

void Agents::send_to_all(const protocol::Message& request) {
  transport_.send(peers_, protocol::encode(request));
}

Agents::Replies Agents::collect(const protocol::Message& kind, Time deadline,
                                const ProgressHandler& on_progress) {
  Replies replies(size());
  collect_into(replies, kind, deadline, on_progress);
  return replies;
}

void Agents::collect_into(Replies& replies, const protocol::Message& kind, Time deadline,
                          const ProgressHandler& on_progress) {
  auto replied = static_cast<std::size_t>(std::ranges::count_if(replies, has_replied));
  std::map<std::size_t, AgentProblem> problems;
  // While connecting, agents fail independently, so the wait ends once each has replied or failed.
  // Later, a problem keeps the wait going until the shortened deadline, to gather related failures.
  const auto is_complete = [&] {
    return all_connected_ ? replied == size() && problems.empty()
                          : replied + problems.size() >= size();
  };
  while (!is_complete()) {
    const auto event = transport_.next(deadline);
    if (!event) {
      break;
    }
    if (event->kind == Event::Kind::signal) {
      throw Interrupted();
    }
    const std::size_t host = hosts_by_peer_.at(event->peer);
    if (event->kind == Event::Kind::closed) {
      const Problem problem =
          problem_of_closure(*event, hosts_[host], tunnelled_.contains(hosts_[host].name));
      problems.try_emplace(host, problem).first->second.lost = true;
      lost_.insert(host);
    } else if (protocol::Message message = protocol::decode(event->frame);
               message.index() == kind.index()) {
      replied += replies[host] ? 0 : 1;
      replies[host] = Reply{std::move(message), event->at};
    } else if (const auto* failure = std::get_if<protocol::Failure>(&message)) {
      if (failure->code == Error::Code::safety_abort) {
        fail_with({{host, {printable_problem(*failure)}}});
      }
      problems.try_emplace(host, printable_problem(*failure), false, failure->busy_with);
    } else if (const auto* progress = std::get_if<protocol::Progress>(&message);
               progress != nullptr && on_progress) {
      on_progress(host, *progress);
    }
    if (!problems.empty() && all_connected_) {
      deadline = std::min(deadline, event->at + kWaitAfterFailure);
    }
  }
  if (!problems.empty()) {
    require_distinct_agents(replies, problems);
    fail_with(problems);
  }
  all_connected_ = true;
}

// An agent that is listed under two names is busy with this very run.
void Agents::require_distinct_agents(const Replies& replies,
                                     const std::map<std::size_t, AgentProblem>& problems) const {
  std::map<std::string, std::size_t> hosts_by_run;
  for (std::size_t host = 0; const std::optional<Reply>& reply : replies) {
    if (const auto* welcome = reply ? std::get_if<protocol::Welcome>(&reply->message) : nullptr) {
      hosts_by_run[welcome->run_id] = host;
    }
    ++host;
  }
  for (const auto& [host, agent] : problems) {
    if (const auto same = hosts_by_run.find(agent.busy_with); same != hosts_by_run.end()) {
      fail("{} and {} are the same agent; list it once", hosts_[std::min(host, same->second)].name,
           hosts_[std::max(host, same->second)].name);
    }
  }
}

std::vector<Agents::Reply> Agents::require(const protocol::Message& kind, Nanos timeout,
                                           std::string_view task) {
  return require_all(collect(kind, Clock::now() + timeout), timeout, task);
}

void Agents::require_connected() {
  const Time began = Clock::now();
  const Time limit = began + protocol::kMaxConnectTime + kTimeoutMargin;
  Time deadline = began + protocol::kConnectTimeout;
  const auto extend = [&](std::size_t /*host*/, const protocol::Progress& /*report*/) {
    deadline = std::min(Clock::now() + protocol::kConnectTimeout, limit);
  };
  Replies replies(size());
  while (Clock::now() < deadline) {
    collect_into(replies, protocol::Connected{}, deadline, extend);
    if (std::ranges::all_of(replies, has_replied)) {
      return;
    }
  }
  send_to_all(protocol::StopConnecting{});
  collect_into(replies, protocol::Connected{}, Clock::now() + kTimeoutMargin, {});
  require_all(std::move(replies), std::chrono::round<std::chrono::seconds>(Clock::now() - began),
              "connect to its peers");
}

std::vector<Agents::Reply> Agents::require_all(Replies collected, Nanos timeout,
                                               std::string_view task) const {
  std::vector<Reply> replies;
  std::vector<HostProblem> late;
  for (std::optional<Reply>& reply : collected) {
    if (reply) {
      replies.push_back(std::move(*reply));
    } else {
      late.push_back(
          {hosts_[replies.size() + late.size()].name,
           {fmt::format("the agent did not {} within {}", task, format_duration(timeout)),
            "see its log, and restart it"}});
    }
  }
  if (!late.empty()) {
    throw AgentsFailed(late, true);
  }
  return replies;
}

// Agents send SamplesFinished only during a phase, so none arrives here.
void Agents::wait_until(Time deadline) { collect(protocol::SamplesFinished{}, deadline); }

void Agents::fail_with(const std::map<std::size_t, AgentProblem>& problems) const {
  // A lost agent breaks its peers' connections too, so their errors are left out.
  const bool blame_only_lost =
      all_connected_ &&
      std::ranges::any_of(problems, [](const auto& entry) { return entry.second.lost; });
  std::vector<HostProblem> blamed;
  for (const auto& [host, agent] : problems) {
    if (agent.lost || !blame_only_lost) {
      blamed.push_back({hosts_[host].name, agent.problem});
    }
  }
  const auto is_lost = [](const auto& entry) { return entry.second.lost; };
  throw AgentsFailed(std::move(blamed), blame_only_lost || std::ranges::all_of(problems, is_lost));
}

void Agents::hang_up() {
  for (const protocol::PeerId peer : peers_) {
    transport_.hang_up(peer);
  }
}

std::vector<protocol::Halted> Agents::halt() {
  send_to_all(protocol::Halt{});
  std::vector<protocol::Halted> replies;
  for (const Time deadline = Clock::now() + kWaitAfterFailure;
       replies.size() + lost_.size() < size();) {
    const auto event = transport_.next(deadline);
    if (!event || event->kind == Event::Kind::signal) {
      break;
    }
    if (event->kind == Event::Kind::closed) {
      lost_.insert(hosts_by_peer_.at(event->peer));
    } else if (protocol::Message message = protocol::decode(event->frame);
               auto* halted = std::get_if<protocol::Halted>(&message)) {
      replies.push_back(std::move(*halted));
    }
  }
  return replies;
}

}  // namespace crosstalk::controller
