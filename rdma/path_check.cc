#include "rdma/path_check.h"

#include "core/runtime/path_check.h"
#include "rdma/completions.h"
#include "rdma/memory.h"
#include "rdma/queue_pair.h"
#include "rdma/resolution.h"

namespace crosstalk::rdma {
namespace {

constexpr std::uint32_t kQueueKey = 0x5854414c;
constexpr std::size_t kSendSlots = 16;
constexpr std::size_t kReceiveSlots = 64;
// A UD receive begins with 40 bytes for the GRH or IPv6 header. An IPv4 header is in the last 20.
constexpr Bytes kGrhBytes = 40;
constexpr Bytes kSlotBytes = kGrhBytes + mtu_bytes(IBV_MTU_4096);

// A host's checks are created together and then resolve their peers in turn. This time counts from
// their creation, so that a dead peer is not awaited again on every rail.
constexpr Nanos kCheckResolutionTimeout = 5s;

struct CheckQpInfo {
  QueuePairAddress address;
  std::uint32_t padding = 0;
  std::uint64_t token = 0;
};

class DatagramCheck final : public PathCheck {
 public:
  DatagramCheck(const Device& device, const Assignment& assignment, std::uint32_t max_targets)
      : PathCheck(assignment, max_targets),
        device_(device),
        route_(route_from(
            device.port(), assignment.workload.dscp, assignment.workload.service_level(),
            random_flow_labels(assignment.seed, assignment.rank, assignment.rank, 1).front())),
        completions_(device, kReceiveSlots + kSendSlots),
        slots_(device, (kReceiveSlots + kSendSlots) * kSlotBytes, {.remote_write = true}) {
    open_queue_pair();
    for (std::size_t slot = 0; slot < kReceiveSlots; ++slot) {
      post_receive(slot);
    }
  }

  Endpoint endpoint() const override {
    return pack_endpoint<CheckQpInfo>(
        std::array{CheckQpInfo{.address = own_address(), .token = token()}});
  }

  void set_peers(std::span<const Endpoint> ranks) override {
    for (const std::uint32_t target : targets()) {
      const CheckQpInfo qp_info = unpack_endpoint<CheckQpInfo>(ranks[target]).front();
      peers_.push_back({qp_info, mtu_bytes(path_mtu(own_address(), qp_info.address))});
    }
    resolve_all(peers_.size(), resolve_until_, [this](std::size_t index) {
      Peer& peer = peers_[index];
      ibv_qp_attr path = path_to(own_address(), peer.qp_info.address, route_);
      peer.handle.reset(ibv_create_ah(&device_.protection_domain(), &path.ah_attr));
      return peer.handle ? 0 : errno;
    });
    // A peer that never answered ARP reports that nothing arrived.
    std::erase_if(peers_, [](const Peer& peer) { return !peer.handle; });
    next_datagram_ = 2 * peers_.size();
  }

 private:
  struct Peer {
    CheckQpInfo qp_info;
    Bytes mtu = 0;
    Owned<ibv_ah, ibv_destroy_ah> handle;
  };

  QueuePairAddress own_address() const { return address_of(device_, *queue_pair_); }

