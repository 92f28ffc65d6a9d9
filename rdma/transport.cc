#include "rdma/transport.h"

#include <arpa/inet.h>

#include <algorithm>
#include <deque>

#include "core/error.h"
#include "core/random.h"
#include "core/text.h"
#include "rdma/links.h"

namespace crosstalk::rdma {
namespace {

enum class Role : std::uint8_t { sender, receiver };

// An endpoint has one of these for each queue pair.
struct Card {
  StreamKey link;  // Its peer and channel.
  Role role = Role::sender;
  std::uint8_t queue_pair = 0;
  std::uint16_t unused = 0;
  QueuePairAddress address;
  RemoteMemory mailbox;
};

std::string_view likely_cause(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return "nothing was acknowledged: check that host, the MTU of every switch between, and for "
             "loss or a long pause";
    case IBV_WC_REM_INV_REQ_ERR:
      return "the two ends may disagree on the MTU";
    case IBV_WC_WR_FLUSH_ERR:
      return "the queue pair had already failed: see the kernel's log on both hosts";
    default:
      return "see the kernel's log on both hosts";
  }
}

class VerbsTransport final : public collectives::Transport {
 public:
  VerbsTransport(const Device& device, const Assignment& assignment,
                 const collectives::Schedule& schedule)
      : device_(device),
        settings_(std::get<CollectiveSpec>(assignment.workload.spec).verbs),
        data_dscp_(assignment.workload.dscp),
        rank_(assignment.rank),
        rank_names_(assignment.rank_names),
        seed_(assignment.seed),
        // After an error, even unsignalled requests complete.
        completions_(device.make_completion_queue(
            (schedule.outbound.size() + schedule.inbound.size()) * settings_.queue_pairs *
            (QueuePair::kSendDepth + QueuePair::kReceiveDepth))) {
    for (const StreamKey& key : schedule.outbound) {
      auto& link = outbound_.emplace_back(device, *completions_, next_number(), settings_);
      ends_.push_back({key, Role::sender, &link});
    }
    for (const StreamKey& key : schedule.inbound) {
      auto& link = inbound_.emplace_back(device, *completions_, next_number(), settings_);
      ends_.push_back({key, Role::receiver, &link});
    }
    ungreeted_ = ends_.size() * settings_.queue_pairs;
  }

  Endpoint endpoint() const override {
    std::vector<Card> cards;
    for (const End& end : ends_) {
      for (std::uint32_t index = 0; index < settings_.queue_pairs; ++index) {
        cards.push_back({.link = end.key,
                         .role = end.role,
                         .queue_pair = static_cast<std::uint8_t>(index),
                         .address = end.link->queue_pairs()[index].address(),
                         .mailbox = end.link->mailbox()});
      }
    }
    return pack_endpoint<Card>(cards);
  }

  void learn(std::span<const Endpoint> ranks) override {
    for (End& end : ends_) {
      for (const Card& card : unpack_endpoint<Card>(ranks[end.key.peer])) {
        if (card.link == StreamKey{rank_, end.key.index} && card.role != end.role) {
          end.peer_mailbox = card.mailbox;
          end.mtu =
              end.link->queue_pairs()
                  .at(card.queue_pair)
                  .connect(card.address, route(end, card.queue_pair), settings_, peer_name(end));
        }
      }
    }
  }

  void connect() override {
    for (const End& end : ends_) {
      end.link->greet(end.peer_mailbox, end.mtu);
    }
  }

  bool connected() const override { return ungreeted_ == 0; }

  std::string unconnected() const override {
    const auto end =
        std::ranges::find(ends_, false, [](const End& each) { return each.link->connected(); });
    if (end == ends_.end()) {
      return {};
    }
    return fmt::format(
        "{} did not acknowledge an RDMA write of {} bytes from {} ({}); check that the two ports "
        "can "
        "ping each other, and the MTU of every switch between",
        peer_name(*end), end->mtu, device_.port().rdma_device, device_.port().address);
  }

  collectives::SendLink& outbound(std::size_t link) override { return outbound_[link]; }
  collectives::ReceiveLink& inbound(std::size_t link) override { return inbound_[link]; }

