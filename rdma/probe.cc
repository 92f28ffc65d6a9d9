#include "rdma/probe.h"

#include <fcntl.h>

#include "core/util/random.h"
#include "rdma/completions.h"
#include "rdma/memory.h"
#include "rdma/queue_pair.h"
#include "rdma/resolution.h"

namespace crosstalk::rdma {
namespace {

constexpr Bytes kPingBytes = 64;
// The peer always has at least this many receives posted.
constexpr std::int64_t kMaxInFlight = QueuePair::kReceiveBatch;

// Each rank pings its next neighbour and answers its previous one.
enum Side : std::uint8_t { kPinging, kAnswering };

struct ProbeQpInfo {
  QueuePairAddress address;
  std::uint32_t padding = 0;
  RemoteMemory mailbox;
};

using Channel = Owned<ibv_comp_channel, ibv_destroy_comp_channel>;

Channel open_channel(const Device& device) {
  Channel channel{ibv_create_comp_channel(&device.context())};
  if (!channel) {
    device.fail_to("create a completion channel", errno);
  }
  ::fcntl(channel->fd, F_SETFL, O_NONBLOCK);
  return channel;
}

// A queue pair to one neighbour. Writes arrive in order, so counting them matches each answer to
// its ping.
struct ProbeEnd {
  ProbeEnd(const Device& device, ibv_cq& completions, Side side, std::uint32_t peer_rank)
      : queue_pair(device, completions, 0),
        peer(peer_rank),
        greeting{RequestKind::greeting, side},
        delivery{RequestKind::data, side},
        arrival{RequestKind::arrival, side} {
    queue_pair.begin_receiving(arrival);
  }

  bool has_room() const { return sent - delivered < QueuePair::kSendDepth; }

  QueuePair queue_pair;
  std::uint32_t peer;
  RequestTag greeting;
  RequestTag delivery;
  RequestTag arrival;
  RemoteMemory mailbox;
  bool greeted = false;
  std::int64_t sent = 0;
  std::int64_t delivered = 0;
  std::int64_t arrived = 0;
};

class Probe final : public Workload {
 public:
  Probe(const Device& device, const Assignment& assignment)
      : device_(device),
        interval_(std::get<ProbeSpec>(assignment.workload.spec).every),
        dscp_(assignment.workload.dscp),
        settings_{.service_level = std::get<ProbeSpec>(assignment.workload.spec).service_level},
        seed_(derive_seed(assignment.seed, assignment.rank)),
        rank_names_(assignment.rank_names),
        channel_(open_channel(device)),
        completions_(device, 2 * (QueuePair::kSendDepth + QueuePair::kReceiveDepth),
                     channel_.get()),
        mailbox_(device, 2 * kPingBytes, {.remote_write = true}),
        ends_{ProbeEnd(device, completions_.queue(), kPinging, neighbour(assignment, 1)),
              ProbeEnd(device, completions_.queue(), kAnswering, neighbour(assignment, -1))},
        samples_(seed_, assignment.workload.max_samples) {}

  Endpoint endpoint() const override {
    std::array<ProbeQpInfo, 2> qp_infos{};
    for (const Side side : {kPinging, kAnswering}) {
      qp_infos[side] = {.address = ends_[side].queue_pair.address(),
                        .mailbox = {mailbox_.address(kPingBytes), mailbox_.remote_key()}};
    }
    return pack_endpoint<ProbeQpInfo>(qp_infos);
  }

  void set_peers(std::span<const Endpoint> ranks) override {
    std::vector<QueuePair::Connection> connections;
    for (const Side side : {kPinging, kAnswering}) {
      ProbeEnd& end = ends_[side];
      const ProbeQpInfo qp_info = unpack_endpoint<ProbeQpInfo>(ranks[end.peer]).at(1 - side);
      end.mailbox = qp_info.mailbox;
      connections.push_back({&end.queue_pair, qp_info.address,
                             route_from(device_.port(), dscp_, settings_.service_level,
                                        random_flow_labels(seed_, side, end.peer, 1).front()),
                             rank_names_.at(end.peer)});
    }
    QueuePair::connect(connections, settings_, Clock::now() + kResolutionTimeout);
  }

  void connect() override {
    for (ProbeEnd& end : ends_) {
      write(end, end.greeting, IBV_WR_RDMA_WRITE);
    }
  }

  std::string describe_unconnected() const override {
    return fmt::format(
        "{} did not acknowledge an RDMA write from {} ({}); check that the two ports can ping each "
        "other",
        rank_names_.at(ends_[ends_[kPinging].greeted ? kAnswering : kPinging].peer),
        device_.port().rdma_device, device_.port().address);
  }

  void start(const Window& window) override { window_ = window; }

  void stop(Time now) override {
    const ProbeEnd& end = ends_[kPinging];
    for (auto ping = end.arrived; due(ping) < std::min(now, window_.end); ++ping) {
      record(ping, ping < end.sent ? began_[ping % kMaxInFlight] : due(ping), now, false);
    }
    stopped_ = true;
  }