  void open_queue_pair() {
    ibv_qp_init_attr wanted{.send_cq = &completions_.queue(),
                            .recv_cq = &completions_.queue(),
                            .cap = {.max_send_wr = kSendSlots,
                                    .max_recv_wr = kReceiveSlots,
                                    .max_send_sge = 1,
                                    .max_recv_sge = 1},
                            .qp_type = IBV_QPT_UD,
                            .sq_sig_all = 1};
    queue_pair_.reset(ibv_create_qp(&device_.protection_domain(), &wanted));
    int cause = queue_pair_ ? 0 : errno;
    for (const auto& [state, mask] :
         {std::pair<ibv_qp_state, int>{IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
          {IBV_QPS_RTR, 0},
          {IBV_QPS_RTS, IBV_QP_SQ_PSN}}) {
      ibv_qp_attr attributes{.qp_state = state,
                             .qkey = kQueueKey,
                             .pkey_index = device_.port().pkey_index,
                             .port_num = route_.port};
      cause =
          cause != 0 ? cause : ibv_modify_qp(queue_pair_.get(), &attributes, mask | IBV_QP_STATE);
    }
    if (cause != 0) {
      device_.fail_to("open a datagram queue pair, which plan.check_paths needs", cause);
    }
  }

  void post_receive(std::size_t slot) {
    ibv_sge buffer = slots_.sge(slot * kSlotBytes, kSlotBytes);
    ibv_recv_wr request{.wr_id = slot, .sg_list = &buffer, .num_sge = 1};
    ibv_recv_wr* bad_request = nullptr;
    if (const int cause = ibv_post_recv(queue_pair_.get(), &request, &bad_request)) {
      device_.fail_to("post a receive", cause);
    }
  }

  void send(const Peer& peer, Bytes size) {
    const std::size_t slot = kReceiveSlots + sent_++ % kSendSlots;
    const PacketHeader header = header_for(peer.qp_info.token);
    std::memcpy(slots_.data() + slot * kSlotBytes, &header, sizeof header);
    ibv_sge source = slots_.sge(slot * kSlotBytes, size);
    ibv_send_wr request{.wr_id = slot, .sg_list = &source, .num_sge = 1, .opcode = IBV_WR_SEND};
    request.wr.ud = {peer.handle.get(), peer.qp_info.address.number, kQueueKey};
    ibv_send_wr* bad_request = nullptr;
    if (const int cause = ibv_post_send(queue_pair_.get(), &request, &bad_request)) {
      device_.fail_to("send a datagram", cause);
    }
  }

  void begin_attempt() override {
    next_datagram_ = next_datagram_ < 2 * peers_.size() ? next_datagram_ : 0;
  }

  bool exchange() override {
    const bool progressed = completions_.poll([this](const ibv_wc& done, Time) { handle(done); });
    for (; next_datagram_ < 2 * peers_.size() && sent_ - completed_ < kSendSlots;
         ++next_datagram_) {
      const Peer& peer = peers_[next_datagram_ / 2];
      send(peer, next_datagram_ % 2 == 0 ? sizeof(PacketHeader) : peer.mtu);
    }
    return progressed;
  }

  void handle(const ibv_wc& completion) {
    if (completion.status != IBV_WC_SUCCESS) {
      fail_on_completion(completion, device_, "a peer");
    }
    if (completion.wr_id >= kReceiveSlots) {
      ++completed_;
      return;
    }
    const std::span slot{
        reinterpret_cast<const std::uint8_t*>(slots_.data()) + completion.wr_id * kSlotBytes,
        kSlotBytes};
    PacketHeader header;
    std::memcpy(&header, &slot[kGrhBytes], sizeof header);
    const Port& port = device_.port();
    record_arrival(header, completion.byte_len > kGrhBytes + sizeof header,
                   port.infiniband ? std::nullopt
                                   : dscp_in_header(slot.subspan(port.ipv6 ? 0 : kGrhBytes / 2)));
    post_receive(completion.wr_id);
  }

  const Device& device_;
  Route route_;
  Time resolve_until_ = Clock::now() + kCheckResolutionTimeout;
  // The completion queue, the memory and the address handles must outlive the queue pair.
  CompletionQueue completions_;
  MemoryRegion slots_;
  std::vector<Peer> peers_;
  Owned<ibv_qp, ibv_destroy_qp> queue_pair_;
  // The position in the current attempt, which sends each peer a small and a full-size datagram.
  std::size_t next_datagram_ = 0;
  std::size_t sent_ = 0;
  std::size_t completed_ = 0;
};

}  // namespace

std::unique_ptr<Workload> make_path_check(const Device& device, const Assignment& assignment,
                                          std::uint32_t max_targets) {
  return std::make_unique<DatagramCheck>(device, assignment, max_targets);
}

}  // namespace crosstalk::rdma
