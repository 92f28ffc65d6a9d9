#pragma once

#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "core/util/error.h"
#include "gen/protocol/access.h"
#include "gen/protocol/control_transport.h"
#include "gen/protocol/messages.h"

// The controller's connections to a run's agents. The controller is sequential code: it sends a
// request, and then waits for every agent's reply. Whatever goes wrong meanwhile becomes one of the
// two exceptions below.

namespace crosstalk::controller {

// The timeout for a request that an agent carries out without waiting for its peers.
inline constexpr Nanos kLocalWorkTimeout = 60s;
// Added to a timeout that the agent enforces too, so that its more specific error arrives first.
inline constexpr Nanos kTimeoutMargin = 4s;

// Thrown after SIGINT, SIGTERM or SIGHUP.
class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "interrupted"; }
};

// Signals are caught from the first connection to an agent onwards, so long work between runs must
// call this to stay interruptible.
void throw_if_interrupted();

// Thrown when agents fail or are lost. Its text has a line for each distinct problem, with the
// hosts that have it.
class AgentsFailed : public Error {
 public:
  AgentsFailed(std::vector<HostProblem> problems, bool agents_are_lost);

  const std::vector<HostProblem>& problems() const { return problems_; }
  bool agents_are_lost() const { return code() == Code::agent_lost; }

 private:
  std::vector<HostProblem> problems_;
};

Problem version_mismatch(std::string_view detail);

// Closing the connections stops all load.
//
// SIGINT, SIGTERM and SIGHUP close them at once, on another thread, and the next wait throws
// Interrupted. A wait throws AgentsFailed if an agent fails or is lost.
class Agents {
 public:
  struct Reply {
    protocol::Message message;
    Time at;
  };
  using Replies = std::vector<std::optional<Reply>>;  // Indexed by host.
  using ProgressHandler = std::function<void(std::size_t host, const protocol::Progress&)>;

  Agents(std::vector<Host> hosts, const protocol::Access& access);

  std::size_t size() const { return hosts_.size(); }
  const Host& host(std::size_t number) const { return hosts_[number]; }
  void send(std::size_t host, const protocol::Message& request);
  void send_to_all(const protocol::Message& request);

  // Waits for a message of the same type as `kind` from every agent. The reply of an agent that
  // misses the deadline is empty.
  Replies collect(const protocol::Message& kind, Time deadline,
                  const ProgressHandler& on_progress = {});
  // Like collect(), but a missing reply is an error. `task` completes "the agent did not ...".
  std::vector<Reply> require(const protocol::Message& kind, Nanos timeout, std::string_view task);

  template <typename Kind>
  std::vector<Kind> require(Nanos timeout, std::string_view task) {
    std::vector<Kind> messages;
    for (Reply& reply : require(Kind{}, timeout, task)) {
      messages.push_back(std::get<Kind>(std::move(reply.message)));
    }
    return messages;
  }

  // Waits for Connected from every agent, for as long as any of them is making connections.
  void require_connected();

  // Waits while no reply is due, and still notices signals and failed agents.
  void wait_until(Time deadline);

  // Sends Halt to the remaining agents, even after a failure. Returns the timely replies.
  std::vector<protocol::Halted> halt();
  // Closes every connection, without waiting.
  void hang_up();

 private:
  struct AgentProblem {
    Problem problem;
    bool lost = false;
    std::string busy_with;  // See Failure.
  };

  // Like collect(), but adds to the replies that have already come.
  void collect_into(Replies& replies, const protocol::Message& kind, Time deadline,
                    const ProgressHandler& on_progress);
  std::vector<Reply> require_all(Replies collected, Nanos timeout, std::string_view task) const;
  void require_distinct_agents(const Replies& replies,
                               const std::map<std::size_t, AgentProblem>& problems) const;
  [[noreturn]] void fail_with(const std::map<std::size_t, AgentProblem>& problems) const;

  std::vector<Host> hosts_;
  protocol::ControlTransport transport_;
  std::vector<protocol::PeerId> peers_;
  std::map<protocol::PeerId, std::size_t> hosts_by_peer_;
  std::set<std::size_t> lost_;
  std::set<std::string> tunnelled_;  // The names of the hosts that are reached through a launcher.
  bool all_connected_ = false;       // Set once the first wait has ended without a problem.
};

}  // namespace crosstalk::controller
