#pragma once

#include <boost/circular_buffer.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>

#include "core/util/units.h"
#include "etl/dpdk/port_setup.h"
#include "etl/tcp/segmentation.h"

// Ports of hundreds of gigabits on one switch, in simulated time, for testing our TCP stack at full
// speed. Each NIC has finite rings, and the switch has a finite tail-drop queue for each port. Only
// the first bytes of a frame are stored, so a jumbo frame costs no more than an ACK.

namespace crosstalk::test {

class LineRateNetwork : NonMovable {
 public:
  struct Settings {
    BitRate rate;
    std::uint32_t mtu = 1500;
    Nanos round_trip{};  // Without any queueing.
    bool tso = false;
    Bytes switch_buffer = 0;  // For each port.
  };

  explicit LineRateNetwork(const Settings& settings) : settings_(settings) {}

  // Port N, counted from zero, has the address 198.18.0.N+1.
  etl::tcp::Device& add_port() {
    return ports_.emplace_back(*this, static_cast<std::uint8_t>(ports_.size()));
  }

  Time now() const { return Time{1s} + elapsed_; }
  std::int64_t switch_drops() const { return switch_drops_; }

  void advance(Nanos step) {
    elapsed_ += step;
    // The ports take turns at going first, so that a full queue does not always drop the same one.
    ++first_port_;
    for (std::size_t index = 0; index < ports_.size(); ++index) {
      ports_[(first_port_ + index) % ports_.size()].transmit();
    }
    for (Port& port : ports_) {
      port.fill_receive_ring();
    }
  }

 private:
  // A frame may last less than a nanosecond.
  using Instant = std::chrono::duration<double, std::nano>;

  static constexpr std::size_t kFramingBytes = 24;  // The preamble, the CRC and the gap.

  struct Packet {
    std::array<std::byte, etl::tcp::kWrittenBytes> head;
    std::uint32_t size;
    std::uint32_t descriptors;  // How many become free when it has been sent.
    Instant at;                 // When it has left its port, or when it reaches the next.

    etl::tcp::Frame frame() const {
      const auto stored = std::min<std::uint32_t>(size, etl::tcp::kWrittenBytes);
      return {std::span{head}.first(stored), etl::tcp::Checksums::good, size - stored};
    }
    bool is_broadcast() const { return head[0] == std::byte{0xff}; }
    std::size_t destination() const { return std::to_integer<std::size_t>(head[5]); }
  };

  static Packet& append(boost::circular_buffer<Packet>& queue, const Packet& packet) {
    if (queue.full()) {
      queue.set_capacity(2 * queue.capacity() + 1);
    }
    queue.push_back(packet);
    return queue.back();
  }

  class Port final : public etl::tcp::Device, public etl::tcp::TransmitQueue {
   public:
    Port(LineRateNetwork& network, std::uint8_t index)
        : network_(network),
          identity_{.mac = {2, 0, 0, 0, 0, index},
                    .address = 0xc6120001U + index,
                    .prefix_length = 24,
                    .mtu = network.settings_.mtu},
          buffer_(identity_.mtu + etl::tcp::kWrittenBytes),
          free_descriptors_(network.rings_.tx.descriptors + etl::tcp::kFrameBatch) {}

    const etl::tcp::Identity& identity() const override { return identity_; }

    std::span<const etl::tcp::Frame> receive() override {
      incoming_.erase_begin(taken_);
      taken_ = std::min(in_ring_, etl::tcp::kFrameBatch);
      in_ring_ -= taken_;
      for (std::size_t index = 0; index < taken_; ++index) {
        frames_[index] = incoming_[index].frame();
      }
      return std::span{frames_}.first(taken_);
    }

    etl::tcp::TransmitQueue& transmit_queue(Dscp /*dscp*/) override { return *this; }
    std::size_t transmit_room() override { return free_descriptors_; }
    std::span<std::byte> next_frame() override { return buffer_; }

    void send(std::size_t size) override {
      sent_until_ = std::max<Instant>(sent_until_, network_.elapsed_) + network_.time_for(size);
      append(outgoing_, written(size)).descriptors = segmenting_ ? 0 : 1;
      free_descriptors_ -= segmenting_ ? 0 : 1;
    }

