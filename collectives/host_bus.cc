#include "collectives/host_bus.h"

#include <atomic>
#include <deque>

#include "core/util/pages.h"

namespace crosstalk::collectives {

struct HostBus::Pipe {
  Pages staging{kSlots * kSliceBytes};
  std::array<ImmData, kSlots> imm_data_by_slot{};
  alignas(kCacheLine) std::atomic<std::uint64_t> sent = 0;
  alignas(kCacheLine) std::atomic<std::uint64_t> freed = 0;
};

namespace {

using SharedPipe = std::shared_ptr<HostBus::Pipe>;

class PipeSender final : public SendLink {
 public:
  explicit PipeSender(SharedPipe pipe) : SendLink(pipe->staging.data()), pipe_(std::move(pipe)) {}

  bool poll() {
    const std::uint64_t before = allowed();
    allow(pipe_->freed.load(std::memory_order_acquire) + kSlots);
    return allowed() != before;
  }

  void flush() {
    for (; published_ < queued(); ++published_) {
      pipe_->imm_data_by_slot[published_ % kSlots] = imm_data(published_);
    }
    pipe_->sent.store(published_, std::memory_order_release);
  }

 private:
  SharedPipe pipe_;
  std::uint64_t published_ = 0;
};

class PipeReceiver final : public ReceiveLink {
 public:
  explicit PipeReceiver(SharedPipe pipe)
      : ReceiveLink(pipe->staging.data()), pipe_(std::move(pipe)) {}

  bool poll() {
    const std::uint64_t before = arrived();
    for (const std::uint64_t sent = pipe_->sent.load(std::memory_order_acquire);
         arrived() < sent;) {
      deliver(pipe_->imm_data_by_slot[arrived() % kSlots]);
    }
    return arrived() != before;
  }

  void flush() { pipe_->freed.store(released(), std::memory_order_release); }

 private:
  SharedPipe pipe_;
};

class BusTransport final : public Transport {
 public:
  void add_outbound(SharedPipe pipe) { outbound_.emplace_back(std::move(pipe)); }
  void add_inbound(SharedPipe pipe) { inbound_.emplace_back(std::move(pipe)); }

  Endpoint endpoint() const override { return {}; }
  void set_peers(std::span<const Endpoint> /*ranks*/) override {}
  void connect() override {}
  bool connected() const override { return true; }
  std::string describe_unconnected() const override { return {}; }

  SendLink& outbound(std::size_t link) override { return outbound_[link]; }
  ReceiveLink& inbound(std::size_t link) override { return inbound_[link]; }

  bool poll() override {
    bool progressed = false;
    for (PipeSender& link : outbound_) {
      progressed |= link.poll();
    }
    for (PipeReceiver& link : inbound_) {
      progressed |= link.poll();
    }
    return progressed;
  }

  void flush(Time /*now*/) override {
    for (PipeSender& link : outbound_) {
      link.flush();
    }
    for (PipeReceiver& link : inbound_) {
      link.flush();
    }
  }

  int descriptor() const override { return -1; }
  bool all_sent() const override { return true; }

 private:
  std::deque<PipeSender> outbound_;
  std::deque<PipeReceiver> inbound_;
};

}  // namespace

SharedPipe HostBus::pipe(std::uint32_t from, std::uint32_t to, std::uint32_t channel) {
  std::weak_ptr<Pipe>& known = pipes_[{from, to, channel}];
  SharedPipe found = known.expired() ? std::make_shared<Pipe>() : known.lock();
  known = found;
  return found;
}

std::unique_ptr<Transport> HostBus::make_transport(std::uint32_t rank, const Schedule& schedule) {
  auto transport = std::make_unique<BusTransport>();
  for (const StreamKey& key : schedule.outbound) {
    transport->add_outbound(pipe(rank, key.peer, key.index));
  }
  for (const StreamKey& key : schedule.inbound) {
    transport->add_inbound(pipe(key.peer, rank, key.index));
  }
  return transport;
}

}  // namespace crosstalk::collectives
