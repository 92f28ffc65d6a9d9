#pragma once

#include <exception>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/util/error.h"
#include "gen/protocol/access.h"
#include "gen/protocol/control_transport.h"
#include "gen/protocol/messages.h"

namespace crosstalk::controller {

class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "interrupted"; }
};

// For long work between runs. Signals are caught from the first connection to an agent onwards.
void throw_if_interrupted();

// Its text has a line for each trouble, with the hosts that have it.
class AgentsFailed : public Error {
 public:
  AgentsFailed(std::vector<HostProblem> problems, bool are_lost);

  const std::vector<HostProblem>& problems() const { return problems_; }
  bool are_lost() const { return code() == Code::agent_lost; }

 private:
  std::vector<HostProblem> problems_;
};

Problem other_version(std::string_view detail);

// The connections to a run's agents. Closing them stops all load.
//
// SIGINT, SIGTERM and SIGHUP close them at once, on another thread, and the next wait throws
// Interrupted. A wait throws AgentsFailed if an agent fails or is lost.
class Agents {
 public:
  struct Reply {
    protocol::Message message;
    Time at;
  };
  using Replies = std::vector<std::optional<Reply>>;  // By host.
  using ProgressHandler = std::function<void(std::size_t host, const protocol::Progress&)>;

  Agents(std::vector<Host> hosts, const protocol::Access& access);

  std::size_t size() const { return hosts_.size(); }
  const Host& host(std::size_t number) const { return hosts_[number]; }
  void send(std::size_t host, const protocol::Message& order);
  void send_to_all(const protocol::Message& order);

  // Waits for a message like `kind` from every agent. Those that miss the deadline are empty.
  Replies collect(const protocol::Message& kind, Time deadline,
                  const ProgressHandler& on_progress = {});
  // The same, but a missed deadline is an error. `task` is as in "did not open its ports".
  std::vector<Reply> require(const protocol::Message& kind, Nanos limit, std::string_view task);

  template <typename Kind>
  std::vector<Kind> require(Nanos limit, std::string_view task) {
    std::vector<Kind> messages;
    for (Reply& reply : require(Kind{}, limit, task)) {
      messages.push_back(std::get<Kind>(std::move(reply.message)));
    }
    return messages;
  }

  // Halts those that are left, whatever has gone wrong, and gives what they answer in time.
  std::vector<protocol::Halted> halt();
  // Closes every connection, without waiting.
  void hang_up();

 private:
  struct AgentProblem {
    Problem problem;
    bool lost = false;
  };

  [[noreturn]] void fail_with(const std::map<std::size_t, AgentProblem>& problems) const;

  std::vector<Host> hosts_;
  protocol::ControlTransport transport_;
  std::vector<protocol::PeerId> peers_;
  std::map<protocol::PeerId, std::size_t> hosts_by_peer_;
  std::set<std::size_t> lost_;
  bool welcomed_ = false;
};

}  // namespace crosstalk::controller
