#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "collectives/link.h"
#include "rdma/memory.h"
#include "rdma/queue_pair.h"

// The two ends of a collective's link over verbs. They follow NCCL's credit protocol:
//
//   1. For each free slot of its staging buffer, the receiver writes a 64-byte Credit into the
//      sender's mailbox. The credit holds the slot's address and the message's number.
//   2. The sender polls its mailbox for that number. A plain RDMA write raises no completion.
//   3. The sender writes the message into the slot, with immediate data that holds its size.
//   4. The immediate data raises a completion at the receiver. When the executor has consumed
//      the message, the slot is free and step 1 repeats.
//
// At most kSlots messages are therefore in flight, and a slow receiver stops its sender. The sender
// also waits for a message's own completion before it reuses the source slot.
//
// Work requests are built once, and each flush posts them with one doorbell for each queue pair.
// The code that runs for every message is in this header so that it is inlined.

namespace crosstalk::rdma {

using collectives::kSliceBytes;
using collectives::kSlots;

// Permission to send one message, which NCCL calls clear-to-send.
struct alignas(64) Credit {
  RemoteMemory slice;
  std::uint64_t capacity = 0;
  std::array<std::uint64_t, 4> padding{};
  // The message's number plus one. The sender polls this field, so it must be written last.
  std::uint64_t sequence = 0;
};
static_assert(sizeof(Credit) == 64);

// A mailbox is a ring of this many credits.
inline constexpr std::size_t kCreditSlots = 256;

// The state common to both ends of a link: queue pairs, a staging buffer and a mailbox.
class LinkEnd {
 public:
  std::span<const std::unique_ptr<QueuePair>> queue_pairs() const { return queue_pairs_; }
  // The memory into which the peer writes its greeting and, if this end sends, its credits.
  RemoteMemory mailbox() const { return {mailbox_.address(), mailbox_.remote_key()}; }

  // Writes one MTU-sized packet on each queue pair. Its acknowledgement proves that the path works
  // at that MTU, and that the peer accepts a key that only this run's agents have seen.
  void greet(RemoteMemory peer_mailbox, std::uint32_t mtu);
  void on_greeted() { ++greeted_; }
  bool connected() const { return greeted_ == queue_pairs_.size(); }

 protected:
  LinkEnd(const Device& device, ibv_cq& completions, std::uint32_t number,
          const VerbsSettings& settings, bool sends);

  // With several queue pairs, a message is either split into one part for each (parts() > 1), or
  // sent whole on each queue pair in turn (stride() > 1).
  std::size_t parts() const { return parts_; }
  std::size_t stride() const { return stride_; }

  Credit* credits() const { return credits_; }
  const MemoryRegion& staging() const { return staging_; }
  const MemoryRegion& own_mailbox() const { return mailbox_; }
  const RemoteMemory& peer_mailbox() const { return peer_; }

 private:
  RequestTag greeting_;
  std::size_t parts_;
  std::size_t stride_;
  MemoryRegion staging_;
  MemoryRegion mailbox_;
  Credit* credits_;
  // The queue pairs are declared after the memory so that they are destroyed first.
  std::vector<std::unique_ptr<QueuePair>> queue_pairs_;
  RemoteMemory peer_;
  std::size_t greeted_ = 0;
};

// The sending end. As in NCCL every message is signalled, because every message is timed.
class VerbsSendLink final : public LinkEnd, public collectives::SendLink {
 public:
  struct Slot : RequestTag {
    std::uint64_t next_message = 0;  // The number of the message that may use this slot next.
    std::size_t undelivered_parts = 0;
    Time sent_at;

    // Records one part's completion, and returns whether the whole message is now delivered.
    bool on_delivered() {
      if (--undelivered_parts > 0) {
        return false;
      }
      next_message += kSlots;
      return true;
    }
  };

  VerbsSendLink(const Device& device, ibv_cq& completions, std::uint32_t number,
                const VerbsSettings& settings);

