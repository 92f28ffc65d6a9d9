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
#include "gen/agent/port_watch.h"
#include "gen/host/cores.h"
#include "gen/host/host_info.h"
#include "gen/host/inventory.h"
#include "gen/protocol/codec.h"
#include "gen/protocol/control_transport.h"

namespace crosstalk::agent {
namespace {

using namespace protocol;

constexpr Nanos kLookEvery = 20ms;
constexpr Nanos kProgressEvery = 500ms;
// Beyond the controller's own deadline, after which the worker stops the load by itself.
constexpr Nanos kOvertime = 5s;
// If the worker has not done so this much later, it is blocked, and the kernel kills it.
constexpr Nanos kKillDelay = 5s;
constexpr Nanos kLongestWaitForStart = 30s;

class Worker {
 public:
  void run() {
    while (true) {
      const auto event =
          transport_.next(Clock::now() + (poll_threads_.empty() && !awaited_ ? 1s : kLookEvery));
      if (event && event->kind == Event::Kind::closed) {
        drop_load();
        return;
      }
      try {
        if (event) {
          obey_if_able(decode(event->frame));
        }
        watch();
      } catch (const Error& error) {
        give_up({error.problem(), error.code()});
      } catch (const std::exception& error) {
        give_up({{error.what()}});
      }
    }
  }

 private:
  void send(const Message& message) { transport_.send(agent_, encode(message)); }

  void give_up(const Failure& failure) {
    // Sending only queues the message. It goes first, so that it arrives before the errors that
    // the closed connections cause on other hosts.
    send(failure);
    drop_load();
    spdlog::error("{}", failure.problem.text());
  }

  void drop_load() {
    failed_ = true;
    awaited_.reset();
    end_poll_thread_threads();
    poll_threads_.clear();
  }

  // All are told before any is awaited, so that a slow one keeps no other running.
  void end_poll_thread_threads() {
    for (auto& [number, poll_thread] : poll_threads_) {
      poll_thread.request_end();
    }
    for (auto& [number, poll_thread] : poll_threads_) {
      poll_thread.join();
    }
    kill_timer_.cancel();
  }

  void obey_if_able(const Message& message) {
    if (!failed_ || std::holds_alternative<Halt>(message)) {
      std::visit([this](const auto& order) { obey(order); }, message);
    }
  }

  // Orders come in the one sequence that messages.h gives.
  template <typename Order, typename... Previous>
  void follow() {
    if (((last_order_ != Message(Previous{}).index()) && ...)) {
      fail("an order came out of turn; run the same crosstalk version on every host");
    }
    last_order_ = Message(Order{}).index();
  }

  template <typename Reply>
  void obey(const Reply& /*unexpected*/) {
    fail("a message was not an order; run the same crosstalk version on every host");
  }

  void obey(const Configure& order) {
    follow<Configure, Failure>();
    given_ = order;
  }

  void obey(const Hello& /*order*/) {
    follow<Hello, Configure>();
    send(Welcome{host::take_inventory()});
  }

  void obey(const Ping& /*order*/) {
    send(
        Pong{Clock::now().time_since_epoch(), std::chrono::system_clock::now().time_since_epoch()});
  }

  void obey(const QueryHost& order) {
    HostInfo found = host::collect_host_info(port_request_of(given_, order.settings), order.nics,
                                             order.roce_dscp);
    found.dpdk_problems = problems_of(given_.dpdk_ports);
    send(HostInfoReply{std::move(found)});
  }

  void obey(const Watch& /*order*/) {
    if (port_watch_) {
      port_watch_->start(Clock::now());
    }
  }

  void obey(const Halt& /*order*/) {
    drop_load();
    send(Halted{port_watch_ ? port_watch_->finish() : Sampled{}});
  }

  void obey(const SetPlan& order) {
    follow<SetPlan, Hello>();
    plan_ = order.plan;
  }

