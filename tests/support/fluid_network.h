#pragma once

// Ports of a limited rate on a lossless switch, in simulated time. Connections are counts of bytes
// that share each port fairly, with no packets, so that a whole phase takes milliseconds. The real
// executor runs over it through a FluidTransport, and the real shuffle through a FluidEngine.

#include <algorithm>
#include <array>
#include <map>
#include <utility>
#include <vector>

#include "core/util/random.h"
#include "etl/engine.h"
#include "etl/pattern.h"
#include "support/memory_transport.h"

namespace crosstalk::test {

class FluidNetwork {
 public:
  // One direction of a connection.
  struct Pipe {
    std::uint32_t from = 0;
    std::uint32_t to = 0;
    Bytes written = 0;
    Bytes arrived = 0;
    bool closed = false;
    Time stalled_until;
  };

  // `ports` has each port's payload rate, which applies in each direction.
  FluidNetwork(const std::vector<BitRate>& ports, Nanos tick) : tick_(tick) {
    for (const BitRate rate : ports) {
      bytes_per_tick_.push_back(static_cast<Bytes>(bytes_in(tick, rate)));
    }
  }

  Pipe& data(std::uint32_t from, std::uint32_t to, std::uint32_t index) {
    return data_.try_emplace({from, to, index}, from, to).first->second;
  }
  // The reverse direction of that connection. Its few bytes take one tick and use no bandwidth.
  Pipe& replies(std::uint32_t from, std::uint32_t to, std::uint32_t index) {
    return replies_.try_emplace({from, to, index}, to, from).first->second;
  }
  MemoryLink& slots(const Pipe& pipe) { return slots_[&pipe]; }

  // About once in `every`, one connection stops for `length`, as after a lost packet.
  void stall_at_random(Nanos every, Nanos length, std::uint64_t seed) {
    stall_chance_ = to_seconds(tick_) / to_seconds(every);
    stall_length_ = length;
    random_ = Random(seed);
  }

  Time now() const { return now_; }

  void advance() {
    now_ += tick_;
    if (random_.fraction() < stall_chance_) {
      const auto chosen = static_cast<std::ptrdiff_t>(random_.below(data_.size()));
      std::next(data_.begin(), chosen)->second.stalled_until = now_ + stall_length_;
    }
    for (auto& [key, pipe] : replies_) {
      pipe.arrived = pipe.written;
    }
    carried_.emplace_back(now_, transfer_one_tick());
  }

  // The bytes that all ports received from `begin` until `end`.
  Bytes carried_between(Time begin, Time end) const {
    Bytes sum = 0;
    for (const auto& [at, bytes] : carried_) {
      sum += at >= begin && at < end ? bytes : 0;
    }
    return sum;
  }

 private:
  using Key = std::array<std::uint32_t, 3>;

  // Each pass gives every pipe an equal share of its two ports. Later passes distribute what is
  // left.
  Bytes transfer_one_tick() {
    std::vector<Pipe*> busy;
    for (auto& [key, pipe] : data_) {
      if (pipe.written > pipe.arrived && pipe.stalled_until <= now_) {
        busy.push_back(&pipe);
      }
    }
    std::vector<Bytes> out = bytes_per_tick_;
    std::vector<Bytes> in = bytes_per_tick_;
    Bytes carried = 0;
    for (int pass = 0; pass < 3 && !busy.empty(); ++pass) {
      carried += transfer_fair_shares(busy, out, in);
      std::erase_if(busy, [&](const Pipe* pipe) {
        return pipe->written == pipe->arrived || std::min(out[pipe->from], in[pipe->to]) < 64;
      });
    }
    return carried;
  }

  static Bytes transfer_fair_shares(const std::vector<Pipe*>& busy, std::vector<Bytes>& out,
                                    std::vector<Bytes>& in) {
    std::vector<Bytes> senders(out.size());
    std::vector<Bytes> receivers(in.size());
    for (const Pipe* pipe : busy) {
      ++senders[pipe->from];
      ++receivers[pipe->to];
    }
    Bytes carried = 0;
    for (Pipe* pipe : busy) {
      const Bytes bytes =
          std::min({pipe->written - pipe->arrived, out[pipe->from] / senders[pipe->from]--,
                    in[pipe->to] / receivers[pipe->to]--});
      pipe->arrived += bytes;
      out[pipe->from] -= bytes;
      in[pipe->to] -= bytes;
      carried += bytes;
    }
    return carried;
  }

