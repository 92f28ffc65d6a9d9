#include "rdma/transport.h"

#include <arpa/inet.h>

#include <algorithm>

#include "core/model/agent_limits.h"
#include "core/util/error.h"
#include "core/util/random.h"
#include "core/util/text.h"
#include "rdma/completions.h"
#include "rdma/links.h"
#include "rdma/resolution.h"

namespace crosstalk::rdma {
namespace {

enum class Role : std::uint8_t { sender, receiver };

// An endpoint has one of these for each queue pair.
struct QpInfo {
  StreamKey link;  // Its peer and channel.
  Role role = Role::sender;
  std::uint8_t padding = 0;
  std::uint16_t queue_pair = 0;
  QueuePairAddress address;
  RemoteMemory mailbox;
};

// Describes one end of a link before its queue pairs are created.
struct LinkPlan {
  StreamKey key;
  Role role = Role::sender;
  StagingLayout staging;
  std::vector<std::uint32_t> flow_labels;  // The flow label of each queue pair.
};

// A sender uses the flow labels that the controller chose, if there are any. All other labels are
// drawn from the seed, and a receiver's credits use a different seed from the data.
LinkPlan plan_link(const Assignment& assignment, StreamKey key, Role role, StagingLayout staging) {
  const bool sends = role == Role::sender;
  const std::uint32_t rank = assignment.rank;
  LinkPlan link{key, role, staging};
  for (const RoceFlow& flow : assignment.steered) {
    if (flow.channel == key.index && (sends ? flow.to : flow.from) == key.peer) {
      link.flow_labels.push_back(flow.label);
    }
  }
  if (!sends || link.flow_labels.empty()) {
    const std::size_t count = link.flow_labels.empty()
                                  ? assignment.workload.collective()->verbs.queue_pairs
                                  : link.flow_labels.size();
    const std::uint64_t seed = sends ? assignment.seed : derive_seed(assignment.seed, 1);
    const auto drawn = random_flow_labels(seed, rank, key.peer, (key.index + 1) * count);
    link.flow_labels.assign(drawn.end() - static_cast<std::ptrdiff_t>(count), drawn.end());
  }
  return link;
}

std::vector<LinkPlan> plan_links(const Assignment& assignment,
                                 const collectives::Schedule& schedule) {
  std::vector<LinkPlan> links;
  links.reserve(schedule.outbound.size() + schedule.inbound.size());
  for (const StreamKey& key : schedule.outbound) {
    links.push_back(plan_link(assignment, key, Role::sender, schedule.staging_for(key)));
  }
  for (const StreamKey& key : schedule.inbound) {
    links.push_back(plan_link(assignment, key, Role::receiver, schedule.staging_for(key)));
  }
  return links;
}

std::size_t count_queue_pairs(std::span<const LinkPlan> links) {
  std::size_t count = 0;
  for (const LinkPlan& link : links) {
    count += link.flow_labels.size();
  }
  return count;
}

// After an error even unsignalled requests complete, and a full queue would hide the cause. So
// there is room for every request, unless the device's queues are too small for that.
std::size_t completion_queue_size(const Device& device, std::size_t queue_pairs) {
  static_assert(kCompletionsPerQueuePair == kMaxSlots + QueuePair::kSendDepth / kCreditSlots + 1);
  const std::size_t count = std::max<std::size_t>(queue_pairs, 1);
  return std::clamp(static_cast<std::size_t>(device.limits().max_cqe),
                    count * kCompletionsPerQueuePair,
                    count * (QueuePair::kSendDepth + QueuePair::kReceiveDepth));
}

// The clock is a template parameter, to keep that branch out of the polling loop.
template <bool kNicClock>
class VerbsTransport final : public collectives::Transport {
 public:
  VerbsTransport(const Device& device, const Assignment& assignment,
                 std::span<const LinkPlan> links)
      : device_(device),
        settings_(std::get<CollectiveSpec>(assignment.workload.spec).verbs),
        data_dscp_(assignment.workload.dscp),
        rank_(assignment.rank),
        rank_names_(assignment.rank_names),
        completions_(device, completion_queue_size(device, count_queue_pairs(links))),
        pending_greetings_(count_queue_pairs(links)) {
    for (const LinkPlan& link : links) {
      VerbsSettings link_settings = settings_;
      link_settings.queue_pairs = static_cast<std::uint32_t>(link.flow_labels.size());
      if (link.role == Role::sender) {
        outbound_.push_back(std::make_unique<VerbsSendLink>(
            device, completions_.queue(), ends_.size(), link_settings, link.staging));
        ends_.push_back({link, outbound_.back().get()});
      } else {
        inbound_.push_back(std::make_unique<VerbsReceiveLink>(
            device, completions_.queue(), ends_.size(), link_settings, link.staging));
        ends_.push_back({link, inbound_.back().get()});
      }
    }
  }

