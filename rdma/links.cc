#include "rdma/links.h"

#include <algorithm>

namespace crosstalk::rdma {
namespace {

constexpr Bytes kGreetingOffset = kCreditSlots * sizeof(Credit);
constexpr Bytes kMailboxBytes = kGreetingOffset + mtu_bytes(IBV_MTU_4096);

// NCCL's.
constexpr Bytes kSplitAlignment = 128;
constexpr Bytes kAdaptiveRoutingThreshold = 8192;

Bytes min_to_cut(std::size_t parts, bool adaptive_routing) {
  if (parts > 1) {
    return 0;
  }
  return (adaptive_routing ? kAdaptiveRoutingThreshold : kSliceBytes) + 1;
}

}  // namespace

LinkEnd::LinkEnd(const Device& device, ibv_cq& completions, std::uint32_t number,
                 const VerbsSettings& settings, bool sends)
    : greeting_{Purpose::greeting, number},
      parts_(settings.split_messages ? settings.queue_pairs : 1),
      turns_(settings.queue_pairs / parts_),
      staging_(device, kSlots * kSliceBytes,
               {.incoming = !sends, .relaxed = settings.relaxed_ordering}),
      // A credit is found by polling its last word, so that must land last.
      mailbox_(device, kMailboxBytes, {.incoming = true, .relaxed = false}),
      credits_(reinterpret_cast<Credit*>(mailbox_.data())) {
  for (std::uint32_t index = 0; index < settings.queue_pairs; ++index) {
    queue_pairs_.push_back(
        std::make_unique<QueuePair>(device, completions, sends ? 0 : sizeof(Credit)));
  }
}

void LinkEnd::greet(RemoteMemory peer_mailbox, std::uint32_t mtu) {
  peer_ = peer_mailbox;
  Write write;
  write.prepare(greeting_, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED,
                mailbox_.piece(kGreetingOffset, mtu));
  write.aim(peer_.address + kGreetingOffset, peer_.key);
  for (const auto& queue_pair : queue_pairs_) {
    QueuePair::Batch batch;
    batch.add(write);
    batch.post(*queue_pair);
  }
}

VerbsSendLink::VerbsSendLink(const Device& device, ibv_cq& completions, std::uint32_t number,
                             const VerbsSettings& settings)
    : LinkEnd(device, completions, number, settings, true),
      SendLink(staging().data()),
      adaptive_routing_(settings.adaptive_routing.value_or(device.port().infiniband)),
      min_to_cut_(min_to_cut(parts(), adaptive_routing_)),
      qp_senders_(settings.queue_pairs) {
  for (std::size_t index = 0; index < kSlots; ++index) {
    slots_[index] = {{Purpose::data, number}, index};
  }
  for (std::size_t place = 0; place < qp_senders_.size(); ++place) {
    QpSender& qp_sender = qp_senders_[place];
    qp_sender.queue_pair = queue_pairs()[place].get();
    qp_sender.part = place % parts();
    qp_sender.next_message = place % turns();
    for (std::size_t index = 0; index < kSlots; ++index) {
      const ibv_sge source = staging().piece(index * kSliceBytes, 0);
      qp_sender.with_immediate[index].prepare(slots_[index], IBV_WR_RDMA_WRITE_WITH_IMM,
                                              IBV_SEND_SIGNALED, source);
      qp_sender.plain[index].prepare(slots_[index], IBV_WR_RDMA_WRITE, 0, source);
    }
  }
}

bool VerbsSendLink::cut(QpSender& qp_sender, std::size_t index, Bytes size,
                        const RemoteMemory& target) {
  const Bytes share = round_up(divide_up<Bytes>(size, parts()), kSplitAlignment);
  const Bytes offset = std::min(qp_sender.part * share, size);
  const Bytes length = std::min(share, size - offset);
  // Only a plain write may be routed packet by packet, so the immediate then follows by itself.
  const bool plain = adaptive_routing_ && size > kAdaptiveRoutingThreshold;
  for (Write* write : {&qp_sender.plain[index], &qp_sender.with_immediate[index]}) {
    write->from.addr = staging().address(index * kSliceBytes + offset);
    write->aim(target.address + offset, target.key);
  }
  qp_sender.plain[index].resize(length);
  qp_sender.with_immediate[index].resize(plain ? 0 : length);
  return plain;
}

bool VerbsSendLink::all_sent() const {
  return std::ranges::all_of(slots_, [](const Slot& slot) { return slot.undelivered_parts == 0; });
}

VerbsReceiveLink::VerbsReceiveLink(const Device& device, ibv_cq& completions, std::uint32_t number,
                                   const VerbsSettings& settings)
    : LinkEnd(device, completions, number, settings, false),
      ReceiveLink(staging().data()),
      in_order_(settings.queue_pairs == 1),
      arrivals_(settings.queue_pairs),
      grants_(turns()) {
  for (std::size_t message = 0; message < kCreditSlots; ++message) {
    credits()[message] = {
        .slice = {staging().address(message % kSlots * kSliceBytes), staging().remote_key()},
        .capacity = kSliceBytes};
  }
  for (std::size_t place = 0; place < arrivals_.size(); ++place) {
    arrivals_[place] = {
        {Purpose::arrival, number}, this, queue_pairs()[place].get(), place % turns()};
    queue_pairs()[place]->begin_receiving(arrivals_[place]);
  }
  for (std::size_t place = 0; place < grants_.size(); ++place) {
    Grants& grants = grants_[place];
    grants.purpose = Purpose::credit;
    grants.link = number;
    grants.owner = this;
    grants.queue_pair = queue_pairs()[place].get();
    grants.next_message = place;
    for (Write& write : grants.writes) {
      const unsigned flags = (grants.queue_pair->inlines() ? IBV_SEND_INLINE : 0) |
                             (&write == &grants.writes.back() ? IBV_SEND_SIGNALED : 0);
      write.prepare(grants, IBV_WR_RDMA_WRITE, flags, own_mailbox().piece(0, sizeof(Credit)));
    }
  }
}

void VerbsReceiveLink::begin_granting() {
  for (Grants& grants : grants_) {
    for (Write& write : grants.writes) {
      write.aim(peer_mailbox().address, peer_mailbox().key);
    }
  }
  grant_credits();
}

void VerbsReceiveLink::gather(std::uint64_t message, collectives::ImmData imm_data) {
  Slot& slot = slots_[message % kSlots];
  slot = {slot.arrived_parts + 1, imm_data};
  while (slots_[arrived() % kSlots].arrived_parts == parts()) {
    deliver(std::exchange(slots_[arrived() % kSlots], {}).imm_data);
  }
}

}  // namespace crosstalk::rdma
