#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <thread>

#include "gen/agent/kill_timer.h"
#include "gen/agent/poll_thread.h"
#include "gen/host/cores.h"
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

}  // namespace
}  // namespace crosstalk::agent
