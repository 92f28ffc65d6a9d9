#include "rdma/path_check.h"

#include "core/runtime/path_check.h"
#include "rdma/completions.h"
#include "rdma/memory.h"
#include "rdma/queue_pair.h"

namespace crosstalk::rdma {
namespace {

constexpr std::uint32_t kQueueKey = 0x5854414c;
constexpr std::size_t kSends = 16;
constexpr std::size_t kReceives = 64;
// A receive begins with room for an IPv6 header. An IPv4 header lies in its second half.
constexpr Bytes kHeaderRoom = 40;
constexpr Bytes kSlotBytes = kHeaderRoom + mtu_bytes(IBV_MTU_4096);

struct CheckQpInfo {
  QueuePairAddress address;
  std::uint32_t unused = 0;
  std::uint64_t token = 0;
};

class DatagramCheck final : public PathCheck {
 public:
  DatagramCheck(const Device& device, const Assignment& assignment, std::uint32_t reach)
      : PathCheck(assignment, reach),
        device_(device),
        route_(
            route_from(device.port(), assignment.workload.dscp, assignment.workload.service_level(),
                       draw_labels(assignment.seed, assignment.rank, assignment.rank, 1).front())),
        completions_(device, kReceives + kSends),
        slots_(device, (kReceives + kSends) * kSlotBytes, {.incoming = true}) {
    open_queue_pair();
    for (std::size_t slot = 0; slot < kReceives; ++slot) {
      post_receive(slot);
    }
  }

  Endpoint endpoint() const override {
    return pack_endpoint<CheckQpInfo>(
        std::array{CheckQpInfo{.address = own_address(), .token = token()}});
  }

  void learn(std::span<const Endpoint> ranks) override {
    for (const std::uint32_t target : targets()) {
      const CheckQpInfo qp_info = unpack_endpoint<CheckQpInfo>(ranks[target]).front();
      ibv_qp_attr path = path_to(own_address(), qp_info.address, route_);
      // This fails if the peer does not answer ARP, and the peer then reports that nothing came.
      if (ibv_ah* handle = ibv_create_ah(&device_.protection_domain(), &path.ah_attr)) {
        peers_.push_back(
            {qp_info, mtu_bytes(path.path_mtu), Owned<ibv_ah, ibv_destroy_ah>{handle}});
      }
    }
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
                            .cap = {.max_send_wr = kSends,
                                    .max_recv_wr = kReceives,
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
      ibv_qp_attr attributes{.qp_state = state, .qkey = kQueueKey, .port_num = route_.port};
      cause =
          cause != 0 ? cause : ibv_modify_qp(queue_pair_.get(), &attributes, mask | IBV_QP_STATE);
    }
    if (cause != 0) {
      device_.fail_to("open a datagram queue pair, which plan.check_paths needs", cause);
    }
  }

  void post_receive(std::size_t slot) {
    ibv_sge room = slots_.piece(slot * kSlotBytes, kSlotBytes);
    ibv_recv_wr request{.wr_id = slot, .sg_list = &room, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    if (const int cause = ibv_post_recv(queue_pair_.get(), &request, &refused)) {
      device_.fail_to("post a receive", cause);
    }
  }

  void send(const Peer& peer, Bytes size) {
    const std::size_t slot = kReceives + sent_++ % kSends;
    const Stamp stamp = stamp_for(peer.qp_info.token);
    std::memcpy(slots_.data() + slot * kSlotBytes, &stamp, sizeof stamp);
    ibv_sge source = slots_.piece(slot * kSlotBytes, size);
    ibv_send_wr request{.wr_id = slot, .sg_list = &source, .num_sge = 1, .opcode = IBV_WR_SEND};
    request.wr.ud = {peer.handle.get(), peer.qp_info.address.number, kQueueKey};
    ibv_send_wr* refused = nullptr;
    if (const int cause = ibv_post_send(queue_pair_.get(), &request, &refused)) {
      device_.fail_to("send a datagram", cause);
    }
  }

  void try_again() override {
    next_datagram_ = next_datagram_ < 2 * peers_.size() ? next_datagram_ : 0;
  }

  bool exchange() override {
    const bool moved = completions_.poll([this](const ibv_wc& done, Time) { handle(done); });
    for (; next_datagram_ < 2 * peers_.size() && sent_ - left_ < kSends; ++next_datagram_) {
      const Peer& peer = peers_[next_datagram_ / 2];
      send(peer, next_datagram_ % 2 == 0 ? sizeof(Stamp) : peer.mtu);
    }
    return moved;
  }

  void handle(const ibv_wc& completion) {
    if (completion.status != IBV_WC_SUCCESS) {
      fail_on(completion, device_, "a peer");
    }
    if (completion.wr_id >= kReceives) {
      ++left_;
      return;
    }
    const std::span slot{
        reinterpret_cast<const std::uint8_t*>(slots_.data()) + completion.wr_id * kSlotBytes,
        kSlotBytes};
    Stamp stamp;
    std::memcpy(&stamp, &slot[kHeaderRoom], sizeof stamp);
    const Port& port = device_.port();
    note(stamp, completion.byte_len > kHeaderRoom + sizeof stamp,
         port.infiniband ? std::nullopt
                         : dscp_in_header(slot.subspan(port.ipv6 ? 0 : kHeaderRoom / 2)));
    post_receive(completion.wr_id);
  }

  const Device& device_;
  Route route_;
  Completions completions_;  // This and the next two outlive the queue pair.
  Memory slots_;
  std::vector<Peer> peers_;
  Owned<ibv_qp, ibv_destroy_qp> queue_pair_;
  std::size_t next_datagram_ = 0;  // Of this try: a small and a full one for each peer.
  std::size_t sent_ = 0;
  std::size_t left_ = 0;
};

}  // namespace

std::unique_ptr<Workload> make_path_check(const Device& device, const Assignment& assignment,
                                          std::uint32_t reach) {
  return std::make_unique<DatagramCheck>(device, assignment, reach);
}

}  // namespace crosstalk::rdma
