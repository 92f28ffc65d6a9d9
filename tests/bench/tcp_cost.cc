// Runs a shuffle with the default settings from one instant port to the other, in simulated time.
// Callgrind counts the instructions in poll_measured(), which covers both ends and their ACKs. The
// program prints what was delivered, and the real time that each end took, as JSON.
//
// Usage: tcp-cost MTU offloads|plain MEBIBYTES

#include <iostream>

#include "bench/instant_ports.h"
#include "bench/timing.h"
#include "core/net/handshake.h"
#include "etl/shuffle.h"
#include "etl/tcp/engine.h"
#include "support/plans.h"
#include "support/ranks.h"

namespace {

using namespace crosstalk;

constexpr std::size_t kSender = 0;
constexpr std::size_t kReceiver = 1;
constexpr Bytes kBurst = 64 * kMiB;
constexpr Nanos kRoundTrip = 5us;
constexpr Nanos kTimeLimit = 60s;

[[gnu::noinline]] void poll_measured(Workload& rank, Time now) {
  rank.poll(now);
  asm volatile("");  // After a tail call, callgrind would not see this function return.
}

etl::tcp::Identity identity_of(std::uint8_t rank, std::uint32_t mtu) {
  return {
      .mac = {2, 0, 0, 0, 0, rank}, .address = 0xc6120001U + rank, .prefix_length = 24, .mtu = mtu};
}

class Transfer {
 public:
  Transfer(std::uint32_t mtu, bool offloads)
      : ports_({identity_of(kSender, mtu), identity_of(kReceiver, mtu)}, offloads) {
    workload_.ranks[kSender].receives = false;
    workload_.ranks[kReceiver].sends = false;
    for (std::uint32_t rank = 0; rank < 2; ++rank) {
      const auto stacks = etl::tcp::make_stacks(std::array{&ports_.device(rank)});
      const Assignment part =
          test::assignment_of(workload_, rank, fmt::format("198.18.0.{}", rank + 1));
      const etl::Pattern pattern(part);
      connections_ += pattern.outgoing().size();
      ranks_.all.push_back(std::make_unique<etl::Shuffle>(
          part, pattern,
          etl::tcp::make_engine(stacks.front(), part, pattern.outgoing(), pattern.incoming()),
          std::make_shared<etl::BurstTracker>(1), [this] { return now_; }));
    }
  }

  std::string run(Bytes bytes) {
    ranks_.connect(ranks_.endpoints());
    run_until([&] { return ranks_.reached(WorkloadState::connected); });
    ranks_.start({now_, now_, now_ + kTimeLimit});
    run_until([&] { return delivered() >= bytes; });
    ranks_.stop(now_);
    run_until([&] { return ranks_.reached(WorkloadState::drained); });
    check_delivery();
    return fmt::format(
        R"({{"bytes": {}, "frames": {}, "sender_seconds": {}, "receiver_seconds": {}}})",
        delivered(), ports_.sent(kSender).data_frames, seconds_[kSender], seconds_[kReceiver]);
  }

 private:
  Bytes delivered() const { return ranks_.all[kReceiver]->bytes_received(); }

  void poll(std::size_t rank) {
    seconds_[rank] += bench::seconds_for(1, [&] { poll_measured(*ranks_.all[rank], now_); });
    ports_.carry_from(rank);
  }

  // In each round trip the sender polls once, and the receiver until it has read every frame.
  template <typename Condition>
  void run_until(Condition done) {
    for (const Time deadline = now_ + kTimeLimit; !done(); now_ += kRoundTrip) {
      if (now_ >= deadline) {
        fail("the shuffle stalled after {} bytes; run etl-tests to find the cause", delivered());
      }
      poll(kSender);
      for (Bytes before = ~Bytes{0}; std::exchange(before, delivered()) != delivered();) {
        poll(kReceiver);
        if (!ports_.has_received(kReceiver)) {
          break;
        }
      }
    }
  }

  // The port counts payload from the headers on the wire, independently of the stack.
  void check_delivery() const {
    const auto planned = static_cast<Bytes>(ranks_.total(&Counters::started)) * kBurst;
    const Bytes carried = ports_.sent(kSender).payload - connections_ * sizeof(Greeting);
    if (carried != planned || delivered() != planned) {
      fail(
          "the bursts held {} bytes, but the port carried {} and the receiver counted {}; run "
          "etl-tests to find the cause",
          planned, carried, delivered());
    }
  }

  bench::InstantPorts ports_;
  WorkloadPlan workload_ = test::workload_of("etl", ShuffleSpec{.burst = kBurst}, 2);
  Time now_{1s};
  test::Ranks ranks_;
  std::size_t connections_ = 0;
  std::array<double, 2> seconds_{};
};

}  // namespace

int main(int count, char** words) {
  try {
    const std::vector<std::string> arguments(words + 1, words + count);
    if (arguments.size() != 3 || (arguments[1] != "offloads" && arguments[1] != "plain")) {
      fail("usage: tcp-cost MTU offloads|plain MEBIBYTES");
    }
    Transfer transfer(static_cast<std::uint32_t>(std::stoul(arguments[0])),
                      arguments[1] == "offloads");
    std::cout << transfer.run(std::stoul(arguments[2]) * kMiB) << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
