#include "rdma/links.h"

#include <algorithm>
#include <atomic>

namespace crosstalk::rdma {
namespace {

constexpr Bytes kGreetingOffset = kCreditSlots * sizeof(Credit);
constexpr Bytes kMailboxBytes = kGreetingOffset + mtu_bytes(IBV_MTU_4096);

// NCCL's.
constexpr Bytes kSplitAlignment = 128;
constexpr Bytes kAdaptiveRoutingThreshold = 8192;

}  // namespace

LinkEnd::LinkEnd(const Device& device, ibv_cq& completions, std::uint32_t number,
                 const VerbsSettings& settings, Memory::Use staging_use)
    : number_(number),
      split_(settings.split_messages),
      staging_(device, kSlots * kSliceBytes, staging_use),
      mailbox_(device, kMailboxBytes, Memory::Use::incoming) {
  for (std::uint32_t index = 0; index < settings.queue_pairs; ++index) {
    queue_pairs_.emplace_back(device, completions);
  }
}

void LinkEnd::greet(RemoteMemory peer_mailbox, std::uint32_t mtu) {
  peer_ = peer_mailbox;
  for (std::size_t index = 0; index < queue_pairs_.size(); ++index) {
    queue_pairs_[index].post({.id = request(Purpose::greeting, index, 0),
                              .from = mailbox_.piece(kGreetingOffset, mtu),
                              .to = this->peer_mailbox(kGreetingOffset)});
  }
}

LinkEnd::Carriers LinkEnd::carriers_of(std::uint64_t message) const {
  return split_ ? Carriers{0, queue_pairs_.size()} : Carriers{message % queue_pairs_.size(), 1};
}

RequestId LinkEnd::request(Purpose purpose, std::size_t queue_pair, std::uint64_t message) const {
  return {number_, static_cast<std::uint16_t>(queue_pair),
          static_cast<std::uint8_t>(message % kSlots), purpose};
}

Credit& LinkEnd::credit_for(std::uint64_t message) const {
  return *reinterpret_cast<Credit*>(mailbox_.data() + credit_offset(message));
}

VerbsSendLink::VerbsSendLink(const Device& device, ibv_cq& completions, std::uint32_t number,
                             const VerbsSettings& settings)
    : LinkEnd(device, completions, number, settings, Memory::Use::outgoing),
      adaptive_routing_(settings.adaptive_routing.value_or(device.port().infiniband)) {}

std::byte* VerbsSendLink::next_slice() {
  const bool cleared =
      std::atomic_ref(credit_for(sent_).sequence).load(std::memory_order_acquire) == sent_ + 1;
  if (!cleared || slots_[sent_ % kSlots].undelivered_parts > 0) {
    return nullptr;
  }
  return staging().data() + slice_offset(sent_);
}

void VerbsSendLink::send(collectives::Label label, Time now) {
  const RemoteMemory target = credit_for(sent_).slice;
  const Carriers carriers = carriers_of(sent_);
  const Bytes size = label.size();
  const Bytes share = round_up(divide_up<Bytes>(size, carriers.count), kSplitAlignment);
  for (std::size_t part = 0; part < carriers.count; ++part) {
    const Bytes offset = std::min(part * share, size);
    QueuePair& queue_pair = queue_pairs()[carriers.first + part];
    Write write{
        .id = request(Purpose::data, carriers.first + part, sent_),
        .from = staging().piece(slice_offset(sent_) + offset, std::min(share, size - offset)),
        .to = {target.address + offset, target.key}};
    // Only a plain write may be routed packet by packet, so the immediate follows by itself.
    if (adaptive_routing_ && size > kAdaptiveRoutingThreshold) {
      queue_pair.post({.id = write.id, .from = write.from, .to = write.to, .signalled = false});
      write.from.length = 0;
    }
    write.immediate = label;
    queue_pair.post(write);
  }
  slots_[sent_++ % kSlots] = {carriers.count, now};
}

std::optional<Time> VerbsSendLink::on_delivered(std::size_t slot) {
  if (--slots_[slot].undelivered_parts > 0) {
    return std::nullopt;
  }
  return slots_[slot].sent_at;
}

bool VerbsSendLink::all_sent() const {
  return std::ranges::all_of(slots_, [](const Slot& slot) { return slot.undelivered_parts == 0; });
}

VerbsReceiveLink::VerbsReceiveLink(const Device& device, ibv_cq& completions, std::uint32_t number,
                                   const VerbsSettings& settings)
    : LinkEnd(device, completions, number, settings, Memory::Use::incoming) {}

std::optional<collectives::Message> VerbsReceiveLink::peek() const {
  const Slot& slot = slots_[released_ % kSlots];
  if (released_ == granted_ || slot.awaited_parts > 0) {
    return std::nullopt;
  }
  return collectives::Message{slot.label, staging().data() + slice_offset(released_)};
}

void VerbsReceiveLink::release() {
  ++released_;
  grant_credits();
}

void VerbsReceiveLink::grant_credits() {
  // mlx5 frees a send slot only when its completion is polled, so the count is kept here.
  while (granted_ - released_ < kSlots && undelivered_credits_ < QueuePair::kSendDepth) {
    const Carriers carriers = carriers_of(granted_);
    for (std::size_t index = carriers.first; index < carriers.first + carriers.count; ++index) {
      queue_pairs()[index].expect(request(Purpose::arrival, index, granted_));
    }
    slots_[granted_ % kSlots].awaited_parts = carriers.count;
    credit_for(granted_) = {
        .slice = {staging().address(slice_offset(granted_)), staging().remote_key()},
        .capacity = kSliceBytes,
        .sequence = granted_ + 1};
    queue_pairs()[carriers.first].post(
        {.id = request(Purpose::credit, carriers.first, granted_),
         .from = own_mailbox().piece(credit_offset(granted_), sizeof(Credit)),
         .to = peer_mailbox(credit_offset(granted_))});
    ++undelivered_credits_;
    ++granted_;
  }
}

void VerbsReceiveLink::on_credit_delivered() {
  --undelivered_credits_;
  grant_credits();
}

void VerbsReceiveLink::on_arrival(std::size_t slot, collectives::Label label) {
  --slots_[slot].awaited_parts;
  slots_[slot].label = label;
}

}  // namespace crosstalk::rdma
