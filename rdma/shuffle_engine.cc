#include "rdma/shuffle_engine.h"

#include <algorithm>
#include <atomic>
#include <deque>

#include "rdma/completions.h"
#include "rdma/memory.h"
#include "rdma/queue_pair.h"
#include "rdma/resolution.h"

namespace crosstalk::rdma {
namespace {

constexpr std::size_t kBatchesInFlight = 4;
// One more request of each batch writes the total.
constexpr std::size_t kWritesPerBatch = QueuePair::kSendDepth / kBatchesInFlight - 1;
constexpr Bytes kMaxBatchBytes = kMiB;
constexpr std::uint64_t kClosed = std::uint64_t{1} << 63;

// The receiver learns of a batch only when it ends, so on a slow link the batches are small.
Bytes batch_bytes_for(const Port& port) {
  return port.link_rate ? std::clamp(static_cast<Bytes>(bytes_in(100us, *port.link_rate)),
                                     16 * kKiB, kMaxBatchBytes)
                        : kMaxBatchBytes;
}

// One stream's part of the mailbox. Each value is a total of bytes, perhaps with kClosed.
struct alignas(kCacheLine) StreamTotals {
  std::uint64_t received = 0;
  std::array<std::uint64_t, kBatchesInFlight> sending{};
};

// An endpoint has one of these for each stream.
struct StreamInfo {
  StreamKey key;
  std::uint32_t is_outgoing = 0;
  QueuePairAddress address;
  RemoteMemory buffer;
  RemoteMemory total;
};

class RdmaEngine final : public etl::Engine {
 public:
  RdmaEngine(const Device& device, const Assignment& assignment,
             std::span<const StreamKey> outgoing, std::span<const StreamKey> incoming)
      : device_(device),
        assignment_(assignment),
        batch_bytes_(batch_bytes_for(device.port())),
        write_bytes_(assignment.workload.shuffle()->block.value_or(kMaxBatchBytes)),
        completions_(device, (outgoing.size() + incoming.size() + 1) * (kBatchesInFlight + 1)),
        buffer_(device, kMaxBatchBytes, {.remote_write = true, .relaxed_ordering = true}),
        mailbox_(device, (outgoing.size() + incoming.size() + 1) * sizeof(StreamTotals),
                 {.remote_write = true}) {
    for (const bool is_outgoing : {true, false}) {
      for (const StreamKey& key : is_outgoing ? outgoing : incoming) {
        streams_.emplace_back(*this, key, is_outgoing, static_cast<std::uint32_t>(streams_.size()));
      }
    }
    events_.reserve(streams_.size());
  }

  Endpoint endpoint() const override {
    std::vector<StreamInfo> infos;
    infos.reserve(streams_.size());
    for (const Stream& stream : streams_) {
      infos.push_back({stream.key,
                       stream.is_outgoing ? 1U : 0U,
                       stream.queue_pair.address(),
                       {buffer_.address(), buffer_.remote_key()},
                       {mailbox_.address(stream.offset()), mailbox_.remote_key()}});
    }
    return pack_endpoint<StreamInfo>(infos);
  }

  void set_peers(std::span<const Endpoint> ranks) override {
    std::vector<QueuePair::Connection> connections;
    for (Stream& stream : streams_) {
      for (const StreamInfo& info : unpack_endpoint<StreamInfo>(ranks[stream.key.peer])) {
        if (info.key == StreamKey{assignment_.rank, stream.key.index} &&
            (info.is_outgoing != 0) != stream.is_outgoing) {
          stream.peer = info;
          connections.push_back(
              {&stream.queue_pair, info.address, route_of(stream), peer_name(stream)});
        }
      }
    }
    QueuePair::connect(connections, {}, Clock::now() + kResolutionTimeout);
  }

  // The acknowledgement of a full packet proves the path, and that the peer is part of the run.
  void connect() override {
    for (Stream& stream : streams_) {
      QueuePair::Batch batch;
      batch.add(prepare(
          0, stream.greeting, IBV_SEND_SIGNALED,
          buffer_.sge(0, mtu_bytes(path_mtu(stream.queue_pair.address(), stream.peer.address))),
          stream.peer.buffer));
      batch.post(stream.queue_pair);
    }
  }

  bool connected() const override { return greeted_ == streams_.size(); }
  std::size_t connections_made() const override { return greeted_; }
  std::string describe_unconnected() const override {
    const auto stream = std::ranges::find(streams_, false, &Stream::greeted);
    return stream == streams_.end()
               ? ""
               : fmt::format(
                     "{} did not acknowledge an RDMA write from {} ({}); `crosstalk doctor` finds "
                     "the port at fault",
                     peer_name(*stream), device_.port().rdma_device, device_.port().address);
  }

  void send(std::size_t stream, Bytes bytes) override { streams_[stream].unsent += bytes; }
  Bytes unsent(std::size_t stream) const override { return streams_[stream].unsent; }
  void close(std::size_t stream) override { streams_[stream].close_is_due = true; }

  etl::PollResult poll(Time /*now*/) override {
    bool worked =
        completions_.poll([this](const ibv_wc& completion, Time) { complete(completion); });
    events_.clear();
    for (Stream& stream : streams_) {
      read_total(stream);
      while ((stream.unsent > 0 || stream.close_is_due) && stream.greeted &&
             stream.batches_posted - stream.batches_completed < kBatchesInFlight) {
        post_batch(stream);
        worked = true;
      }
    }
    return {worked || !events_.empty(), events_};
  }

