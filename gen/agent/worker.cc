#include "gen/agent/worker.h"

#include <spdlog/spdlog.h>
#include <sys/prctl.h>

#include <csignal>
#include <map>

#include "core/net/hop_counter.h"
#include "core/net/route_tracer.h"
#include "core/util/error.h"
#include "gen/agent/core_budget.h"
#include "gen/agent/kill_timer.h"
#include "gen/agent/options.h"
#include "gen/agent/poll_thread.h"
#include "gen/agent/port_monitor.h"
#include "gen/host/cores.h"
#include "gen/host/cpu_limit.h"
#include "gen/host/host_info.h"
#include "gen/host/inventory.h"
#include "gen/host/kernel_time.h"
#include "gen/protocol/codec.h"
#include "gen/protocol/control_transport.h"

namespace crosstalk::agent {
namespace {

using namespace protocol;

constexpr Nanos kCheckInterval = 20ms;
constexpr Nanos kProgressInterval = 500ms;
// If no command has come this long after the controller's deadline, the worker stops the load
// itself.
constexpr Nanos kGracePeriod = 5s;
// If the worker has not done so this much later, it is blocked, and the kernel kills it.
constexpr Nanos kKillDelay = 5s;
constexpr Nanos kMaxStartDelay = 30s;

class Worker {
 public:
  void run() {
    while (true) {
      const auto event = transport_.next(
          Clock::now() + (poll_threads_.empty() && !awaited_ ? 1s : kCheckInterval));
      if (event && event->kind == Event::Kind::closed) {
        stop_load();
        return;
      }
      try {
        if (event) {
          execute_unless_failed(decode(event->frame));
        }
        check_progress();
      } catch (const Error& error) {
        report_failure({error.problem(), error.code()});
      } catch (const std::exception& error) {
        report_failure({{error.what()}});
      }
    }
  }

 private:
  void send(const Message& message) { transport_.send(agent_, encode(message)); }

  void report_failure(Failure failure) {
    // A link that goes down makes connections fail, often before the next check of the links.
    if (const auto link = port_monitor_ ? port_monitor_->failed_link() : std::nullopt) {
      failure = {link_down_problem(*link), Error::Code::safety_abort};
    }
    // Sending only queues the message. It goes first, so that it arrives before the errors that
    // the closed connections cause on other hosts.
    send(failure);
    stop_load();
    spdlog::error("{}", failure.problem.text());
  }

  void stop_load() {
    failed_ = true;
    awaited_.reset();
    end_poll_threads();
    poll_threads_.clear();
  }

  // All are told before any is awaited, so that a slow one keeps no other running.
  void end_poll_threads() {
    for (auto& [number, poll_thread] : poll_threads_) {
      poll_thread.request_end();
    }
    for (auto& [number, poll_thread] : poll_threads_) {
      poll_thread.join();
    }
    kill_timer_.cancel();
  }

  void execute_unless_failed(const Message& message) {
    if (!failed_ || std::holds_alternative<Halt>(message)) {
      std::visit([this](const auto& command) { execute(command); }, message);
    }
  }

  // Throws unless the previous command was one of `Previous`. messages.h gives the sequence.
  template <typename Command, typename... Previous>
  void check_sequence() {
    if (((last_command_ != Message(Previous{}).index()) && ...)) {
      fail("a command arrived out of sequence; run the same crosstalk version on every host");
    }
    last_command_ = Message(Command{}).index();
  }

  template <typename Reply>
  void execute(const Reply& /*unexpected*/) {
    fail(
        "the agent received a reply where it expected a command; run the same crosstalk version on "
        "every host");
  }

  void execute(const Configure& command) {
    check_sequence<Configure, Failure>();
    configuration_ = command;
  }

  void execute(const Hello& /*command*/) {
    check_sequence<Hello, Configure>();
    send(Welcome{host::collect_inventory(), configuration_.run_id});
  }

  void execute(const Ping& /*command*/) {
    send(
        Pong{Clock::now().time_since_epoch(), std::chrono::system_clock::now().time_since_epoch()});
  }

  void execute(const QueryHost& command) {
    HostInfo found = host::collect_host_info(port_request_of(configuration_, command.settings),
                                             command.nics, command.roce_dscp);
    found.dpdk_problems = problems_of(configuration_.dpdk_ports);
    found.dpdk_ports = describe_dpdk_ports(configuration_.dpdk_ports);
    send(HostInfoReply{std::move(found)});
  }

  void execute(const SampleCounters& /*command*/) {
    if (port_monitor_) {
      port_monitor_->start(Clock::now());
    }
  }

  void execute(const Halt& /*command*/) {
    stop_load();
    send(Halted{port_monitor_ ? port_monitor_->finish() : SampledCounters{}});
  }

