#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <vector>

#include "core/net/flow_hash.h"
#include "core/util/random.h"
#include "core/util/units.h"
#include "etl/tcp/device.h"

namespace crosstalk::test {

// A packet-level network for testing our TCP stack: ports on one switch, in simulated time. Each
// port sends at `rate` from a short queue. If `egress` is set, the switch also queues packets for
// each port, and marks and drops them as a real switch does.
class SimulatedNetwork {
 public:
  using Packet = std::vector<std::byte>;

  // The thresholds of the switch's egress queues, and their combined statistics.
  struct Egress {
    Bytes marks_above = 0;
    Bytes drops_above = 0;

    std::int64_t packets = 0;
    std::int64_t marked = 0;
    std::int64_t dropped = 0;
    double queue_depth_sum = 0;  // The sum of the bytes that each packet found queued.
  };

  struct Port;

  class Queue final : public etl::tcp::Device, public etl::tcp::TransmitQueue {
   public:
    Queue(SimulatedNetwork& network, Port& port)
        : network_(network), port_(port), buffer_(port.identity.mtu + etl::tcp::kWrittenBytes) {}

    const etl::tcp::Identity& identity() const override { return port_.identity; }

    std::span<const etl::tcp::Frame> receive() override {
      network_.run_switch();
      current_.clear();
      frames_.clear();
      while (!receive_queue_.empty() && receive_queue_.begin()->first <= network_.now &&
             current_.size() < etl::tcp::kFrameBatch) {
        current_.push_back(std::move(receive_queue_.extract(receive_queue_.begin()).mapped()));
        frames_.push_back({current_.back(), network_.checksums});
      }
      return frames_;
    }

    etl::tcp::TransmitQueue& transmit_queue(Dscp dscp) override {
      if (dscp == network_.pausable_dscp) {
        return pausable_;
      }
      return *this;
    }

    std::size_t transmit_room() override {
      return port_.free_at > network_.now + 2ms ? 0 : etl::tcp::kFrameBatch;
    }
    std::span<std::byte> next_frame() override { return buffer_; }

    void send(std::size_t size) override {
      port_.free_at = std::max(port_.free_at, network_.now) + network_.time_for(size);
      network_.carry(port_, {buffer_.data(), buffer_.data() + size});
    }

    bool flush(Time /*now*/) override { return false; }
    std::int64_t ring_drops() const override { return 0; }
    void deliver(Packet packet, Time at) { receive_queue_.emplace(at, std::move(packet)); }

   private:
    // A second transmit queue, which has no room while its class is paused.
    struct Pausable final : etl::tcp::TransmitQueue {
      explicit Pausable(Queue& shared) : link(shared) {}

      std::size_t transmit_room() override {
        return link.network_.is_paused ? 0 : link.transmit_room();
      }
      std::span<std::byte> next_frame() override { return link.next_frame(); }
      void send(std::size_t size) override { link.send(size); }
      bool flush(Time /*now*/) override { return false; }

      Queue& link;
    };

    SimulatedNetwork& network_;
    Port& port_;
    Pausable pausable_{*this};
    Packet buffer_;
    std::multimap<Time, Packet> receive_queue_;
    std::vector<Packet> current_;
    std::vector<etl::tcp::Frame> frames_;
  };

  struct Port {
    etl::tcp::Identity identity;
    std::deque<Queue> queues;
    Time free_at;
    Time egress_free_at;
  };

  std::vector<etl::tcp::Device*> add_port(const etl::tcp::Identity& identity,
                                          std::uint32_t queues) {
    Port& port = ports_.emplace_back(identity);
    std::vector<etl::tcp::Device*> devices(queues);
    std::ranges::generate(devices, [&] { return &port.queues.emplace_back(*this, port); });
    return devices;
  }

  Time now{1s};
  BitRate rate{100e6};
  std::uint64_t loss_per_thousand = 0;
  etl::tcp::Checksums checksums = etl::tcp::Checksums::unchecked;
  bool uses_rss = true;  // If false, every packet arrives on queue 0.
  std::optional<Egress> egress;
  std::optional<Dscp> pausable_dscp;  // It has transmit queues of its own.
  bool is_paused = false;

 private:
  Nanos time_for(std::size_t size) const {
    constexpr double kFraming = 24;
    return from_seconds(8 * (static_cast<double>(size) + kFraming) / rate.per_second);
  }

  void carry(const Port& from, const Packet& packet) {
    etl::tcp::Mac to{};
    std::ranges::transform(std::span{packet}.first(to.size()), to.begin(),
                           std::to_integer<std::uint8_t>);
    for (Port& port : ports_) {
      const bool addressed = to == etl::tcp::kBroadcast || to == port.identity.mac;
      if (&port != &from && addressed && random_.below(1000) >= loss_per_thousand) {
        arriving_.emplace(from.free_at + 50us, std::pair{&port, packet});
      }
    }
  }

  void run_switch() {
    while (!arriving_.empty() && arriving_.begin()->first <= now) {
      auto node = arriving_.extract(arriving_.begin());
      forward(*node.mapped().first, std::move(node.mapped().second), node.key());
    }
  }

  void forward(Port& port, Packet packet, Time at) {
    auto parsed = etl::tcp::parse_frame({packet}, port.identity.address, port.identity.vlan);
    auto* tcp = std::get_if<etl::tcp::TcpPacket>(&parsed);
    if (egress && tcp != nullptr && tcp->segment.payload_size > etl::tcp::kWrittenBytes) {
      const double queued =
          to_seconds(std::max(port.egress_free_at - at, 0ns)) * rate.per_second / 8;
      ++egress->packets;
      egress->queue_depth_sum += queued;
      if (queued > static_cast<double>(egress->drops_above)) {
        ++egress->dropped;
        return;
      }
      if (queued > static_cast<double>(egress->marks_above) &&
          tcp->segment.ecn == etl::tcp::Ecn::capable) {
        ++egress->marked;
        tcp->segment.ecn = etl::tcp::Ecn::congested;
        tcp->segment.payload = {};
        etl::tcp::write_frame(packet, tcp->addresses, tcp->segment);
      }
      at = port.egress_free_at = std::max(port.egress_free_at, at) + time_for(packet.size());
    }
    const bool steered = tcp != nullptr && uses_rss;
    const std::uint32_t hash = steered
                                   ? flow_hash({tcp->addresses.from, tcp->addresses.to,
                                                tcp->addresses.from_port, tcp->addresses.to_port})
                                   : 0;
    port.queues[queue_for_hash(hash, static_cast<std::uint32_t>(port.queues.size()))].deliver(
        std::move(packet), at);
  }

  std::deque<Port> ports_;
  std::multimap<Time, std::pair<Port*, Packet>> arriving_;
  Random random_{3};
};

}  // namespace crosstalk::test