  bool poll(Time now) override {
    consume_event();
    polled_since_arming_ = true;
    bool progressed = completions_.poll([this](const ibv_wc& done, Time at) { handle(done, at); });
    for (ProbeEnd& end = ends_[kAnswering]; end.sent < end.arrived && end.has_room();
         progressed = true) {
      send(end);
    }
    for (ProbeEnd& end = ends_[kPinging]; next_ping() <= now; progressed = true) {
      // A ping that was delayed by a stalled fabric is timed from when it was due, to avoid
      // coordinated omission. A ping that was delayed only by this thread is timed from now.
      began_[end.sent % kMaxInFlight] =
          due(end.sent) < blocked_until_ ? due(end.sent) : Clock::now();
      send(end);
    }
    return progressed;
  }

  // Only a thread that is about to sleep calls this, so a spinning thread never pays for completion
  // events.
  Wakeup wakeup() const override {
    if (!std::exchange(armed_, true)) {
      ibv_req_notify_cq(&completions_.queue(), 0);
      polled_since_arming_ = false;
    }
    // A completion from before the queue was armed raises no event, so the thread must poll once
    // more before it sleeps.
    return {channel_->fd, polled_since_arming_ ? next_ping() : Time::min()};
  }

  WorkloadState state() const override {
    const ProbeEnd& end = ends_[kPinging];
    if (stopped_ && end.arrived == end.sent) {
      return WorkloadState::drained;
    }
    if (window_.end != kNever && due(end.arrived) >= window_.end) {
      return WorkloadState::settled;
    }
    return end.greeted && ends_[kAnswering].greeted ? WorkloadState::connected
                                                    : WorkloadState::connecting;
  }

  Bytes bytes_received() const override {
    return kPingBytes * (ends_[kPinging].arrived + ends_[kAnswering].arrived);
  }

  RankResult result() const override {
    RankResult result = samples_.result();
    result.counters.started = ends_[kPinging].sent;
    result.counters.bytes_sent =
        std::int64_t{kPingBytes} * (ends_[kPinging].sent + ends_[kAnswering].sent);
    result.counters.bytes_received = static_cast<std::int64_t>(bytes_received());
    return result;
  }

 private:
  static std::uint32_t neighbour(const Assignment& assignment, int step) {
    const auto ranks = std::ssize(assignment.workload.ranks);
    return static_cast<std::uint32_t>((assignment.rank + ranks + step) % ranks);
  }

  Time due(std::int64_t ping) const {
    return window_.start == kNever ? kNever : window_.start + ping * interval_;
  }

  bool is_blocked() const {
    const ProbeEnd& end = ends_[kPinging];
    return end.sent - end.arrived == kMaxInFlight || !end.has_room();
  }

  Time next_ping() const { return stopped_ || is_blocked() ? kNever : due(ends_[kPinging].sent); }

  void consume_event() {
    ibv_cq* queue = nullptr;
    void* owner = nullptr;
    if (armed_ && ibv_get_cq_event(channel_.get(), &queue, &owner) == 0) {
      ibv_ack_cq_events(queue, 1);
      armed_ = false;
    }
  }

  void write(ProbeEnd& end, const RequestTag& tag, ibv_wr_opcode opcode) {
    WriteRequest write;
    write.prepare(tag, opcode, IBV_SEND_SIGNALED, mailbox_.sge(0, kPingBytes));
    write.set_target(end.mailbox.address, end.mailbox.key);
    QueuePair::Batch batch;
    batch.add(write);
    batch.post(end.queue_pair);
  }

  void send(ProbeEnd& end) {
    write(end, end.delivery, IBV_WR_RDMA_WRITE_WITH_IMM);
    ++end.sent;
  }

  void handle(const ibv_wc& completion, Time at) {
    const RequestTag& request = RequestTag::from_id(completion.wr_id);
    ProbeEnd& end = ends_.at(request.link);
    if (completion.status != IBV_WC_SUCCESS) {
      fail_on_completion(completion, device_, rank_names_.at(end.peer));
    }
    blocked_until_ = is_blocked() ? at : blocked_until_;
    if (request.kind == RequestKind::greeting) {
      end.greeted = true;
    } else if (request.kind == RequestKind::data) {
      ++end.delivered;
    } else {
      end.queue_pair.on_received();
      if (request.link == kPinging && !stopped_) {
        record(end.arrived, began_[end.arrived % kMaxInFlight], at, true);
      }
      ++end.arrived;
    }
  }

  void record(std::int64_t ping, Time began, Time ended, bool finished) {
    if (window_.contains(due(ping))) {
      samples_.record({ping, began - window_.begin, ended - began, finished});
    }
  }

  const Device& device_;
  Nanos interval_;
  Dscp dscp_;
  VerbsSettings settings_;
  std::uint64_t seed_;
  std::vector<std::string> rank_names_;

  Channel channel_;  // Each of these four members must outlive the ones after it.
  CompletionQueue completions_;
  MemoryRegion mailbox_;
  std::array<ProbeEnd, 2> ends_;

  Window window_{kNever, kNever, kNever};
  SampleLog samples_;
  std::array<Time, kMaxInFlight> began_{};
  Time blocked_until_ = Time::min();
  bool stopped_ = false;
  mutable bool armed_ = false;
  mutable bool polled_since_arming_ = false;
};

}  // namespace

std::unique_ptr<Workload> make_probe(const Device& device, const Assignment& assignment) {
  return std::make_unique<Probe>(device, assignment);
}

}  // namespace crosstalk::rdma
