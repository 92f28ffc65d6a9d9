#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <vector>

#include "core/random.h"
#include "core/units.h"
#include "etl/tcp/device.h"

namespace crosstalk::test {

// Ports on one switch, in simulated time. Each sends at `rate` from a short queue.
class SimulatedNetwork {
 public:
  using Packet = std::vector<std::byte>;

  class Port final : public etl::tcp::Device {
   public:
    Port(SimulatedNetwork& network, const etl::tcp::Identity& identity)
        : network_(network),
          identity_(identity),
          buffer_(identity.mtu + etl::tcp::kEthernetBytes) {}

    const etl::tcp::Identity& identity() const override { return identity_; }

    std::span<const etl::tcp::Frame> receive() override {
      if (inbox_.empty() || inbox_.begin()->first > network_.now) {
        return {};
      }
      current_ = std::move(inbox_.extract(inbox_.begin()).mapped());
      frame_ = {current_};
      return {&frame_, 1};
    }

    std::span<std::byte> next_frame() override {
      return free_at_ > network_.now + 2ms ? std::span<std::byte>{} : buffer_;
    }

    void send(std::size_t size) override {
      constexpr double kFraming = 24;
      free_at_ =
          std::max(free_at_, network_.now) +
          from_seconds(8 * (static_cast<double>(size) + kFraming) / network_.rate.per_second);
      network_.carry(*this, {buffer_.data(), buffer_.data() + size}, free_at_ + 50us);
    }

    void flush(Time /*now*/) override {}
    std::int64_t ring_drops() const override { return 0; }
    void deliver(Packet packet, Time at) { inbox_.emplace(at, std::move(packet)); }

   private:
    SimulatedNetwork& network_;
    etl::tcp::Identity identity_;
    Packet buffer_;
    Time free_at_;
    std::multimap<Time, Packet> inbox_;
    Packet current_;
    etl::tcp::Frame frame_;
  };

  Port& add_port(const etl::tcp::Identity& identity) {
    return ports_.emplace_back(*this, identity);
  }

  Time now{1s};
  BitRate rate{100e6};
  std::uint64_t loss_per_thousand = 0;

 private:
  void carry(const Port& from, const Packet& packet, Time at) {
    etl::tcp::Mac to{};
    std::ranges::transform(std::span{packet}.first(to.size()), to.begin(),
                           std::to_integer<std::uint8_t>);
    for (Port& port : ports_) {
      const bool addressed = to == etl::tcp::kBroadcast || to == port.identity().mac;
      if (&port != &from && addressed && random_.below(1000) >= loss_per_thousand) {
        port.deliver(packet, at);
      }
    }
  }

  std::deque<Port> ports_;
  Random random_{3};
};

}  // namespace crosstalk::test