  void execute(const SetPlan& command) {
    check_sequence<SetPlan, Hello>();
    plan_ = command.plan;
  }

  void execute(const Prepare& command) {
    check_sequence<Prepare, SetPlan>();
    ports_ = std::make_unique<Ports>(plan_, command.host, configuration_);
    const CoreBudget budget =
        budget_cores(plan_, ports_->local_ranks(), ports_->numa_nodes(),
                     configuration_.cores.empty() ? std::vector<host::Core>{}
                                                  : host::listed_cores(configuration_.cores),
                     host::cores_for_agent(host::usable_cores(), command.index_on_machine,
                                           command.agents_on_machine),
                     host::cpu_limit());
    cores_ = budget.cores;
    port_monitor_ = std::make_unique<PortMonitor>(plan_, command.host, *ports_, budget.spare_cpu);
    Prepared reply{.warnings = budget.warnings,
                   .nics = host::count_usable_ports(
                       port_request_of(configuration_, plan_.hosts.at(command.host).settings)),
                   .limits = ports_->limits(budget.offered)};
    for (const LocalRank& local_rank : ports_->local_ranks()) {
      reply.ports.push_back({local_rank.workload, local_rank.rank, local_rank.port});
      if (const auto warning =
              host::warn_of_traffic_class(local_rank.port, host::collect_inventory().kernel);
          warning && plan_.workloads[local_rank.workload].dscp != 0 &&
          std::ranges::count(reply.warnings, *warning) == 0) {
        reply.warnings.push_back(*warning);
      }
    }
    send(reply);
  }

  Ports& idle_ports() {
    if (!ports_ || !poll_threads_.empty()) {
      fail("a command arrived out of sequence; run the same crosstalk version on every host");
    }
    return *ports_;
  }

  void execute(const ListenForProbes& command) {
    hop_counter_ = HopCounter(command.token);
    ProbePorts reply;
    for (const auto& [number, workload, rank] : command.probe_sources) {
      reply.ports.push_back(hop_counter_.add(number, idle_ports().origin_of(workload, rank)));
    }
    send(reply);
  }

  void execute(const SendHopProbes& command) {
    send(HopProbesReceived{hop_counter_.probe_hops(command.probe_targets, command.span)});
  }

  void execute(const TraceRoutes& command) {
    std::vector<TtlProbe> packets;
    packets.reserve(command.probes.size());
    for (const RouteProbe& probe : command.probes) {
      packets.push_back({idle_ports().origin_of(probe.workload, probe.rank),
                         IpAddress::parse(probe.address).value_or(IpAddress{}), probe.label,
                         probe.to_spine ? 2 : 1, probe.tcp_ports});
    }
    send(RoutesTraced{trace_routes(packets, command.gap)});
  }

  void execute(const ReorderRanks& command) {
    idle_ports().reorder_ranks(command);
    command.apply_to(plan_);
  }

  void execute(const SizeShuffle& command) {
    idle_ports();
    command.apply_to(plan_);
  }

  void execute(const ResizeCollective& command) {
    check_sequence<ResizeCollective, Prepare, Collect>();
    command.apply_to(plan_);
  }

  void execute(const FitCollective& command) {
    idle_ports();
    command.apply_to(plan_);
  }

  void execute(const SetTiming& command) {
    idle_ports();
    plan_.timing = command.timing;
  }

  PollThread& poll_thread_for(const LocalRank& local_rank, std::uint32_t thread) {
    const std::size_t number = local_rank.first_poll_thread + thread;
    if (cores_.empty()) {
      return poll_threads_.try_emplace(number, std::nullopt, false).first->second;
    }
    const host::Core& core = cores_[number];
    const bool remote =
        local_rank.port.numa_node && core.numa_node && core.numa_node != local_rank.port.numa_node;
    return poll_threads_.try_emplace(number, core.cpu, remote).first->second;
  }

  void open_rank(const LocalRank& local_rank, const Open& command, Opened& reply) {
    const WorkloadPlan& workload = plan_.workloads[local_rank.workload];
    RankWork work = command.path_check_peers == 0
                        ? ports_->make_workloads(local_rank, command, cores_)
                        : ports_->make_path_check(local_rank, command.path_check_peers);
    Endpoints endpoints;
    for (std::uint32_t thread = 0; std::unique_ptr<Workload> & each : work.threads) {
      endpoints.push_back(each->endpoint());
      poll_thread_for(local_rank, thread)
          .add({local_rank.workload, local_rank.rank, thread, workload.name, workload.background, 0,
                workload.rank_count()},
               std::move(each));
      ++thread;
    }
    reply.endpoints.push_back({local_rank.workload, local_rank.rank, std::move(endpoints)});
    for (const std::uint32_t peer : work.peers) {
      reply.peers.push_back({local_rank.workload, peer});
    }
  }

