#include "rdma/links.h"

#include <algorithm>

#include "core/model/nic_drivers.h"

namespace crosstalk::rdma {
namespace {

constexpr Bytes kGreetingOffset = kCreditSlots * sizeof(Credit);
constexpr Bytes kMailboxBytes = kGreetingOffset + mtu_bytes(IBV_MTU_4096);

// Both values are NCCL's.
constexpr Bytes kSplitAlignment = 128;
constexpr Bytes kAdaptiveRoutingThreshold = 8192;

}  // namespace

LinkEnd::LinkEnd(const Device& device, ibv_cq& completions, std::uint32_t number,
                 const VerbsSettings& settings, Bytes staging_bytes, bool sends)
    : greeting_{RequestKind::greeting, number},
      parts_(settings.split_messages ? settings.queue_pairs : 1),
      stride_(settings.queue_pairs / parts_),
      staging_(device, staging_bytes,
               {.remote_write = !sends, .relaxed_ordering = settings.relaxed_ordering}),
      // The sender polls a credit's last word, so the mailbox needs strict PCIe ordering.
      mailbox_(device, kMailboxBytes, {.remote_write = true, .relaxed_ordering = false}),
      credits_(reinterpret_cast<Credit*>(mailbox_.data())) {
  for (std::uint32_t index = 0; index < settings.queue_pairs; ++index) {
    queue_pairs_.push_back(
        std::make_unique<QueuePair>(device, completions, sends ? 0 : sizeof(Credit)));
  }
}

void LinkEnd::greet(RemoteMemory peer_mailbox, std::uint32_t mtu) {
  peer_ = peer_mailbox;
  WriteRequest write;
  write.prepare(greeting_, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED,
                mailbox_.sge(kGreetingOffset, mtu));
  write.set_target(peer_.address + kGreetingOffset, peer_.key);
  for (const auto& queue_pair : queue_pairs_) {
    QueuePair::Batch batch;
    batch.add(write);
    batch.post(*queue_pair);
  }
}

VerbsSendLink::VerbsSendLink(const Device& device, ibv_cq& completions, std::uint32_t number,
                             const VerbsSettings& settings, StagingLayout staging_layout)
    : LinkEnd(device, completions, number, settings, staging_layout.bytes(), true),
      SendLink(staging().data(), staging_layout),
      adaptive_routing_(settings.adaptive_routing.value_or(device.port().infiniband)),
      empty_writes_start_chains_(
          has_limit(device.port(), DriverLimit::corrupts_chained_empty_writes)),
      qp_senders_(settings.queue_pairs) {
  for (std::size_t index = 0; index < layout().slots; ++index) {
    slots_[index] = {
        {parts() > 1 ? RequestKind::data_part : RequestKind::data, number}, index, layout().slots};
  }
  for (std::size_t qp_index = 0; qp_index < qp_senders_.size(); ++qp_index) {
    QpSender& qp_sender = qp_senders_[qp_index];
    qp_sender.queue_pair = queue_pairs()[qp_index].get();
    qp_sender.part = qp_index % parts();
    qp_sender.next_message = qp_index % stride();
    for (std::size_t index = 0; index < layout().slots; ++index) {
      const ibv_sge source = staging().sge(layout().offset_of(index), 0);
      qp_sender.with_immediate[index].prepare(slots_[index], IBV_WR_RDMA_WRITE_WITH_IMM,
                                              IBV_SEND_SIGNALED, source);
      qp_sender.plain[index].prepare(slots_[index], IBV_WR_RDMA_WRITE, 0, source);
    }
  }
  std::array<WriteRequest, kMaxSlots>& writes = qp_senders_.front().with_immediate;
  for (std::size_t index = 0; index < layout().slots; ++index) {
    const std::size_t next = (index + 1) % layout().slots;
    slots_[index].next = &slots_[next];
    slots_[index].write = &writes[index];
    writes[index].request.next = &writes[next].request;
  }
  if (qp_senders_.size() == 1 && !adaptive_routing_ && !empty_writes_start_chains_) {
    only_queue_pair_ = qp_senders_.front().queue_pair;
  }
}

void VerbsSendLink::post_on_each_queue_pair(Time sent_at) {
  flushed_ = queued();
  for (QpSender& qp_sender : qp_senders_) {
    if (qp_sender.next_message < queued()) {
      post(qp_sender, sent_at);
    }
  }
}

void VerbsSendLink::post(QpSender& qp_sender, Time sent_at) {
  QueuePair::Batch batch;
  const auto add = [&](WriteRequest& write) {
    if (empty_writes_start_chains_ && write.request.num_sge == 0) {
      batch.post(*qp_sender.queue_pair);
    }
    batch.add(write);
  };
  for (std::uint64_t& message = qp_sender.next_message; message < queued(); message += stride()) {
    const std::size_t index = message & (layout().slots - 1);
    const collectives::ImmData sent = imm_data(message);
    slots_[index].sent_at = sent_at;
    slots_[index].undelivered_parts = parts();
    WriteRequest& write = qp_sender.with_immediate[index];
    write.request.imm_data = htonl(sent.word());
    if (prepare_part(qp_sender, index, sent.size(), credits()[message % kCreditSlots].slice)) {
      add(qp_sender.plain[index]);
    }
    add(write);
  }
  batch.post(*qp_sender.queue_pair);
}

bool VerbsSendLink::prepare_part(QpSender& qp_sender, std::size_t index, Bytes size,
                                 const RemoteMemory& target) {
  const Bytes share = round_up(divide_up<Bytes>(size, parts()), kSplitAlignment);
  const Bytes offset = std::min(qp_sender.part * share, size);
  const Bytes length = std::min(share, size - offset);
  // Adaptive routing applies only to plain writes. The payload then goes in a plain write, and the
  // immediate data follows in an empty one.
  const bool plain = adaptive_routing_ && size > kAdaptiveRoutingThreshold;
  for (WriteRequest* write : {&qp_sender.plain[index], &qp_sender.with_immediate[index]}) {
    write->from.addr = staging().address(layout().offset_of(index) + offset);
    write->set_target(target.address + offset, target.key);
  }
  qp_sender.plain[index].set_length(length);
  qp_sender.with_immediate[index].set_length(plain ? 0 : length);
  return plain;
}

bool VerbsSendLink::all_sent() const {
  return std::ranges::all_of(std::span{slots_}.first(layout().slots),
                             [&](const Slot& slot) { return slot.next_message >= queued(); });
}

VerbsReceiveLink::VerbsReceiveLink(const Device& device, ibv_cq& completions, std::uint32_t number,
                                   const VerbsSettings& settings, StagingLayout staging_layout)
    : LinkEnd(device, completions, number, settings, staging_layout.bytes(), false),
      ReceiveLink(staging().data(), staging_layout),
      qp_receivers_(settings.queue_pairs),
      credit_senders_(stride()) {
  for (std::size_t message = 0; message < kCreditSlots; ++message) {
    credits()[message] = {
        .slice = {staging().address(layout().offset_of(message)), staging().remote_key()},
        .capacity = layout().slot_bytes};
  }
  const RequestKind arrival =
      settings.queue_pairs == 1 ? RequestKind::arrival : RequestKind::unordered_arrival;
  for (std::size_t qp_index = 0; qp_index < qp_receivers_.size(); ++qp_index) {
    qp_receivers_[qp_index] = {
        {arrival, number}, this, queue_pairs()[qp_index].get(), qp_index % stride()};
    queue_pairs()[qp_index]->begin_receiving(qp_receivers_[qp_index]);
  }
  for (std::size_t qp_index = 0; qp_index < credit_senders_.size(); ++qp_index) {
    CreditSender& credit_sender = credit_senders_[qp_index];
    credit_sender.kind = RequestKind::credit;
    credit_sender.link = number;
    credit_sender.owner = this;
    credit_sender.queue_pair = queue_pairs()[qp_index].get();
    credit_sender.next_message = qp_index;
    for (std::size_t index = 0; index < kCreditSlots; ++index) {
      CreditSender::Write& write = credit_sender.writes[index];
      const std::size_t credit = (qp_index + index * stride()) % kCreditSlots;
      const unsigned flags = (credit_sender.queue_pair->supports_inline() ? IBV_SEND_INLINE : 0) |
                             (index == kCreditSlots - 1 ? IBV_SEND_SIGNALED : 0);
      write.prepare(credit_sender, IBV_WR_RDMA_WRITE, flags,
                    own_mailbox().sge(credit * sizeof(Credit), sizeof(Credit)));
      write.credit = &credits()[credit];
      write.next = &credit_sender.writes[(index + 1) % kCreditSlots];
      write.request.next = &write.next->request;
    }
  }
}

void VerbsReceiveLink::begin_granting() {
  for (CreditSender& credit_sender : credit_senders_) {
    for (WriteRequest& write : credit_sender.writes) {
      const Bytes offset = write.from.addr - own_mailbox().address();
      write.set_target(peer_mailbox().address + offset, peer_mailbox().key);
    }
    credit_sender.limit = QueuePair::kSendDepth * stride();
  }
  post_on_each_queue_pair();
}

void VerbsReceiveLink::post_on_each_queue_pair() {
  for (CreditSender& credit_sender : credit_senders_) {
    post(credit_sender);
  }
}

void VerbsReceiveLink::QpReceiver::on_unordered_arrival(collectives::ImmData imm_data) {
  queue_pair->on_received();
  owner->reassemble(std::exchange(next_message, next_message + owner->stride()), imm_data);
}

void VerbsReceiveLink::reassemble(std::uint64_t message, collectives::ImmData imm_data) {
  Slot& slot = slots_[message % kMaxSlots];
  slot = {slot.arrived_parts + 1, imm_data};
  while (slots_[arrived() % kMaxSlots].arrived_parts == parts()) {
    deliver(std::exchange(slots_[arrived() % kMaxSlots], {}).imm_data);
  }
}

}  // namespace crosstalk::rdma