  // Checks the mailbox for new credits, and returns whether more messages may now be sent.
  bool read_credits() {
    Credit* const granted = credits();
    const std::uint64_t before = allowed();
    std::uint64_t message = before;
    while (
        slots_[message % kSlots].next_message == message &&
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
  // The send state of one queue pair, with prebuilt writes for each slot.
  struct QpSender {
    QueuePair* queue_pair = nullptr;
    std::size_t part = 0;
    std::uint64_t next_message = 0;
    std::array<WriteRequest, kSlots> with_immediate;
    std::array<WriteRequest, kSlots> plain;
  };

  void post(QpSender& qp_sender, Time now) {
    const Credit* const granted = credits();
    const std::uint64_t end = queued();
    const std::size_t increment = stride();
    QueuePair::Batch batch;
    std::uint64_t message = qp_sender.next_message;
    for (; message < end; message += increment) {
      const std::size_t index = message % kSlots;
      const collectives::ImmData sent = imm_data(index);
      const RemoteMemory& target = granted[message % kCreditSlots].slice;
      slots_[index].sent_at = now;
      slots_[index].undelivered_parts = parts();
      WriteRequest& write = qp_sender.with_immediate[index];
      write.request.imm_data = htonl(sent.word());
      if (sent.size() < min_split_size_) {
        write.set_target(target.address, target.key);
        write.set_length(sent.size());
      } else if (prepare_part(qp_sender, index, sent.size(), target)) {
        batch.add(qp_sender.plain[index]);
      }
      batch.add(write);
    }
    qp_sender.next_message = message;
    batch.post(*qp_sender.queue_pair);
  }

  // Sets up a slot's writes for this queue pair's part of the message. Returns whether the payload
  // goes in the plain write, which must then be posted first.
  bool prepare_part(QpSender& qp_sender, std::size_t index, Bytes size, const RemoteMemory& target);

  bool adaptive_routing_;
  Bytes min_split_size_;
  std::array<Slot, kSlots> slots_;
  std::vector<QpSender> qp_senders_;
};

class VerbsReceiveLink final : public LinkEnd, public collectives::ReceiveLink {
  static constexpr std::uint64_t kCreditsPerSignal = 16;

 public:
  // The receive state of one queue pair.
  struct QpReceiver : RequestTag {
    VerbsReceiveLink* owner = nullptr;
    QueuePair* queue_pair = nullptr;
    std::uint64_t next_message = 0;

    void on_arrival(collectives::ImmData imm_data) {
      queue_pair->on_received();
      if (owner->in_order_) {
        owner->deliver(imm_data);
      } else {
        owner->reassemble(std::exchange(next_message, next_message + owner->stride()), imm_data);
      }
    }
  };

  // The state of the credits that are sent on one queue pair.
  struct CreditSender : RequestTag {
    VerbsReceiveLink* owner = nullptr;
    QueuePair* queue_pair = nullptr;
    std::uint64_t next_message = 0;
    std::uint64_t posted = 0;
    // mlx5 frees send queue entries only when a later signalled completion is polled, so `posted`
    // must never pass this limit.
    std::uint64_t limit = QueuePair::kSendDepth;
    // The writes are used in turn, and only the last is signalled.
    std::array<WriteRequest, kCreditsPerSignal> writes;

    void on_delivered() {
      limit += kCreditsPerSignal;
      owner->grant_credits();
    }
  };

  VerbsReceiveLink(const Device& device, ibv_cq& completions, std::uint32_t number,
                   const VerbsSettings& settings);

  // Sends the first credits. The link must be connected.
  void begin_granting();
  // Sends a credit for every free slot that has none yet.
  void grant_credits() {
    const std::uint64_t end = released() + kSlots;
    for (CreditSender& credit_sender : credit_senders_) {
      if (credit_sender.next_message < end &&
          credit_sender.posted + kSlots <= credit_sender.limit) {
        post(credit_sender, end);
      }
    }
  }

 private:
  struct Slot {
    std::size_t arrived_parts = 0;
    collectives::ImmData imm_data;
  };

  void post(CreditSender& credit_sender, std::uint64_t end) {
    Credit* const local_credits = credits();
    const std::uint64_t remote_credits = peer_mailbox().address;
    const std::size_t increment = stride();
    QueuePair::Batch batch;
    std::uint64_t message = credit_sender.next_message;
    std::uint64_t posted = credit_sender.posted;
    for (; message < end; message += increment) {
      const std::size_t index = message % kCreditSlots;
      local_credits[index].sequence = message + 1;
      WriteRequest& write = credit_sender.writes[posted++ % kCreditsPerSignal];
      write.from.addr = reinterpret_cast<std::uintptr_t>(&local_credits[index]);
      write.request.wr.rdma.remote_addr = remote_credits + index * sizeof(Credit);
      batch.add(write);
    }
    credit_sender.next_message = message;
    credit_sender.posted = posted;
    batch.post(*credit_sender.queue_pair);
  }

  // Delivers messages in order once all their parts have arrived. Different queue pairs are not
  // ordered with respect to each other.
  void reassemble(std::uint64_t message, collectives::ImmData imm_data);

  bool in_order_;
  std::vector<QpReceiver> qp_receivers_;
  std::vector<CreditSender> credit_senders_;
  std::array<Slot, kSlots> slots_{};
};

}  // namespace crosstalk::rdma