  Nanos tick_;
  Time now_{1s};
  std::vector<Bytes> bytes_per_tick_;
  std::map<Key, Pipe> data_;
  std::map<Key, Pipe> replies_;
  std::map<const Pipe*, MemoryLink> slots_;
  std::vector<std::pair<Time, Bytes>> carried_;
  double stall_chance_ = 0;
  Nanos stall_length_{};
  Random random_{1};
};

class FluidTransport final : public collectives::Transport {
 public:
  FluidTransport(FluidNetwork& network, std::uint32_t rank, const collectives::Schedule& schedule) {
    for (const StreamKey& key : schedule.outbound) {
      FluidNetwork::Pipe& pipe = network.data(rank, key.peer, key.index);
      outbound_.push_back({&pipe, &network.slots(pipe)});
    }
    for (const StreamKey& key : schedule.inbound) {
      FluidNetwork::Pipe& pipe = network.data(key.peer, rank, key.index);
      inbound_.push_back({&pipe, &network.slots(pipe)});
    }
  }

  Endpoint endpoint() const override { return {}; }
  void set_peers(std::span<const Endpoint> /*ranks*/) override {}
  void connect() override {}
  bool connected() const override { return true; }
  std::string describe_unconnected() const override { return {}; }
  collectives::SendLink& outbound(std::size_t link) override {
    return outbound_[link].slots->sender;
  }
  collectives::ReceiveLink& inbound(std::size_t link) override {
    return inbound_[link].slots->receiver;
  }

  bool poll() override {
    bool moved = false;
    for (LinkEnd& end : inbound_) {
      MemoryLink::Sender& sender = end.slots->sender;
      MemoryLink::Receiver& receiver = end.slots->receiver;
      while (receiver.arrived() < sender.queued() &&
             end.done + sender.imm_data(receiver.arrived()).size() <= end.pipe->arrived) {
        end.done += sender.imm_data(receiver.arrived()).size();
        receiver.deliver(sender.imm_data(receiver.arrived()));
        moved = true;
      }
    }
    return moved;
  }

  void flush(Time /*now*/) override {
    for (LinkEnd& end : outbound_) {
      for (; end.done < end.slots->sender.queued(); ++end.done) {
        end.pipe->written += end.slots->sender.imm_data(end.done).size();
      }
    }
    for (const LinkEnd& end : inbound_) {
      end.slots->sender.allow(end.slots->receiver.released() + collectives::kSlots);
    }
  }

  int descriptor() const override { return -1; }
  bool all_sent() const override { return true; }

 private:
  struct LinkEnd {
    FluidNetwork::Pipe* pipe;
    MemoryLink* slots;
    // Messages written on an outbound link; bytes delivered on an inbound one.
    std::uint64_t done = 0;
  };

  std::vector<LinkEnd> outbound_;
  std::vector<LinkEnd> inbound_;
};

class FluidEngine final : public etl::Engine {
 public:
  Bytes bytes_lost() const override { return 0; }
  FluidEngine(FluidNetwork& network, std::uint32_t rank, const etl::Pattern& pattern) {
    for (const auto& [peer, index] : pattern.outgoing()) {
      streams_.push_back({&network.data(rank, peer, index), &network.replies(rank, peer, index)});
    }
    for (const auto& [peer, index] : pattern.incoming()) {
      streams_.push_back({&network.replies(peer, rank, index), &network.data(peer, rank, index)});
    }
  }

  Endpoint endpoint() const override { return {}; }
  void set_peers(std::span<const Endpoint> /*ranks*/) override {}
  void connect() override {}
  bool connected() const override { return true; }
  std::string describe_unconnected() const override { return {}; }

  void send(std::size_t stream, Bytes bytes) override { streams_[stream].out->written += bytes; }
  // This models a socket buffer that accepts everything.
  Bytes unsent(std::size_t /*stream*/) const override { return 0; }
  void close(std::size_t stream) override { streams_[stream].out->closed = true; }

  etl::PollResult poll(Time /*now*/) override {
    received_.clear();
    for (std::size_t number = 0; Stream & stream : streams_) {
      const bool closed = stream.in->closed && stream.in->arrived == stream.in->written;
      if (stream.in->arrived > stream.read || closed != stream.saw_close) {
        received_.push_back({number, stream.in->arrived - stream.read, closed});
        stream.read = stream.in->arrived;
        stream.saw_close = closed;
      }
      ++number;
    }
    return {!received_.empty(), received_};
  }

  Wakeup wakeup() const override { return {}; }

 private:
  struct Stream {
    FluidNetwork::Pipe* out;
    FluidNetwork::Pipe* in;
    Bytes read = 0;
    bool saw_close = false;
  };

  std::vector<Stream> streams_;
  std::vector<etl::ReceiveEvent> received_;
};

}  // namespace crosstalk::test
