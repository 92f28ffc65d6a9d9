#pragma once

#include <algorithm>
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
// At most one message for each slot is therefore in flight, and a slow receiver stops its sender.
// The sender also waits for a message's own completion before it reuses the source slot.
//
// Work requests are built once, and each flush posts them with one doorbell for each queue pair.
// The code that runs for every message is in this header so that it is inlined.

namespace crosstalk::rdma {

using collectives::kMaxSlots;
using collectives::StagingLayout;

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
inline constexpr std::size_t kCreditSlots = 16;
static_assert(kCreditSlots % kMaxSlots == 0);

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
          const VerbsSettings& settings, Bytes staging_bytes, bool sends);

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
  struct alignas(kCacheLine) Slot : RequestTag {
    std::uint64_t next_message = 0;  // The number of the message that may use this slot next.
    std::size_t slot_count = 0;
    std::size_t undelivered_parts = 0;  // Used only if messages are split.
    Time sent_at;                       // It is kNever if the message is not to be timed.
    Slot* next = nullptr;               // The slots form a ring.
    WriteRequest* write = nullptr;      // The first queue pair's write with immediate data.

    void on_delivered() { next_message += slot_count; }
  };

  VerbsSendLink(const Device& device, ibv_cq& completions, std::uint32_t number,
                const VerbsSettings& settings, StagingLayout staging_layout);

  // Checks the mailbox for new credits, and returns whether more messages may now be sent.
  bool read_credits() {
    Credit* const granted = credits();
    const Slot* slot = next_to_allow_;
    std::uint64_t message = allowed();
    const auto is_granted = [&] {
      return slot->next_message == message &&
             std::atomic_ref(granted[message % kCreditSlots].sequence)
                     .load(std::memory_order_acquire) == message + 1;
    };
    if (!is_granted()) {
      return false;
    }
    do {
      slot = slot->next;
      ++message;
    } while (is_granted());
    next_to_allow_ = slot;
    allow(message);
    return true;
  }

  void flush(Time sent_at) {
    if (flushed_ == queued()) {
      return;
    }
    if (only_queue_pair_ != nullptr) {
      post_whole_messages(sent_at);
    } else {
      post_on_each_queue_pair(sent_at);
    }
  }

  bool all_sent() const;

 private:
  // The send state of one queue pair, with prebuilt writes for each slot.
  struct QpSender {
    QueuePair* queue_pair = nullptr;
    std::size_t part = 0;
    std::uint64_t next_message = 0;
    std::array<WriteRequest, kMaxSlots> with_immediate;
    std::array<WriteRequest, kMaxSlots> plain;
  };

  // The fast path, in which a message is one write. The slots' writes are already chained.
  void post_whole_messages(Time sent_at) {
    const Credit* const granted = credits();
    const std::uint64_t end = queued();
    std::uint64_t message = std::exchange(flushed_, end);
    Slot* slot = next_to_post_;
    WriteRequest& first = *slot->write;
    WriteRequest* write = nullptr;
    do {
      const collectives::ImmData sent = imm_data(message);
      const RemoteMemory& target = granted[message % kCreditSlots].slice;
      slot->sent_at = sent_at;
      write = slot->write;
      write->request.imm_data = htonl(sent.word());
      write->set_target(target.address, target.key);
      write->set_length(sent.size());
      slot = slot->next;
    } while (++message != end);
    next_to_post_ = slot;
    only_queue_pair_->post_chain(first, *write);
  }

  void post_on_each_queue_pair(Time sent_at);
  void post(QpSender& qp_sender, Time sent_at);

  // Sets up a slot's writes for this queue pair's part of the message. Returns whether the payload
  // goes in the plain write, which must then be posted first.
  bool prepare_part(QpSender& qp_sender, std::size_t index, Bytes size, const RemoteMemory& target);

  bool adaptive_routing_;
  bool empty_writes_start_chains_;  // See DriverLimit::corrupts_chained_empty_writes.
  // Set if the link has one queue pair, and neither of the two members above is set.
  const QueuePair* only_queue_pair_ = nullptr;
  std::uint64_t flushed_ = 0;
  std::array<Slot, kMaxSlots> slots_;
  const Slot* next_to_allow_ = slots_.data();
  Slot* next_to_post_ = slots_.data();
  std::vector<QpSender> qp_senders_;
};

class VerbsReceiveLink final : public LinkEnd, public collectives::ReceiveLink {
 public:
  // The receive state of one queue pair.
  struct QpReceiver : RequestTag {
    VerbsReceiveLink* owner = nullptr;
    QueuePair* queue_pair = nullptr;
    std::uint64_t next_message = 0;

    // For a link with one queue pair.
    void on_arrival(collectives::ImmData imm_data) const {
      owner->deliver(imm_data);
      queue_pair->on_received();
    }
    // For a link with several.
    void on_unordered_arrival(collectives::ImmData imm_data);
  };

  // The state of the credits that are sent on one queue pair.
  struct CreditSender : RequestTag {
    struct Write : WriteRequest {
      Credit* credit = nullptr;
      Write* next = nullptr;
    };

    VerbsReceiveLink* owner = nullptr;
    QueuePair* queue_pair = nullptr;
    std::uint64_t next_message = 0;
    // mlx5 frees send queue entries only when a later signalled completion is polled, so no credit
    // may be sent for this message or a later one.
    std::uint64_t limit = 0;
    // The writes form a ring, and only the last is signalled. There are as many as a mailbox has
    // credits, so each write always carries the same one.
    std::array<Write, kCreditSlots> writes;
    Write* next_write = writes.data();

    void on_delivered() {
      limit += kCreditSlots * owner->stride();
      owner->post(*this);
    }
  };

  VerbsReceiveLink(const Device& device, ibv_cq& completions, std::uint32_t number,
                   const VerbsSettings& settings, StagingLayout staging_layout);

  // Sends the first credits. The link must be connected.
  void begin_granting();
  // Sends a credit for every free slot that has none yet.
  void grant_credits() {
    if (granted_for_ == released()) {
      return;
    }
    granted_for_ = released();
    if (stride() == 1) {
      post(credit_senders_.front());
    } else {
      post_on_each_queue_pair();
    }
  }

 private:
  struct Slot {
    std::size_t arrived_parts = 0;
    collectives::ImmData imm_data;
  };

  // At most one credit for each slot is due, so the ring of writes cannot wrap onto itself.
  void post(CreditSender& credit_sender) {
    const std::uint64_t end = std::min(released() + layout().slots, credit_sender.limit);
    std::uint64_t message = credit_sender.next_message;
    if (message >= end) {
      return;
    }
    const std::size_t increment = stride();
    CreditSender::Write& first = *credit_sender.next_write;
    CreditSender::Write* last = nullptr;
    CreditSender::Write* write = &first;
    do {
      write->credit->sequence = message + 1;
      last = std::exchange(write, write->next);
      message += increment;
    } while (message < end);
    credit_sender.next_message = message;
    credit_sender.next_write = write;
    credit_sender.queue_pair->post_chain(first, *last);
  }
  void post_on_each_queue_pair();

  // Delivers messages in order once all their parts have arrived. Different queue pairs are not
  // ordered with respect to each other.
  void reassemble(std::uint64_t message, collectives::ImmData imm_data);

  std::uint64_t granted_for_ = 0;  // The value of released() at the last grant_credits().
  std::vector<QpReceiver> qp_receivers_;
  std::vector<CreditSender> credit_senders_;
  std::array<Slot, kMaxSlots> slots_{};
};

}  // namespace crosstalk::rdma
