#pragma once

#include <deque>
#include <map>
#include <tuple>
#include <vector>

#include "collectives/link.h"
#include "collectives/schedule.h"

namespace crosstalk::test {

// A link within one process, with NCCL's four slots. A message takes `delay` to arrive.
class MemoryLink final : public collectives::SendLink, public collectives::ReceiveLink {
 public:
  MemoryLink(const Time& now, const Nanos& delay, Bytes slice_bytes)
      : now_(now),
        delay_(delay),
        slices_(collectives::kSlots, std::vector<float>(slice_bytes / sizeof(float) + 1)) {}

  std::byte* next_slice() override {
    auto* slice = reinterpret_cast<std::byte*>(slices_[sent_ % slices_.size()].data());
    return queue_.size() < slices_.size() ? slice : nullptr;
  }

  void send(collectives::Label label, Time /*now*/) override {
    queue_.push_back({now_ + delay_, {label, next_slice()}});
    ++sent_;
  }

  std::optional<collectives::Message> peek() const override {
    return !queue_.empty() && queue_.front().first <= now_ ? std::optional(queue_.front().second)
                                                           : std::nullopt;
  }

  void release() override { queue_.pop_front(); }

 private:
  const Time& now_;
  const Nanos& delay_;
  std::vector<std::vector<float>> slices_;
  std::deque<std::pair<Time, collectives::Message>> queue_;
  std::size_t sent_ = 0;
};

struct MemoryFabric {
  Bytes slice_bytes = collectives::kSliceBytes;
  Time now;
  Nanos delay{};
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>, MemoryLink> links;

  MemoryLink& link(std::uint32_t from, std::uint32_t to, std::uint32_t channel) {
    return links.try_emplace({from, to, channel}, now, delay, slice_bytes).first->second;
  }
};

class MemoryTransport final : public collectives::Transport {
 public:
  MemoryTransport(MemoryFabric& fabric, std::uint32_t rank, const collectives::Schedule& schedule) {
    for (const StreamKey& key : schedule.outbound) {
      outbound_.push_back(&fabric.link(rank, key.peer, key.index));
    }
    for (const StreamKey& key : schedule.inbound) {
      inbound_.push_back(&fabric.link(key.peer, rank, key.index));
    }
  }

  Endpoint endpoint() const override { return {}; }
  void learn(std::span<const Endpoint> /*ranks*/) override {}
  void connect() override {}
  bool connected() const override { return true; }
  std::string unconnected() const override { return {}; }
  collectives::SendLink& outbound(std::size_t link) override { return *outbound_[link]; }
  collectives::ReceiveLink& inbound(std::size_t link) override { return *inbound_[link]; }
  bool poll() override { return false; }
  int descriptor() const override { return -1; }
  bool all_sent() const override { return true; }

 private:
  std::vector<MemoryLink*> outbound_;
  std::vector<MemoryLink*> inbound_;
};

}  // namespace crosstalk::test