  bool poll() override {
    const int ready =
        ibv_poll_cq(completions_.get(), static_cast<int>(batch_.size()), batch_.data());
    if (ready < 0) {
      device_.fail_to("poll for completions", EIO);
    }
    if (ready == 0) {
      return false;
    }
    const Time now = Clock::now();  // One reading per batch.
    for (const ibv_wc& completion : std::span{batch_}.first(ready)) {
      handle(completion, now);
    }
    return true;
  }

  // A credit is a plain write, which wakes no completion channel.
  int descriptor() const override { return -1; }
  bool all_sent() const override {
    return std::ranges::all_of(outbound_, &VerbsSendLink::all_sent);
  }

  void time_messages(const Window& window) override { window_ = window; }
  std::vector<Histogram::Bucket> message_times() const override { return message_times_.buckets(); }

 private:
  struct End {
    StreamKey key;
    Role role;
    LinkEnd* link;
    RemoteMemory peer_mailbox;
    std::uint32_t mtu = 0;
  };

  std::uint32_t next_number() const { return static_cast<std::uint32_t>(ends_.size()); }
  const std::string& peer_name(const End& end) const { return rank_names_.at(end.key.peer); }

  Route route(const End& end, std::uint32_t queue_pair) const {
    const Port& port = device_.port();
    return {
        .infiniband = port.infiniband,
        .port = port.rdma_port,
        .gid_index = static_cast<std::uint8_t>(port.gid_index),
        .dscp = end.role == Role::sender ? data_dscp_ : settings_.credit_dscp,
        .service_level = settings_.service_level,
        .flow_label = flow_label_for(derive_seed(seed_, rank_, end.key.peer, end.key.index,
                                                 end.role == Role::sender, queue_pair)),
    };
  }

  void handle(const ibv_wc& completion, Time now) {
    const auto id = std::bit_cast<RequestId>(completion.wr_id);
    if (completion.status != IBV_WC_SUCCESS) {
      fail("RDMA between {} and {} failed: {} (vendor code {:#x}); {}", device_.port().rdma_device,
           peer_name(ends_[id.link]), ibv_wc_status_str(completion.status), completion.vendor_err,
           likely_cause(completion.status));
    }
    switch (id.purpose) {
      case Purpose::greeting:
        on_greeted(id);
        break;
      case Purpose::credit:
        receiver_of(id).on_credit_delivered();
        break;
      case Purpose::arrival:
        receiver_of(id).on_arrival(id.slot, collectives::Label(ntohl(completion.imm_data)));
        break;
      case Purpose::data:
        if (const auto sent = outbound_[id.link].on_delivered(id.slot);
            sent && window_.contains(*sent)) {
          message_times_.record(now - *sent);
        }
        break;
    }
  }

  void on_greeted(RequestId id) {
    const End& end = ends_[id.link];
    --ungreeted_;
    end.link->on_greeted();
    if (end.role == Role::receiver && end.link->connected()) {
      receiver_of(id).grant_credits();
    }
  }

  VerbsReceiveLink& receiver_of(RequestId id) { return inbound_[id.link - outbound_.size()]; }

  const Device& device_;
  VerbsSettings settings_;
  Dscp data_dscp_;
  std::uint32_t rank_;
  std::vector<std::string> rank_names_;
  std::uint64_t seed_;

  CompletionQueue completions_;  // Before the links, so that it outlives their queue pairs.
  std::deque<VerbsSendLink> outbound_;
  std::deque<VerbsReceiveLink> inbound_;
  std::vector<End> ends_;
  std::size_t ungreeted_ = 0;

  std::array<ibv_wc, 32> batch_{};
  Window window_;
  Histogram message_times_;
};

}  // namespace

std::unique_ptr<collectives::Transport> make_transport(const Device& device,
                                                       const Assignment& assignment,
                                                       const collectives::Schedule& schedule) {
  return std::make_unique<VerbsTransport>(device, assignment, schedule);
}

}  // namespace crosstalk::rdma