  // A plain write raises no event at its target, so this engine must be polled.
  Wakeup wakeup() const override { return {}; }
  // The NIC retransmits by itself, which its own counters show.
  Bytes bytes_lost() const override { return 0; }

 private:
  struct Stream {
    Stream(const RdmaEngine& engine, StreamKey stream_key, bool outgoing, std::uint32_t number)
        : key(stream_key),
          is_outgoing(outgoing),
          greeting{RequestKind::greeting, number},
          batch{RequestKind::data, number},
          queue_pair(engine.device_, engine.completions_.queue(), 0) {}

    Bytes offset() const { return batch.link * sizeof(StreamTotals); }

    StreamKey key;
    bool is_outgoing;
    RequestTag greeting;
    RequestTag batch;
    QueuePair queue_pair;
    StreamInfo peer;
    bool greeted = false;
    bool close_is_due = false;
    Bytes unsent = 0;
    Bytes sent = 0;
    std::uint64_t last_total = 0;
    std::uint64_t batches_posted = 0;
    std::uint64_t batches_completed = 0;
  };

  const std::string& peer_name(const Stream& stream) const {
    return assignment_.rank_names.at(stream.key.peer);
  }

  Route route_of(const Stream& stream) const {
    const std::uint64_t seed = derive_seed(assignment_.seed, stream.is_outgoing ? 0 : 1);
    const auto labels =
        random_flow_labels(seed, assignment_.rank, stream.key.peer, stream.key.index + 1);
    return route_from(device_.port(), assignment_.workload.dscp, 0, labels.back());
  }

  StreamTotals& totals_of(const Stream& stream) const {
    return *reinterpret_cast<StreamTotals*>(mailbox_.data() + stream.offset());
  }

  WriteRequest& prepare(std::size_t number, const RequestTag& tag, unsigned flags,
                        const ibv_sge& source, const RemoteMemory& target) {
    WriteRequest& write = writes_.at(number);
    write.prepare(tag, IBV_WR_RDMA_WRITE, flags, source);
    write.set_target(target.address, target.key);
    return write;
  }

  void post_batch(Stream& stream) {
    QueuePair::Batch batch;
    Bytes room = batch_bytes_;
    // A block that fits in a batch is never divided between two.
    for (std::size_t number = 0; number < kWritesPerBatch && stream.unsent > 0; ++number) {
      const Bytes size = std::min({stream.unsent, write_bytes_, batch_bytes_});
      if (size > room) {
        break;
      }
      batch.add(prepare(number, stream.batch, 0, buffer_.sge(0, size), stream.peer.buffer));
      room -= size;
      stream.unsent -= size;
      stream.sent += size;
    }
    const bool closes = stream.unsent == 0 && std::exchange(stream.close_is_due, false);
    const std::size_t slot = stream.batches_posted++ % kBatchesInFlight;
    totals_of(stream).sending.at(slot) = stream.sent | (closes ? kClosed : 0);
    const Bytes offset = stream.offset() + offsetof(StreamTotals, sending) + slot * sizeof(Bytes);
    batch.add(prepare(kWritesPerBatch, stream.batch, IBV_SEND_SIGNALED,
                      mailbox_.sge(offset, sizeof(Bytes)), stream.peer.total));
    batch.post(stream.queue_pair);
  }

  void complete(const ibv_wc& completion) {
    const RequestTag& tag = RequestTag::from_id(completion.wr_id);
    Stream& stream = streams_[tag.link];
    if (completion.status != IBV_WC_SUCCESS) {
      fail_on_completion(completion, device_, peer_name(stream));
    }
    if (tag.kind == RequestKind::greeting) {
      stream.greeted = true;
      ++greeted_;
    } else {
      ++stream.batches_completed;
    }
  }

  // A total that is read while it is being written could mix old and new bytes, so it counts only
  // if two reads agree and it has grown.
  void read_total(Stream& stream) {
    const std::atomic_ref received(totals_of(stream).received);
    const std::uint64_t total = received.load(std::memory_order_acquire);
    if (total > stream.last_total && total == received.load(std::memory_order_acquire)) {
      events_.push_back(
          {stream.batch.link, (total & ~kClosed) - stream.last_total, total >= kClosed});
      stream.last_total = total;
    }
  }

  const Device& device_;
  Assignment assignment_;
  Bytes batch_bytes_;
  Bytes write_bytes_;
  CompletionQueue completions_;  // Each of these four members must outlive the ones after it.
  MemoryRegion buffer_;
  MemoryRegion mailbox_;
  std::deque<Stream> streams_;
  std::array<WriteRequest, kWritesPerBatch + 1> writes_;
  std::vector<etl::ReceiveEvent> events_;
  std::size_t greeted_ = 0;
};

}  // namespace

std::unique_ptr<etl::Engine> make_shuffle_engine(const Device& device, const Assignment& assignment,
                                                 std::span<const StreamKey> outgoing,
                                                 std::span<const StreamKey> incoming) {
  return std::make_unique<RdmaEngine>(device, assignment, outgoing, incoming);
}

}  // namespace crosstalk::rdma
