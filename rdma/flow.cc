#include "rdma/flow.h"

#include <deque>

#include "rdma/completions.h"
#include "rdma/memory.h"
#include "rdma/queue_pair.h"
#include "rdma/resolution.h"

namespace crosstalk::rdma {
namespace {

constexpr Bytes kFlowGreetingBytes = 64;
// A lost packet is sent again after about a second, so that a lossy path still connects in time.
constexpr VerbsSettings kFlowSettings{.timeout = 18};

struct FlowQpInfo {
  QueuePairAddress address;
  std::uint32_t padding = 0;
  RemoteMemory buffer;
};

class RdmaFlowEnd final : public FlowEnd {
 public:
  RdmaFlowEnd(const Device& device, const SteadyFlow& steady_flow, const Assignment& assignment)
      : FlowEnd(steady_flow, assignment),
        device_(device),
        peer_name_(assignment.rank_names.at(peer())),
        completions_(device, std::size_t{steady_flow.window} + steady_flow.queue_pairs),
        buffer_(device, steady_flow.message, {.remote_write = !sends(), .relaxed_ordering = true}) {
    for (std::uint32_t count = 0; count < steady_flow.queue_pairs; ++count) {
      queue_pairs_.emplace_back(device, completions_.queue(), 0);
    }
  }

  Endpoint endpoint() const override {
    std::vector<FlowQpInfo> qp_infos;
    qp_infos.reserve(queue_pairs_.size());
    for (const QueuePair& queue_pair : queue_pairs_) {
      qp_infos.push_back(
          {.address = queue_pair.address(), .buffer = {buffer_.address(), buffer_.remote_key()}});
    }
    return pack_endpoint<FlowQpInfo>(qp_infos);
  }

  void set_peers(std::span<const Endpoint> ranks) override {
    const std::vector<FlowQpInfo> qp_infos = unpack_endpoint<FlowQpInfo>(ranks[peer()]);
    peer_buffer_ = qp_infos.front().buffer;
    std::vector<QueuePair::Connection> connections;
    connections.reserve(queue_pairs_.size());
    for (QueuePair& queue_pair : queue_pairs_) {
      connections.push_back({&queue_pair, qp_infos.at(connections.size()).address,
                             route_from(device_.port(), flow().dscp, 0, flow().label), peer_name_});
    }
    QueuePair::connect(connections, kFlowSettings, Clock::now() + kResolutionTimeout);
  }

  std::string describe_unconnected() const override {
    return fmt::format("{} did not acknowledge an RDMA write from {} ({})", peer_name_,
                       device_.port().rdma_device, device_.port().address);
  }

 private:
  std::uint32_t peer() const { return sends() ? kReceiver : kSender; }

  void open() override {
    for (std::size_t index = 0; sends() && index < queue_pairs_.size(); ++index) {
      write(greeting_, kFlowGreetingBytes);
    }
  }

  bool is_open() const override { return greeted_ == queue_pairs_.size(); }
  void send_message() override { write(data_, flow().message); }

  bool exchange(Time now) override {
    return sends() && completions_.poll([&](const ibv_wc& completion, Time /*at*/) {
      if (completion.status != IBV_WC_SUCCESS) {
        fail_on_completion(completion, device_, peer_name_);
      }
      if (completion.wr_id == greeting_.id()) {
        ++greeted_;
      } else {
        on_acknowledged(1, now);
      }
    });
  }

  Wakeup transport_wakeup() const override { return {}; }

  // The queue pairs take turns.
  void write(const RequestTag& tag, Bytes size) {
    WriteRequest request;
    request.prepare(tag, IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED, buffer_.sge(0, size));
    request.set_target(peer_buffer_.address, peer_buffer_.key);
    QueuePair::Batch batch;
    batch.add(request);
    batch.post(queue_pairs_[writes_++ % queue_pairs_.size()]);
  }

  const Device& device_;
  std::string peer_name_;
  CompletionQueue completions_;  // Each of these three members must outlive the ones after it.
  MemoryRegion buffer_;
  std::deque<QueuePair> queue_pairs_;
  RemoteMemory peer_buffer_;
  RequestTag greeting_{RequestKind::greeting};
  RequestTag data_{RequestKind::data};
  std::size_t greeted_ = 0;
  std::size_t writes_ = 0;
};

}  // namespace

static_assert(kMaxFlowWindow <= QueuePair::kSendDepth, "one queue pair may hold the whole window");

std::unique_ptr<Workload> make_flow_end(const Device& device, const SteadyFlow& flow,
                                        const Assignment& assignment) {
  return std::make_unique<RdmaFlowEnd>(device, flow, assignment);
}

}  // namespace crosstalk::rdma