  void add_flow_end(LocalFlowEnd local_end, Opened& reply) {
    const LocalRank& local_rank = *local_end.local_rank;
    const SteadyFlow& flow = *local_end.flow;
    const bool sends = local_rank.rank == flow.from;
    const std::uint32_t end = sends ? flow.sender_end() : flow.receiver_end();
    reply.endpoints.push_back({flow.workload, end, {local_end.work->endpoint()}});
    reply.peers.push_back({flow.workload, sends ? flow.receiver_end() : flow.sender_end()});
    poll_thread_for(local_rank, ports_->thread_of(flow))
        .add({.workload = flow.workload,
              .rank = end,
              .name = plan_.workloads[flow.workload].name,
              .first_rank = flow.sender_end(),
              .rank_count = 2},
             std::move(local_end.work));
  }

  void execute(const Open& command) {
    check_sequence<Open, Prepare, ResizeCollective, Collect>();
    phase_timing_ = command.timing.value_or(plan_.timing);
    runs_flows_ = command.timing.has_value();
    Opened reply;
    for (const LocalRank& local_rank : ports_->local_ranks()) {
      if (std::ranges::count(command.phase.workloads, local_rank.workload) > 0) {
        open_rank(local_rank, command, reply);
      }
    }
    for (LocalFlowEnd& end : ports_->make_flow_ends(command.steady_flows, cores_)) {
      add_flow_end(std::move(end), reply);
    }
    send(reply);
  }

  void execute(const SetPeers& command) {
    check_sequence<SetPeers, Open>();
    std::map<RankId, Endpoints> endpoints;
    for (const auto& [workload, rank, by_thread] : command.endpoints) {
      endpoints[{workload, rank}] = by_thread;
    }
    for (auto& [number, poll_thread] : poll_threads_) {
      poll_thread.set_peers(endpoints);
    }
    send(PeersSet{});
  }

  void execute(const Connect& /*command*/) {
    check_sequence<Connect, SetPeers>();
    for (auto& [number, poll_thread] : poll_threads_) {
      poll_thread.connect();
    }
    reported_connections_ = 0;
    reported_at_ = Clock::now();
    await(WorkloadState::connected, reported_at_ + kMaxConnectTime);
  }

  // This may have crossed the reply Connected on its way.
  void execute(const StopConnecting& /*command*/) {
    if (awaited_ == WorkloadState::connected) {
      report_state(WorkloadState::connected);
    }
  }

  void execute(const Start& command) {
    check_sequence<Start, Connect>();
    const Time start{command.at};
    if (awaited_ || start > Clock::now() + kMaxStartDelay) {
      fail("the command to start came too early; check the controller's clock");
    }
    const Window window{start, start + phase_timing_.warmup,
                        start + phase_timing_.warmup + phase_timing_.phase};
    await(WorkloadState::settled, window.end + phase_timing_.deadline + kGracePeriod);
    kill_timer_.kill_at(deadline_ + kKillDelay);
    port_monitor_->start(window.begin);
    kernel_time_ = {};
    for (auto& [number, poll_thread] : poll_threads_) {
      poll_thread.start(window);
    }
    reported_.assign(plan_.workloads.size(), 0);
    reported_at_ = start;
  }

  void execute(const Stop& /*command*/) {
    check_sequence<Stop, Connect, Start>();
    kernel_share_ = kernel_time_.busiest_share();
    for (auto& [number, poll_thread] : poll_threads_) {
      poll_thread.stop();
    }
    await(WorkloadState::drained, Clock::now() + phase_timing_.deadline);
    kill_timer_.kill_at(deadline_ + kGracePeriod + kKillDelay);
  }

  void execute(const Collect& /*command*/) {
    check_sequence<Collect, Stop>();
    port_monitor_->end_load();
    end_poll_threads();
    Results reply;
    // A rank's poll threads are in the order of its threads.
    std::map<std::pair<std::uint32_t, std::uint32_t>, RankResult> by_rank;
    for (auto& [number, poll_thread] : poll_threads_) {
      for (const RankResult& thread : poll_thread.results()) {
        if (const auto [rank, first] = by_rank.try_emplace({thread.workload, thread.rank}, thread);
            !first) {
          merge_thread_result(rank->second, thread);
        }
      }
    }
    for (auto& [key, result] : by_rank) {
      result.flow.kernel_share = kernel_share_;
      reply.ranks.push_back(std::move(result));
    }
    // A phase that did not drain still has load queued, and the counters may take a while.
    poll_threads_.clear();
    ports_->end_phase();
    reply.counters = port_monitor_->finish();
    if (runs_flows_) {
      drop_idle_traces(reply.counters.traces);
    }
    send(reply);
  }