  void obey(const Prepare& order) {
    follow<Prepare, SetPlan>();
    ports_ = std::make_unique<Ports>(plan_, order.host, given_);
    const CoreBudget budget = budget_cores(
        plan_, ports_->local_ranks(), ports_->numa_nodes(),
        given_.cores.empty() ? std::vector<host::Core>{} : host::listed_cores(given_.cores),
        host::share_of(host::usable_cores(), order.place_on_machine, order.agents_on_machine));
    cores_ = budget.cores;
    port_watch_ = std::make_unique<PortWatch>(plan_, order.host, *ports_, budget.spare_cpu);
    Prepared reply{.warnings = budget.warnings,
                   .nics = host::count_usable_ports(
                       port_request_of(given_, plan_.hosts.at(order.host).settings))};
    for (const LocalRank& local_rank : ports_->local_ranks()) {
      reply.ports.push_back({local_rank.workload, local_rank.rank, local_rank.port});
    }
    send(reply);
  }

  Ports& idle_ports() {
    if (!ports_ || !poll_threads_.empty()) {
      fail("an order came out of turn; run the same crosstalk version on every host");
    }
    return *ports_;
  }

  void obey(const Listen& order) {
    hop_counter_ = HopCounter(order.token);
    Listening reply;
    for (const auto& [number, workload, rank] : order.probe_sources) {
      reply.ports.push_back(hop_counter_.add(number, idle_ports().origin_of(workload, rank)));
    }
    send(reply);
  }

  void obey(const SendHopProbes& order) {
    send(HopProbesReceived{hop_counter_.probe_hops(order.probe_targets, order.span)});
  }

  void obey(const TraceRoutes& order) {
    std::vector<TtlProbe> packets;
    packets.reserve(order.probes.size());
    for (const RouteProbe& probe : order.probes) {
      packets.push_back({idle_ports().origin_of(probe.workload, probe.rank),
                         IpAddress::parse(probe.address).value_or(IpAddress{}), probe.label,
                         probe.to_spine ? 2 : 1});
    }
    send(RoutesTraced{trace_routes(packets, order.gap)});
  }

  void obey(const ReorderRanks& order) {
    idle_ports().reorder_ranks(order);
    order.apply_to(plan_);
  }

  void obey(const SizeShuffle& order) {
    idle_ports();
    order.apply_to(plan_);
  }

  void obey(const ResizeCollective& order) {
    follow<ResizeCollective, Prepare, Collect>();
    order.apply_to(plan_);
  }

