#include "gen/agent/agent.h"

#include <spdlog/cfg/env.h>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>

#include <iostream>

#include "core/util/error.h"
#include "core/util/ip_address.h"
#include "gen/agent/worker_process.h"
#include "gen/launch/parent_watchdog.h"
#include "gen/protocol/codec.h"
#include "gen/protocol/control_transport.h"

namespace crosstalk::agent {
namespace {

using namespace protocol;

// Forwards frames between a controller and its worker without decoding them, and ends the worker
// when the run ends.
class Agent {
 public:
  explicit Agent(const Options& options) : ports_(options.ports), tunnel_(options.tunnel) {
    transport_.use_key(options.key);
    transport_.catch_signals(OnSignal::keep_connections);
    const std::uint16_t port = transport_.listen(options.listen_address, options.listen_port);
    spdlog::info("crosstalk {} agent listening on {}", CROSSTALK_VERSION,
                 with_port(options.listen_address.empty() ? "*" : options.listen_address, port));
    if (tunnel_) {
      launch::start_tunnel_to(port);
    } else if (options.watch_parent) {
      launch::start_parent_watchdog();
    }
  }

  void serve() {
    while (true) {
      auto event = transport_.next(Clock::now() + 1h);
      if (!event) {
        continue;
      }
      switch (event->kind) {
        case Event::Kind::accepted:
          on_controller(*event);
          break;
        case Event::Kind::frame:
          forward(event->peer, std::move(event->frame));
          break;
        case Event::Kind::closed:
          on_closed(*event);
          break;
        case Event::Kind::signal:
          end_run({"the agent was told to exit", "start it again"});
          return;
      }
    }
  }

 private:
  struct Run {
    PeerId controller = 0;
    std::string controller_address;
    Time began = Clock::now();
    WorkerProcess process;
    PeerId worker = 0;
  };

  void refuse(PeerId controller, const Problem& reason, std::string busy_with = {}) {
    transport_.send(controller,
                    encode(Failure{.problem = reason, .busy_with = std::move(busy_with)}));
    transport_.hang_up(controller);
  }

  void on_controller(const Event& event) {
    if (run_) {
      spdlog::warn("refused {}: the agent is busy with another run", event.remote_address);
      refuse(event.peer,
             {fmt::format("the agent is busy with a run that {} began {:.0f} s ago",
                          run_->controller_address, to_seconds(Clock::now() - run_->began)),
              "wait for it to end, or stop it"},
             ports_.run_id);
      return;
    }
    try {
      run_ = std::make_unique<Run>(event.peer, event.remote_address);
    } catch (const Error& error) {
      refuse(event.peer, error.problem());
      return;
    }
    spdlog::info("run from {} begins", event.remote_address);
    run_->worker = transport_.adopt(run_->process.take_socket());
    ports_.control_address = tunnel_ ? launcher_side_address(*tunnel_) : event.local_address;
    ports_.in_pod = tunnel_ == TunnelKind::pod;
    ports_.run_id = new_key_text();
    transport_.send(run_->worker, encode(ports_));
  }

  void forward(PeerId from, Frame frame) {
    if (run_ && (from == run_->controller || from == run_->worker)) {
      transport_.send(from == run_->controller ? run_->worker : run_->controller, std::move(frame));
    }
  }

  void on_closed(const Event& event) {
    if (run_ && event.peer == run_->worker) {
      end_run(
          {"the agent's worker " + run_->process.end(), "see the agent's log and the kernel's"});
    } else if (run_ && event.peer == run_->controller) {
      end_run({event.close_reason == CloseReason::hung_up ? "the controller hung up"
                                                          : "the controller: " + event.detail});
    } else if (event.close_reason != CloseReason::hung_up) {
      spdlog::warn(
          "refused {}: {}", event.remote_address,
          event.close_reason == CloseReason::wrong_key ? "it has another key" : event.detail);
    }
  }

  void end_run(const Problem& reason) {
    if (run_) {
      refuse(run_->controller, reason);
      transport_.hang_up(run_->worker);
      run_.reset();
      spdlog::info("run ends: {}", reason.text());
    }
  }

  Configure ports_;
  std::optional<TunnelKind> tunnel_;
  ControlTransport transport_;
  std::unique_ptr<Run> run_;
};

}  // namespace

void start_logging() {
  // Unlike C's stderr, std::cerr never blocks: see gen/cli/standard_streams.h.
  spdlog::set_default_logger(std::make_shared<spdlog::logger>(
      "crosstalk", std::make_shared<spdlog::sinks::ostream_sink_mt>(std::cerr)));
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %v");
  spdlog::cfg::load_env_levels();
}

void serve(const Options& options) {
  // The host may be fixed while the agent waits, so these are only warnings here. A run that needs
  // the port is refused.
  for (const Problem& problem : problems_of(options.ports.dpdk_ports)) {
    spdlog::warn("{}", problem.text());
  }
  Agent(options).serve();
}

}  // namespace crosstalk::agent