  Endpoint endpoint() const override {
    std::vector<QpInfo> qp_infos;
    for (const ConnectedEnd& end : ends_) {
      for (std::size_t index = 0; index < end.flow_labels.size(); ++index) {
        qp_infos.push_back({.link = end.key,
                            .role = end.role,
                            .queue_pair = static_cast<std::uint16_t>(index),
                            .address = end.link->queue_pairs()[index]->address(),
                            .mailbox = end.link->mailbox()});
      }
    }
    return pack_endpoint<QpInfo>(qp_infos);
  }

  void set_peers(std::span<const Endpoint> ranks) override {
    std::vector<QueuePair::Connection> connections;
    for (ConnectedEnd& end : ends_) {
      for (const QpInfo& qp_info : unpack_endpoint<QpInfo>(ranks[end.key.peer])) {
        if (qp_info.link == StreamKey{rank_, end.key.index} && qp_info.role != end.role) {
          end.peer_mailbox = qp_info.mailbox;
          const std::size_t index = qp_info.queue_pair % end.flow_labels.size();
          QueuePair& queue_pair = *end.link->queue_pairs()[index];
          end.mtu = mtu_bytes(path_mtu(queue_pair.address(), qp_info.address));
          connections.push_back({&queue_pair, qp_info.address, route(end, index), peer_name(end)});
        }
      }
    }
    QueuePair::connect(connections, settings_, Clock::now() + kResolutionTimeout);
  }

  void connect() override {
    for (const ConnectedEnd& end : ends_) {
      end.link->greet(end.peer_mailbox, end.mtu);
    }
  }

  bool connected() const override { return pending_greetings_ == 0; }

  std::size_t connections_made() const override { return greetings_ - pending_greetings_; }
  std::string describe_unconnected() const override {
    const auto end = std::ranges::find(
        ends_, false, [](const ConnectedEnd& each) { return each.link->connected(); });
    if (end == ends_.end()) {
      return {};
    }
    return fmt::format(
        "{} did not acknowledge an RDMA write of {} bytes from {} ({}); {}. `crosstalk doctor` "
        "finds the port at fault",
        peer_name(*end), end->mtu, device_.port().rdma_device, device_.port().address,
        device_.port().infiniband
            ? "check that one of the two ports is a full member of their partition, and pkey_index "
              "in [host.all]"
            : "check that the two ports can ping each other, and the MTU of every switch on the "
              "path");
  }

  collectives::SendLink& outbound(std::size_t link) override { return *outbound_[link]; }
  collectives::ReceiveLink& inbound(std::size_t link) override { return *inbound_[link]; }

  bool poll() override {
    const auto on_completion = [this](const ibv_wc& done, Time at) { handle(done, at); };
    bool progressed = kNicClock ? completions_.poll_timestamped(on_completion)
                                : completions_.poll_plain(on_completion);
    for (const auto& link : outbound_) {
      progressed |= link->read_credits();
    }
    return progressed;
  }

  void flush(Time now) override {
    const Time sent_at = window_.contains(now) ? now : kNever;
    for (const auto& link : outbound_) {
      link->flush(sent_at);
    }
    for (const auto& link : inbound_) {
      link->grant_credits();
    }
  }

  // A credit is a plain write and raises no completion event, so this transport must be polled.
  int descriptor() const override { return -1; }
  bool all_sent() const override {
    return std::ranges::all_of(outbound_, &VerbsSendLink::all_sent);
  }

  void time_messages(const Window& window) override { window_ = window; }
  void count(RankResult& result) const override { result.completions = message_times_.buckets(); }

