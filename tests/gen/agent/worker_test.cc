#include "gen/agent/worker.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "core/net/handshake.h"
#include "gen/agent/kill_timer.h"
#include "gen/agent/poll_thread.h"
#include "gen/host/cores.h"
#include "gen/protocol/codec.h"
#include "gen/protocol/control_transport.h"
#include "support/plans.h"

namespace crosstalk::agent {
namespace {

TEST(KillTimerDeathTest, KillsAProcessThatIsBlocked) {
  const auto block = [] {
    KillTimer timer;
    timer.kill_at(Clock::now() + 50ms);
    std::this_thread::sleep_for(20s);
  };
  EXPECT_EXIT(block(), testing::KilledBySignal(SIGKILL), "");
}

TEST(KillTimerDeathTest, SparesAProcessThatCancelsOrPostponesIt) {
  const auto outlive = [] {
    KillTimer cancelled;
    KillTimer postponed;
    cancelled.kill_at(Clock::now() + 300ms);
    cancelled.cancel();
    postponed.kill_at(Clock::now() + 300ms);
    postponed.kill_at(Clock::now() + 1h);
    std::this_thread::sleep_for(400ms);
    std::_Exit(0);
  };
  EXPECT_EXIT(outlive(), testing::ExitedWithCode(0), "");
}

TEST(Pinning, AThreadRunsOnTheCpuThatItWasGiven) {
  const std::uint32_t cpu = host::usable_cores().back().cpu;
  const host::ScopedCpuAffinity pinned(cpu);
  pinned.require();
  EXPECT_EQ(::sched_getcpu(), static_cast<int>(cpu));
}

TEST(Pinning, APollThreadThatCannotBePinnedFailsInsteadOfReportingThatCpu) {
  constexpr std::uint32_t kAbsentCpu = 100'000;
  PollThread poll_thread(kAbsentCpu, false);
  poll_thread.connect();
  poll_thread.results();  // Joins the thread.
  EXPECT_THAT(test::error_of([&] { poll_thread.state(); }),
              testing::HasSubstr("cannot pin a thread to CPU 100000"));
}

// Starts a worker on a thread, and returns the agent's end of its socket. The worker takes over a
// fixed descriptor and some signals, so only a death test's process may call this.
FileDescriptor start_worker() {
  std::array<int, 2> ends{};
  ::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  FileDescriptor agents_end(::fcntl(ends[0], F_DUPFD, kWorkerSocket + 1));
  ::dup2(ends[1], kWorkerSocket);
  std::thread(run_worker).detach();
  return agents_end;
}

// Has a worker open both ends of each TCP flow on one address, and returns its reply.
protocol::Opened open_on_one_address(const std::vector<SteadyFlow>& flows) {
  using namespace protocol;
  FileDescriptor socket = start_worker();
  ControlTransport agent;
  const PeerId worker = agent.adopt(std::move(socket));
  Plan plan = test::plan_of({test::workload_of("tcp", ShuffleSpec{.burst = kMiB}, 1)});
  plan.workloads[0].ranks.assign(2, {.transport_kind = TransportKind::kernel});
  // Copies of this test may run at once, so each has a loopback address of its own.
  const std::string address = fmt::format("127.77.{}.{}", ::getpid() / 256 % 256, ::getpid() % 256);
  for (const Message& command :
       std::vector<Message>{Configure{.control_address = address}, Hello{}, SetPlan{plan},
                            Prepare{}, Open{.steady_flows = flows}}) {
    agent.send(worker, encode(command));
  }
  const Time deadline = Clock::now() + 60s;
  while (const auto event = agent.next(deadline)) {
    if (event->frame.empty()) {
      continue;
    }
    const Message reply = decode(event->frame);
    if (const auto* failure = std::get_if<Failure>(&reply)) {
      fail("{}", failure->problem.text());
    }
    if (const auto* opened = std::get_if<Opened>(&reply)) {
      return *opened;
    }
  }
  fail("the worker did not answer");
}

// Each sender draws a listening port at random. If senders drew first, three of them would on
// average take a receiver's.
TEST(WorkerDeathTest, NoFlowTakesTheListeningPortThatWasChosenForAnother) {
  std::vector<SteadyFlow> flows;
  for (std::uint32_t number = 0; number < 200; ++number) {
    const TcpPorts ports{static_cast<std::uint16_t>(kDefaultPorts.source.first + number),
                         static_cast<std::uint16_t>(kDefaultPorts.listening.first + number)};
    flows.push_back(
        {.number = number, .to = 1, .rate = BitRate{1e6}, .message = kKiB, .tcp_ports = ports});
  }
  const auto count_receivers = [&] {
    int on_chosen_port = 0;
    for (const auto& end : open_on_one_address(flows).endpoints) {
      const SteadyFlow& flow = flows.at(end.rank / 2);
      const auto port = unpack_endpoint<ListenerInfo>(end.value.front()).front().port;
      if (end.rank == flow.receiver_end() && port == kDefaultPorts.listening.first + flow.number) {
        ++on_chosen_port;
      }
    }
    std::_Exit(on_chosen_port);
  };
  EXPECT_EXIT(count_receivers(), testing::ExitedWithCode(200), "");
}

}  // namespace
}  // namespace crosstalk::agent
