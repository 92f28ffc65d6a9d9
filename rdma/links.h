#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "collectives/link.h"
#include "rdma/memory.h"
#include "rdma/queue_pair.h"

// NCCL's protocol for one connection. For each free slot the receiver writes a credit that names it
// into the sender's memory. The sender waits for that, and writes the message there with immediate
// data. What runs for every message is in this header, so that it is inlined.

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
  std::span<const std::unique_ptr<QueuePair>> queue_pairs() const { return queue_pairs_; }
  // Where the other end may write: its greeting and, to a sender, credits.
  RemoteMemory mailbox() const { return {mailbox_.address(), mailbox_.remote_key()}; }

  // Writes one full packet on each queue pair. Its acknowledgement proves the path, its MTU, and
  // that the other end holds keys that only this run's agents have seen.
  void greet(RemoteMemory peer_mailbox, std::uint32_t mtu);
  void on_greeted() { ++greeted_; }
  bool connected() const { return greeted_ == queue_pairs_.size(); }

 protected:
  LinkEnd(const Device& device, ibv_cq& completions, std::uint32_t number,
          const VerbsSettings& settings, bool sends);

  // A message goes in a part on each queue pair, or whole on the next in turn.
  std::size_t parts() const { return parts_; }
  std::size_t turns() const { return turns_; }

  Credit* credits() const { return credits_; }
  const Memory& staging() const { return staging_; }
  const Memory& own_mailbox() const { return mailbox_; }
  const RemoteMemory& peer_mailbox() const { return peer_; }

 private:
  Request greeting_;
  std::size_t parts_;
  std::size_t turns_;
  Memory staging_;
  Memory mailbox_;
  Credit* credits_;
  std::vector<std::unique_ptr<QueuePair>> queue_pairs_;  // After the memory, so that they go first.
  RemoteMemory peer_;
  std::size_t greeted_ = 0;
};

// Every message is signalled, as in NCCL, since every one is timed.
class VerbsSendLink final : public LinkEnd, public collectives::SendLink {
 public:
  struct Slot : Request {
    std::uint64_t free_for = 0;  // The message that may use it next.
    std::size_t undelivered_parts = 0;
    Time sent_at;

    // Whether that was the last part of its message.
    bool on_delivered() {
      if (--undelivered_parts > 0) {
        return false;
      }
      free_for += kSlots;
      return true;
    }
  };

  VerbsSendLink(const Device& device, ibv_cq& completions, std::uint32_t number,
                const VerbsSettings& settings);

  // Whether it may send more than before.
  bool read_credits() {
    Credit* const granted = credits();
    const std::uint64_t before = allowed();
    std::uint64_t message = before;
    while (
        slots_[message % kSlots].free_for == message &&
        std::atomic_ref(granted[message % kCreditSlots].sequence).load(std::memory_order_acquire) ==
            message + 1) {
      ++message;
    }
    allow(message);
    return message != before;
  }

  void flush(Time now) {
    for (QpSender& qp_sender : qp_senders_) {
      if (qp_sender.next_message < queued()) {
        post(qp_sender, now);
      }
    }
  }

  bool all_sent() const;

 private:
  struct QpSender {
    QueuePair* queue_pair = nullptr;
    std::size_t part = 0;
    std::uint64_t next_message = 0;
    std::array<Write, kSlots> with_immediate;
    std::array<Write, kSlots> plain;
  };

  void post(QpSender& qp_sender, Time now) {
    const Credit* const granted = credits();
    const std::uint64_t end = queued();
    const std::size_t stride = turns();
    QueuePair::Batch batch;
    std::uint64_t message = qp_sender.next_message;
    for (; message < end; message += stride) {
      const std::size_t index = message % kSlots;
      const collectives::ImmData sent = imm_data(index);
      const RemoteMemory& target = granted[message % kCreditSlots].slice;
      slots_[index].sent_at = now;
      slots_[index].undelivered_parts = parts();
      Write& write = qp_sender.with_immediate[index];
      write.request.imm_data = htonl(sent.word());
      if (sent.size() < min_to_cut_) {
        write.aim(target.address, target.key);
        write.resize(sent.size());
      } else if (cut(qp_sender, index, sent.size(), target)) {
        batch.add(qp_sender.plain[index]);
      }
      batch.add(write);
    }
    qp_sender.next_message = message;
    batch.post(*qp_sender.queue_pair);
  }

  // Fills in a slot's writes for the carrier's part, and says whether the plain one is needed.
  bool cut(QpSender& qp_sender, std::size_t index, Bytes size, const RemoteMemory& target);

  bool adaptive_routing_;
  Bytes min_to_cut_;
  std::array<Slot, kSlots> slots_;
  std::vector<QpSender> qp_senders_;
};

class VerbsReceiveLink final : public LinkEnd, public collectives::ReceiveLink {
  static constexpr std::uint64_t kCreditsPerSignal = 16;

 public:
  // What arrives on one queue pair.
  struct Arrivals : Request {
    VerbsReceiveLink* owner = nullptr;
    QueuePair* queue_pair = nullptr;
    std::uint64_t next_message = 0;

    void on_arrival(collectives::ImmData imm_data) {
      queue_pair->on_received();
      if (owner->in_order_) {
        owner->deliver(imm_data);
      } else {
        owner->gather(std::exchange(next_message, next_message + owner->turns()), imm_data);
      }
    }
  };

  // The credits that leave on one queue pair.
  struct Grants : Request {
    VerbsReceiveLink* owner = nullptr;
    QueuePair* queue_pair = nullptr;
    std::uint64_t next_message = 0;
    std::uint64_t posted = 0;
    // mlx5 frees send slots only when a later signalled completion is polled, so they are counted.
    std::uint64_t limit = QueuePair::kSendDepth;
    std::array<Write, kCreditsPerSignal> writes;  // Used in turn. The last alone is signalled.

    void on_delivered() {
      limit += kCreditsPerSignal;
      owner->grant_credits();
    }
  };

  VerbsReceiveLink(const Device& device, ibv_cq& completions, std::uint32_t number,
                   const VerbsSettings& settings);

  // Once connected.
  void begin_granting();
  // For every slot that is free.
  void grant_credits() {
    const std::uint64_t end = released() + kSlots;
    for (Grants& grants : grants_) {
      if (grants.next_message < end && grants.posted + kSlots <= grants.limit) {
        post(grants, end);
      }
    }
  }

 private:
  struct Slot {
    std::size_t arrived_parts = 0;
    collectives::ImmData imm_data;
  };

  void post(Grants& grants, std::uint64_t end) {
    Credit* const own = credits();
    const std::uint64_t theirs = peer_mailbox().address;
    const std::size_t stride = turns();
    QueuePair::Batch batch;
    std::uint64_t message = grants.next_message;
    std::uint64_t posted = grants.posted;
    for (; message < end; message += stride) {
      const std::size_t index = message % kCreditSlots;
      own[index].sequence = message + 1;
      Write& write = grants.writes[posted++ % kCreditsPerSignal];
      write.from.addr = reinterpret_cast<std::uintptr_t>(&own[index]);
      write.request.wr.rdma.remote_addr = theirs + index * sizeof(Credit);
      batch.add(write);
    }
    grants.next_message = message;
    grants.posted = posted;
    batch.post(*grants.queue_pair);
  }

  // Nothing orders what comes by different queue pairs.
  void gather(std::uint64_t message, collectives::ImmData imm_data);

  bool in_order_;
  std::vector<Arrivals> arrivals_;
  std::vector<Grants> grants_;
  std::array<Slot, kSlots> slots_{};
};

}  // namespace crosstalk::rdma