    bool supports_tso() const override { return network_.settings_.tso && !segmenting_; }

    // The headers and the payload take one descriptor each.
    void send_with_tso(const etl::tcp::Layout& layout, std::uint32_t gso_size) override {
      const Packet whole = written(layout.size);
      auto packet = std::get<etl::tcp::TcpPacket>(etl::tcp::parse_frame(
          whole.frame(), network_.ports_[whole.destination()].identity_.address));
      packet.segment.payload = {};
      packet.segment.gso_size = gso_size;
      segmenting_ = true;
      etl::tcp::send_segment(*this, packet.addresses, packet.segment);
      segmenting_ = false;
      outgoing_.back().descriptors = 2;
      free_descriptors_ -= 2;
    }

    bool flush(Time /*now*/) override { return false; }
    std::int64_t ring_drops() const override { return ring_drops_; }

    void transmit() {
      for (; !outgoing_.empty() && outgoing_.front().at <= network_.elapsed_;
           outgoing_.pop_front()) {
        const Packet& packet = outgoing_.front();
        free_descriptors_ += packet.descriptors;
        if (!packet.is_broadcast()) {
          network_.ports_[packet.destination()].enqueue_at_switch(packet);
          continue;
        }
        for (Port& port : network_.ports_) {
          if (&port != this) {
            port.enqueue_at_switch(packet);
          }
        }
      }
    }

    void fill_receive_ring() {
      incoming_.erase_begin(std::exchange(taken_, 0));
      while (in_ring_ < incoming_.size() && incoming_[in_ring_].at <= network_.elapsed_) {
        if (in_ring_ < network_.rings_.rx.descriptors) {
          ++in_ring_;
        } else {
          incoming_.erase(incoming_.begin() + network_.rings_.rx.descriptors);
          ++ring_drops_;
        }
      }
    }

   private:
    Packet written(std::size_t size) const {
      Packet packet{.size = static_cast<std::uint32_t>(size), .at = sent_until_};
      std::memcpy(packet.head.data(), buffer_.data(), packet.head.size());
      return packet;
    }

    void enqueue_at_switch(const Packet& packet) {
      const Instant queued = forwarded_until_ - packet.at + network_.time_for(packet.size);
      if (queued > network_.time_for(network_.settings_.switch_buffer)) {
        ++network_.switch_drops_;
        return;
      }
      forwarded_until_ = std::max(forwarded_until_, packet.at) + network_.time_for(packet.size);
      append(incoming_, packet).at = forwarded_until_ + network_.settings_.round_trip / 2;
    }

    LineRateNetwork& network_;
    etl::tcp::Identity identity_;

    std::vector<std::byte> buffer_;
    boost::circular_buffer<Packet> outgoing_;
    std::size_t free_descriptors_;  // A DPDK queue holds one more batch than its ring does.
    bool segmenting_ = false;
    Instant sent_until_{};

    // It holds the frames that the stack has taken, then those in the ring, then those on the way.
    boost::circular_buffer<Packet> incoming_;
    std::size_t taken_ = 0;
    std::size_t in_ring_ = 0;
    std::array<etl::tcp::Frame, etl::tcp::kFrameBatch> frames_;
    Instant forwarded_until_{};
    std::int64_t ring_drops_ = 0;
  };

  Instant time_for(Bytes size) const {
    return Instant{static_cast<double>(size + kFramingBytes) * nanos_per_byte_};
  }

  Settings settings_;
  // The rings have the sizes that a DPDK port is given.
  etl::dpdk::Setup rings_ =
      etl::dpdk::plan_setup({.identity = {.mtu = settings_.mtu}}, {.max_mtu = settings_.mtu,
                                                                   .tx_tcp_checksum = true,
                                                                   .tso = settings_.tso,
                                                                   .multi_segment_tx = true});
  double nanos_per_byte_ = 8e9 / settings_.rate.per_second;
  std::deque<Port> ports_;
  Nanos elapsed_{};
  std::size_t first_port_ = 0;
  std::int64_t switch_drops_ = 0;
};

}  // namespace crosstalk::test
