#pragma once

#include <array>
#include <vector>

#include "collectives/link.h"
#include "collectives/schedule.h"
#include "rdma/memory.h"
#include "rdma/queue_pair.h"

// NCCL's protocol for one connection. For each free slot the receiver posts a receive, then writes
// a credit that names the slot into the sender's memory. The sender waits for it, and writes the
// message there with immediate data.

namespace crosstalk::rdma {

using collectives::kSliceBytes;
using collectives::kSlots;

// Clear to send.
struct alignas(64) Credit {
  RemoteMemory slice;
  std::uint64_t capacity = 0;
  std::array<std::uint64_t, 4> unused{};
  std::uint64_t sequence = 0;  // The message's number plus one. Last, so that it lands last.
};
static_assert(sizeof(Credit) == 64);

inline constexpr std::size_t kCreditSlots = 256;

// What both ends of a link have: queue pairs, staging slices, and a greeting to exchange.
class LinkEnd {
 public:
  std::vector<QueuePair>& queue_pairs() { return queue_pairs_; }
  const std::vector<QueuePair>& queue_pairs() const { return queue_pairs_; }
  // Where the other end may write: its greeting and, to a sender, credits.
  RemoteMemory mailbox() const { return {mailbox_.address(), mailbox_.remote_key()}; }

  // Writes one full packet on each queue pair. Its acknowledgement proves the path, its MTU, and
  // that the other end holds keys that only this run's agents have seen.
  void greet(RemoteMemory peer_mailbox, std::uint32_t mtu);
  void on_greeted() { ++greeted_; }
  bool connected() const { return greeted_ == queue_pairs_.size(); }

 protected:
  // The queue pairs that carry a message: all of them, or the next in turn.
  struct Carriers {
    std::size_t first;
    std::size_t count;
  };

  LinkEnd(const Device& device, ibv_cq& completions, std::uint32_t number,
          const VerbsSettings& settings, Memory::Use staging_use);

  Carriers carriers_of(std::uint64_t message) const;
  RequestId request(Purpose purpose, std::size_t queue_pair, std::uint64_t message) const;
  static Bytes slice_offset(std::uint64_t message) { return message % kSlots * kSliceBytes; }
  static Bytes credit_offset(std::uint64_t message) {
    return message % kCreditSlots * sizeof(Credit);
  }
  Credit& credit_for(std::uint64_t message) const;

  const Memory& staging() const { return staging_; }
  const Memory& own_mailbox() const { return mailbox_; }
  RemoteMemory peer_mailbox(Bytes offset) const { return {peer_.address + offset, peer_.key}; }

 private:
  std::uint32_t number_;
  bool split_;
  Memory staging_;
  Memory mailbox_;
  std::vector<QueuePair> queue_pairs_;  // After the memory, so that they go first.
  RemoteMemory peer_;
  std::size_t greeted_ = 0;
};

class VerbsSendLink final : public collectives::SendLink, public LinkEnd {
 public:
  VerbsSendLink(const Device& device, ibv_cq& completions, std::uint32_t number,
                const VerbsSettings& settings);

  std::byte* next_slice() override;
  void send(collectives::Label label, Time now) override;

  // Gives the time at which the slot's message was sent, once all its parts are delivered.
  std::optional<Time> on_delivered(std::size_t slot);
  bool all_sent() const;

 private:
  struct Slot {
    std::size_t undelivered_parts = 0;
    Time sent_at;
  };

  bool adaptive_routing_;
  std::array<Slot, kSlots> slots_{};
  std::uint64_t sent_ = 0;
};

class VerbsReceiveLink final : public collectives::ReceiveLink, public LinkEnd {
 public:
  VerbsReceiveLink(const Device& device, ibv_cq& completions, std::uint32_t number,
                   const VerbsSettings& settings);

  std::optional<collectives::Message> peek() const override;
  void release() override;

  void grant_credits();
  void on_credit_delivered();
  void on_arrival(std::size_t slot, collectives::Label label);

 private:
  struct Slot {
    std::size_t awaited_parts = 0;
    collectives::Label label;
  };

  std::array<Slot, kSlots> slots_{};
  std::uint64_t granted_ = 0;
  std::uint64_t released_ = 0;
  std::uint32_t undelivered_credits_ = 0;
};

}  // namespace crosstalk::rdma