  std::vector<std::unique_ptr<Workload>> work_for(const LocalRank& local_rank, const Open& order) {
    if (order.path_reach == 0) {
      return ports_->make_workloads(local_rank, order, cores_);
    }
    std::vector<std::unique_ptr<Workload>> work;
    if (auto check = ports_->make_path_check(local_rank, order.path_reach)) {
      work.push_back(std::move(check));
    }
    return work;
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

  void obey(const Open& order) {
    follow<Open, Prepare, ResizeCollective, Collect>();
    Opened reply;
    for (const LocalRank& local_rank : ports_->local_ranks()) {
      if (std::ranges::count(order.phase.workloads, local_rank.workload) == 0) {
        continue;
      }
      const WorkloadPlan& workload = plan_.workloads[local_rank.workload];
      Endpoints endpoints;
      for (std::uint32_t thread = 0; auto& work : work_for(local_rank, order)) {
        endpoints.push_back(work->endpoint());
        poll_thread_for(local_rank, thread)
            .add({local_rank.workload, local_rank.rank, thread, workload.name, workload.background},
                 std::move(work));
        ++thread;
      }
      endpoints.resize(std::max<std::size_t>(endpoints.size(), 1));  // Even with nothing to reach.
      reply.endpoints.push_back({local_rank.workload, local_rank.rank, std::move(endpoints)});
    }
    send(reply);
  }

  void obey(const Learn& order) {
    follow<Learn, Open>();
    for (auto& [number, poll_thread] : poll_threads_) {
      poll_thread.learn(order.endpoints);
    }
    send(Learned{});
  }

  void obey(const Connect& /*order*/) {
    follow<Connect, Learn>();
    for (auto& [number, poll_thread] : poll_threads_) {
      poll_thread.connect();
    }
    await(WorkloadState::connected, Clock::now() + kConnectLimit);
  }

  void obey(const Start& order) {
    follow<Start, Connect>();
    const Time start{order.at};
    if (awaited_ || start > Clock::now() + kLongestWaitForStart) {
      fail("the order to start came too early; check the controller's clock");
    }
    const Window window{start, start + plan_.timing.warmup,
                        start + plan_.timing.warmup + plan_.timing.phase};
    await(WorkloadState::settled, window.end + plan_.timing.deadline + kOvertime);
    kill_timer_.kill_at(deadline_ + kKillDelay);
    port_watch_->start(window.begin);
    for (auto& [number, poll_thread] : poll_threads_) {
      poll_thread.start(window);
    }
    reported_.assign(plan_.workloads.size(), 0);
    reported_at_ = start;
  }

  void obey(const Stop& /*order*/) {
    follow<Stop, Connect, Start>();
    for (auto& [number, poll_thread] : poll_threads_) {
      poll_thread.stop();
    }
    await(WorkloadState::drained, Clock::now() + plan_.timing.deadline);
    kill_timer_.kill_at(deadline_ + kOvertime + kKillDelay);
  }

  void obey(const Collect& /*order*/) {
    follow<Collect, Stop>();
    port_watch_->end_load();
    end_poll_thread_threads();
    Results reply;
    // A rank's lanes are in the order of its threads.
    std::map<std::pair<std::uint32_t, std::uint32_t>, RankResult> by_rank;
    for (auto& [number, poll_thread] : poll_threads_) {
      for (const RankResult& thread : poll_thread.results()) {
        if (const auto [rank, first] = by_rank.try_emplace({thread.workload, thread.rank}, thread);
            !first) {
          add_thread(rank->second, thread);
        }
      }
    }
    for (auto& [key, result] : by_rank) {
      reply.ranks.push_back(std::move(result));
    }
    // A phase that did not drain still has load queued, and the counters may take a while.
    poll_threads_.clear();
    reply.counters = port_watch_->finish();
    send(reply);
  }

  void await(WorkloadState state, Time deadline) {
    awaited_ = state;
    deadline_ = deadline;
  }

  bool last_order_was(const Message& order) const { return last_order_ == order.index(); }

  void watch() {
    const Time now = Clock::now();
    // Once this host has said Drained, others close, and the errors that follow mean nothing.
    if (last_order_was(Stop{}) && !awaited_ && !failed_) {
      if (now >= deadline_ + kOvertime) {
        fail("no order came after the drain; the load was stopped");
      }
      return;
    }
    WorkloadState minimum = WorkloadState::drained;
    for (const auto& [number, poll_thread] : poll_threads_) {
      minimum = std::min(minimum, poll_thread.state());
    }
    if (last_order_was(Start{}) && !failed_) {
      watch_load(now);
    }
    if (awaited_ && (minimum >= *awaited_ || now >= deadline_)) {
      conclude(*awaited_);
    }
  }

  void watch_load(Time now) {
    if (now >= deadline_) {
      fail("the plan's time is up and no order to stop came; the load was stopped");
    }
    if (now < reported_at_ + kProgressEvery) {
      return;
    }
    ports_->check();
    port_watch_->check();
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

  void conclude(WorkloadState state) {
    awaited_.reset();
    if (state == WorkloadState::connected) {
      for (auto& [number, poll_thread] : poll_threads_) {
        if (poll_thread.state() == WorkloadState::connecting) {
          throw Error(poll_thread.unconnected());
        }
      }
      send(Connected{});
    } else if (state == WorkloadState::settled) {
      send(Settled{});
    } else {
      send(Drained{});
    }
  }

  ControlTransport transport_;
  PeerId agent_ = transport_.adopt(FileDescriptor{kWorkerSocket});
  std::size_t last_order_ = Message(Failure{}).index();  // None yet.
  bool failed_ = false;

  KillTimer kill_timer_;
  Configure given_;
  Plan plan_;
  std::unique_ptr<Ports> ports_;
  std::unique_ptr<PortWatch> port_watch_;
  HopCounter hop_counter_{0};
  std::vector<host::Core> cores_;  // By lane; empty if the lanes must share.
  std::map<std::size_t, PollThread> poll_threads_;

  std::optional<WorkloadState> awaited_;
  Time deadline_;
  std::vector<Bytes> reported_;
  Time reported_at_;
};

}  // namespace

void run_worker() {
  ::prctl(PR_SET_NAME, "crosstalk-work");
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A terminal's signals reach both processes; the agent ends this one in good order.
  (void)std::signal(SIGINT, SIG_IGN);
  (void)std::signal(SIGHUP, SIG_IGN);
  Worker().run();
}

}  // namespace crosstalk::agent
