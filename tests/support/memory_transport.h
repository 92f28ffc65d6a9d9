#pragma once

#include <sys/mman.h>

#include <deque>
#include <map>
#include <memory>
#include <tuple>
#include <vector>

#include "collectives/link.h"
#include "core/algorithms/schedule.h"

// A transport for collectives that runs within one process on a simulated clock. Every message
// takes MemoryFabric::delay to arrive.

namespace crosstalk::test {

// Both ends of one link. They share a staging buffer.
class MemoryLink {
  // The buffer is mapped lazily, because an all-to-all on 64 ranks has 16 GiB of them and touches
  // little of it.
  static constexpr Bytes kStagingBytes = collectives::kSlots * collectives::kSliceBytes;
  struct Unmap {
    void operator()(std::byte* staging) const { ::munmap(staging, kStagingBytes); }
  };
  static std::byte* map_staging() {
    void* staging = ::mmap(nullptr, kStagingBytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ::madvise(staging, kStagingBytes, MADV_NOHUGEPAGE);
    return static_cast<std::byte*>(staging);
  }
  std::unique_ptr<std::byte, Unmap> staging_{map_staging()};

 public:
  struct Sender : collectives::SendLink {
    explicit Sender(std::byte* staging) : SendLink(staging) { allow(collectives::kSlots); }
    using SendLink::allow, SendLink::imm_data, SendLink::queued;
  };
  struct Receiver : collectives::ReceiveLink {
    explicit Receiver(std::byte* staging) : ReceiveLink(staging) {}
    using ReceiveLink::arrived, ReceiveLink::deliver, ReceiveLink::released;
  };

  // Delivers the messages that are due and frees released slots. Returns whether anything changed.
  bool carry(Time now, Nanos delay) {
    const std::uint64_t before = receiver.arrived() + freed_;
    while (receiver.arrived() + arrivals_.size() < sender.queued()) {
      arrivals_.push_back(now + delay);
    }
    for (; !arrivals_.empty() && arrivals_.front() <= now; arrivals_.pop_front()) {
      receiver.deliver(sender.imm_data(receiver.arrived()));
    }
    freed_ = receiver.released();
    sender.allow(freed_ + collectives::kSlots);
    return receiver.arrived() + freed_ != before;
  }

  Sender sender{staging_.get()};
  Receiver receiver{staging_.get()};

 private:
  std::deque<Time> arrivals_;
  std::uint64_t freed_ = 0;
};

struct MemoryFabric {
  Time now;
  Nanos delay{};
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>, MemoryLink> links;

  MemoryLink& link(std::uint32_t from, std::uint32_t to, std::uint32_t channel) {
    return links[{from, to, channel}];
  }
};

class MemoryTransport final : public collectives::Transport {
 public:
  MemoryTransport(MemoryFabric& fabric, std::uint32_t rank, const collectives::Schedule& schedule)
      : fabric_(fabric) {
    for (const StreamKey& key : schedule.outbound) {
      outbound_.push_back(&fabric.link(rank, key.peer, key.index));
    }
    for (const StreamKey& key : schedule.inbound) {
      inbound_.push_back(&fabric.link(key.peer, rank, key.index));
    }
  }

  Endpoint endpoint() const override { return {}; }
  void set_peers(std::span<const Endpoint> /*ranks*/) override {}
  void connect() override {}
  bool connected() const override { return true; }
  std::string describe_unconnected() const override { return {}; }
  collectives::SendLink& outbound(std::size_t link) override { return outbound_[link]->sender; }
  collectives::ReceiveLink& inbound(std::size_t link) override { return inbound_[link]->receiver; }
  bool poll() override {
    bool moved = false;
    for (const auto* links : {&outbound_, &inbound_}) {
      for (MemoryLink* link : *links) {
        moved |= link->carry(fabric_.now, fabric_.delay);
      }
    }
    return moved;
  }
  void flush(Time /*now*/) override { poll(); }
  int descriptor() const override { return -1; }
  bool all_sent() const override { return true; }

 private:
  MemoryFabric& fabric_;
  std::vector<MemoryLink*> outbound_;
  std::vector<MemoryLink*> inbound_;
};

}  // namespace crosstalk::test