  void await(WorkloadState state, Time deadline) {
    awaited_ = state;
    deadline_ = deadline;
  }

  bool last_command_was(const Message& command) const { return last_command_ == command.index(); }

  void check_progress() {
    const Time now = Clock::now();
    // Once this host has said Drained, others close, and the errors that follow mean nothing.
    if (last_command_was(Stop{}) && !awaited_ && !failed_) {
      if (now >= deadline_ + kGracePeriod) {
        fail("the controller sent no command after the drain; the load was stopped");
      }
      return;
    }
    if (awaited_ == WorkloadState::connected) {
      check_links();
    }
    WorkloadState minimum = WorkloadState::drained;
    for (const auto& [number, poll_thread] : poll_threads_) {
      minimum = std::min(minimum, poll_thread.state());
    }
    if (last_command_was(Start{}) && !failed_) {
      check_load(now);
    }
    if (awaited_ == WorkloadState::connected && minimum == WorkloadState::connecting) {
      check_connections(now);
    }
    if (awaited_ && (minimum >= *awaited_ || now >= deadline_)) {
      report_state(*awaited_);
    }
  }

  void check_links() const {
    ports_->check();
    if (const auto link = port_monitor_->failed_link()) {
      abort_for_link_down(*link);
    }
  }

  // Only the controller can tell that connecting has stalled, because this host may be waiting for
  // a peer that is busy connecting to others.
  void check_connections(Time now) {
    std::size_t made = 0;
    for (const auto& [number, poll_thread] : poll_threads_) {
      made += poll_thread.connections_made();
    }
    if (now >= deadline_) {
      fail(
          "connections were still being made after {}; use fewer hosts or `connections`, or give "
          "the agents more cores",
          format_duration(kMaxConnectTime));
    }
    if (made > reported_connections_ && now >= reported_at_ + kProgressInterval) {
      reported_connections_ = made;
      reported_at_ = now;
      send(Progress{});
    }
  }

  void check_load(Time now) {
    if (now >= deadline_) {
      fail(
          "the plan's time is up and the controller sent no command to stop; the load was stopped");
    }
    if (now < reported_at_ + kProgressInterval) {
      return;
    }
    check_links();
    port_monitor_->check_pauses();
    std::vector<Bytes> received(reported_.size());
    for (const auto& [number, poll_thread] : poll_threads_) {
      poll_thread.count_received(received);
    }
    Progress progress;
    for (std::size_t workload = 0; workload < received.size(); ++workload) {
      progress.bits_per_second.push_back(
          8 * static_cast<double>(received[workload] - reported_[workload]) /
          to_seconds(now - reported_at_));
    }
    reported_ = received;
    reported_at_ = now;
    send(progress);
  }

  void report_state(WorkloadState state) {
    awaited_.reset();
    if (state == WorkloadState::connected) {
      for (auto& [number, poll_thread] : poll_threads_) {
        if (poll_thread.state() == WorkloadState::connecting) {
          throw Error(poll_thread.describe_unconnected());
        }
      }
      send(Connected{});
    } else if (state == WorkloadState::settled) {
      send(SamplesFinished{});
    } else {
      send(Drained{});
    }
  }

  ControlTransport transport_;
  PeerId agent_ = transport_.adopt(FileDescriptor{kWorkerSocket});
  std::size_t last_command_ = Message(Failure{}).index();  // None yet.
  bool failed_ = false;

  KillTimer kill_timer_;
  Configure configuration_;
  Plan plan_;
  std::unique_ptr<Ports> ports_;
  std::unique_ptr<PortMonitor> port_monitor_;
  HopCounter hop_counter_{0};
  std::vector<host::Core> cores_;  // One for each poll thread, or empty if they share cores.
  std::map<std::size_t, PollThread> poll_threads_;

  std::optional<WorkloadState> awaited_;
  Time deadline_;
  std::vector<Bytes> reported_;
  std::size_t reported_connections_ = 0;
  Time reported_at_;
  host::KernelTimeMeter kernel_time_;
  double kernel_share_ = 0;
  Timing phase_timing_;
  bool runs_flows_ = false;
};

}  // namespace

void run_worker() {
  ::prctl(PR_SET_NAME, "crosstalk-work");
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A terminal's signals reach both processes; the agent ends this one cleanly.
  (void)std::signal(SIGINT, SIG_IGN);
  (void)std::signal(SIGHUP, SIG_IGN);
  Worker().run();
}

}  // namespace crosstalk::agent
