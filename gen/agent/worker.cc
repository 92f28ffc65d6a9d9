#include "gen/agent/worker.h"

#include <spdlog/spdlog.h>
#include <sys/prctl.h>

#include <csignal>
#include <map>

#include "core/error.h"
#include "core/net/route_tracer.h"
#include "core/net/sounder.h"
#include "gen/agent/core_budget.h"
#include "gen/agent/kill_timer.h"
#include "gen/agent/lane.h"
#include "gen/agent/options.h"
#include "gen/agent/port_watch.h"
#include "gen/control/codec.h"
#include "gen/control/switchboard.h"
#include "gen/host/cores.h"
#include "gen/host/examination.h"
#include "gen/host/inventory.h"

namespace crosstalk::agent {
namespace {

using namespace control;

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
          switchboard_.next(Clock::now() + (lanes_.empty() && !awaited_ ? 1s : kLookEvery));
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
  void send(const Message& message) { switchboard_.send(agent_, encode(message)); }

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
    end_lane_threads();
    lanes_.clear();
  }

  // All are told before any is awaited, so that a slow one keeps no other running.
  void end_lane_threads() {
    for (auto& [number, lane] : lanes_) {
      lane.request_end();
    }
    for (auto& [number, lane] : lanes_) {
      lane.join();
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

  void obey(const Examine& order) {
    Examination found =
        host::examine_host(wish_of(given_, order.settings), order.nics, order.roce_dscp);
    found.dpdk_troubles = troubles_of(given_.dpdk_ports);
    send(Examined{std::move(found)});
  }

  void obey(const Watch& /*order*/) {
    if (port_watch_) {
      port_watch_->start(Clock::now());
    }
  }

  void obey(const Halt& /*order*/) {
    drop_load();
    send(Halted{port_watch_ ? port_watch_->finish() : counters::Sampled{}});
  }

  void obey(const Brief& order) {
    follow<Brief, Hello>();
    plan_ = order.plan;
  }

  void obey(const Prepare& order) {
    follow<Prepare, Brief>();
    ports_ = std::make_unique<Ports>(plan_, order.host, given_);
    const CoreBudget budget = budget_cores(
        plan_, ports_->seats(), ports_->numa_nodes(),
        given_.cores.empty() ? std::vector<host::Core>{} : host::listed_cores(given_.cores),
        host::share_of(host::usable_cores(), order.place_on_machine, order.agents_on_machine));
    cores_ = budget.cores;
    port_watch_ = std::make_unique<PortWatch>(plan_, order.host, *ports_, budget.spare_cpu);
    Prepared reply{
        .warnings = budget.warnings,
        .nics = host::count_usable_ports(wish_of(given_, plan_.hosts.at(order.host).settings))};
    for (const Seat& seat : ports_->seats()) {
      reply.ports.push_back({seat.workload, seat.rank, seat.port});
    }
    send(reply);
  }

  Ports& idle_ports() {
    if (!ports_ || !lanes_.empty()) {
      fail("an order came out of turn; run the same crosstalk version on every host");
    }
    return *ports_;
  }

  void obey(const Listen& order) {
    sounder_ = Sounder(order.token);
    Listening reply;
    for (const auto& [number, workload, rank] : order.stations) {
      reply.ports.push_back(sounder_.add(number, idle_ports().origin_of(workload, rank)));
    }
    send(reply);
  }

  void obey(const Sound& order) { send(Sounded{sounder_.sound(order.beacons, order.span)}); }

  void obey(const TraceRoutes& order) {
    std::vector<DoomedPacket> packets;
    packets.reserve(order.probes.size());
    for (const RouteProbe& probe : order.probes) {
      packets.push_back({idle_ports().origin_of(probe.workload, probe.rank),
                         IpAddress::parse(probe.address).value_or(IpAddress{}), probe.label,
                         probe.to_spine ? 2 : 1});
    }
    send(RoutesTraced{trace_routes(packets, order.gap)});
  }

  void obey(const Rerank& order) {
    idle_ports().rerank(order);
    order.apply_to(plan_);
  }

  void obey(const SizeShuffle& order) {
    idle_ports();
    order.apply_to(plan_);
  }

  void obey(const Revise& order) {
    follow<Revise, Prepare, Collect>();
    order.apply_to(plan_);
  }

  std::vector<std::unique_ptr<Workload>> work_for(const Seat& seat, const Open& order) {
    if (order.path_reach == 0) {
      return ports_->make_workloads(seat, order, cores_);
    }
    std::vector<std::unique_ptr<Workload>> work;
    if (auto check = ports_->make_path_check(seat, order.path_reach)) {
      work.push_back(std::move(check));
    }
    return work;
  }

  Lane& lane_for(const Seat& seat, std::uint32_t thread) {
    const std::size_t number = seat.first_lane + thread;
    if (cores_.empty()) {
      return lanes_.try_emplace(number, std::nullopt, false).first->second;
    }
    const host::Core& core = cores_[number];
    const bool remote =
        seat.port.numa_node && core.numa_node && core.numa_node != seat.port.numa_node;
    return lanes_.try_emplace(number, core.cpu, remote).first->second;
  }

  void obey(const Open& order) {
    follow<Open, Prepare, Revise, Collect>();
    Opened reply;
    for (const Seat& seat : ports_->seats()) {
      if (std::ranges::count(order.phase.workloads, seat.workload) == 0) {
        continue;
      }
      const WorkloadPlan& workload = plan_.workloads[seat.workload];
      Endpoints endpoints;
      for (std::uint32_t thread = 0; auto& work : work_for(seat, order)) {
        endpoints.push_back(work->endpoint());
        lane_for(seat, thread)
            .add({seat.workload, seat.rank, thread, workload.name, workload.background},
                 std::move(work));
        ++thread;
      }
      endpoints.resize(std::max<std::size_t>(endpoints.size(), 1));  // Even with nothing to reach.
      reply.endpoints.push_back({seat.workload, seat.rank, std::move(endpoints)});
    }
    send(reply);
  }

  void obey(const Learn& order) {
    follow<Learn, Open>();
    for (auto& [number, lane] : lanes_) {
      lane.learn(order.endpoints);
    }
    send(Learned{});
  }

  void obey(const Connect& /*order*/) {
    follow<Connect, Learn>();
    for (auto& [number, lane] : lanes_) {
      lane.connect();
    }
    await(Stage::connected, Clock::now() + kConnectLimit);
  }

  void obey(const Start& order) {
    follow<Start, Connect>();
    const Time start{order.at};
    if (awaited_ || start > Clock::now() + kLongestWaitForStart) {
      fail("the order to start came too early; check the controller's clock");
    }
    const Window window{start, start + plan_.timing.warmup,
                        start + plan_.timing.warmup + plan_.timing.phase};
    await(Stage::settled, window.end + plan_.timing.deadline + kOvertime);
    kill_timer_.kill_at(deadline_ + kKillDelay);
    port_watch_->start(window.begin);
    for (auto& [number, lane] : lanes_) {
      lane.start(window);
    }
    reported_.assign(plan_.workloads.size(), 0);
    reported_at_ = start;
  }

  void obey(const Stop& /*order*/) {
    follow<Stop, Connect, Start>();
    for (auto& [number, lane] : lanes_) {
      lane.stop();
    }
    await(Stage::drained, Clock::now() + plan_.timing.deadline);
    kill_timer_.kill_at(deadline_ + kOvertime + kKillDelay);
  }

  void obey(const Collect& /*order*/) {
    follow<Collect, Stop>();
    port_watch_->end_load();
    end_lane_threads();
    Results reply;
    // A rank's lanes are in the order of its threads.
    std::map<std::pair<std::uint32_t, std::uint32_t>, RankResult> by_rank;
    for (auto& [number, lane] : lanes_) {
      for (const RankResult& thread : lane.results()) {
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
    lanes_.clear();
    reply.counters = port_watch_->finish();
    send(reply);
  }

  void await(Stage stage, Time deadline) {
    awaited_ = stage;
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
    Stage least = Stage::drained;
    for (const auto& [number, lane] : lanes_) {
      least = std::min(least, lane.stage());
    }
    if (last_order_was(Start{}) && !failed_) {
      watch_load(now);
    }
    if (awaited_ && (least >= *awaited_ || now >= deadline_)) {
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
    for (const auto& [number, lane] : lanes_) {
      lane.count_received(received);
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

  void conclude(Stage stage) {
    awaited_.reset();
    if (stage == Stage::connected) {
      for (auto& [number, lane] : lanes_) {
        if (lane.stage() == Stage::connecting) {
          throw Error(lane.unconnected());
        }
      }
      send(Connected{});
    } else if (stage == Stage::settled) {
      send(Settled{});
    } else {
      send(Drained{});
    }
  }

  Switchboard switchboard_;
  PeerId agent_ = switchboard_.adopt(FileDescriptor{kWorkerSocket});
  std::size_t last_order_ = Message(Failure{}).index();  // None yet.
  bool failed_ = false;

  KillTimer kill_timer_;
  Configure given_;
  Plan plan_;
  std::unique_ptr<Ports> ports_;
  std::unique_ptr<PortWatch> port_watch_;
  Sounder sounder_{0};
  std::vector<host::Core> cores_;  // By lane; empty if the lanes must share.
  std::map<std::size_t, Lane> lanes_;

  std::optional<Stage> awaited_;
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