 private:
  struct ConnectedEnd : LinkPlan {
    LinkEnd* link;
    RemoteMemory peer_mailbox;
    std::uint32_t mtu = 0;
  };

  const std::string& peer_name(const ConnectedEnd& end) const {
    return rank_names_.at(end.key.peer);
  }

  Route route(const ConnectedEnd& end, std::size_t queue_pair) const {
    const bool sends = end.role == Role::sender;
    return route_from(device_.port(), sends ? data_dscp_ : settings_.credit_dscp,
                      settings_.service_level, end.flow_labels[queue_pair]);
  }

  void handle(const ibv_wc& completion, Time now) {
    if (completion.status != IBV_WC_SUCCESS) {
      fail_on_completion(completion, device_,
                         peer_name(ends_[RequestTag::from_id(completion.wr_id).link]));
    }
    RequestTag& request = RequestTag::from_id(completion.wr_id);
    if (request.kind == RequestKind::arrival) {
      static_cast<VerbsReceiveLink::QpReceiver&>(request).on_arrival(
          collectives::ImmData(ntohl(completion.imm_data)));
    } else if (request.kind == RequestKind::data) {
      on_delivered(static_cast<VerbsSendLink::Slot&>(request), now);
    } else {
      handle_other(request, completion, now);
    }
  }

  void on_delivered(VerbsSendLink::Slot& slot, Time now) {
    slot.on_delivered();
    if (slot.sent_at != kNever) {
      message_times_.record(now - slot.sent_at);
    }
  }

  // Not inlined, so that the loop over a ring's completions keeps its values in registers.
  [[gnu::noinline]] void handle_other(RequestTag& request, const ibv_wc& completion, Time now) {
    if (request.kind == RequestKind::data_part) {
      if (auto& slot = static_cast<VerbsSendLink::Slot&>(request); --slot.undelivered_parts == 0) {
        on_delivered(slot, now);
      }
    } else if (request.kind == RequestKind::unordered_arrival) {
      static_cast<VerbsReceiveLink::QpReceiver&>(request).on_unordered_arrival(
          collectives::ImmData(ntohl(completion.imm_data)));
    } else if (request.kind == RequestKind::credit) {
      static_cast<VerbsReceiveLink::CreditSender&>(request).on_delivered();
    } else {
      on_greeted(request.link);
    }
  }

  void on_greeted(std::size_t number) {
    const ConnectedEnd& end = ends_[number];
    --pending_greetings_;
    end.link->on_greeted();
    if (end.role == Role::receiver && end.link->connected()) {
      inbound_[number - outbound_.size()]->begin_granting();
    }
  }

  const Device& device_;
  VerbsSettings settings_;
  Dscp data_dscp_;
  std::uint32_t rank_;
  std::vector<std::string> rank_names_;

  // Declared before the links, so that it outlives their queue pairs.
  CompletionQueue completions_;
  std::vector<std::unique_ptr<VerbsSendLink>> outbound_;
  std::vector<std::unique_ptr<VerbsReceiveLink>> inbound_;
  std::vector<ConnectedEnd> ends_;
  std::size_t pending_greetings_;
  std::size_t greetings_ = pending_greetings_;

  Window window_;
  Histogram message_times_;
};

}  // namespace

std::unique_ptr<collectives::Transport> make_transport(const Device& device,
                                                       const Assignment& assignment,
                                                       const collectives::Schedule& schedule) {
  const std::vector<LinkPlan> links = plan_links(assignment, schedule);
  if (device.port().nic_clock) {
    return std::make_unique<VerbsTransport<true>>(device, assignment, links);
  }
  return std::make_unique<VerbsTransport<false>>(device, assignment, links);
}

std::map<std::uint32_t, Endpoint> split_endpoint(const Endpoint& endpoint) {
  std::map<std::uint32_t, Endpoint> by_peer;
  if (!endpoint.empty()) {
    for (const QpInfo& qp_info : unpack_endpoint<QpInfo>(endpoint)) {
      const Endpoint record = pack_endpoint<QpInfo>({&qp_info, 1});
      Endpoint& part = by_peer[qp_info.link.peer];
      part.insert(part.end(), record.begin(), record.end());
    }
  }
  return by_peer;
}

}  // namespace crosstalk::rdma
