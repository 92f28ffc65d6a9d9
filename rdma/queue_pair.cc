#include "rdma/queue_pair.h"

#include "core/model/nic_drivers.h"
#include "core/util/error.h"
#include "core/util/random.h"
#include "rdma/resolution.h"

namespace crosstalk::rdma {
namespace {

constexpr std::uint32_t kPsnMask = 0xffffff;
constexpr std::uint8_t kRetryForever = 7;

}  // namespace

void WriteRequest::prepare(const RequestTag& tag, ibv_wr_opcode opcode, unsigned flags,
                           const ibv_sge& source) {
  request.wr_id = tag.id();
  request.opcode = opcode;
  request.send_flags = flags;
  from = source;
  set_length(source.length);
}

QueuePairAddress address_of(const Device& device, const ibv_qp& queue_pair) {
  return {.gid = {std::to_array(device.gid().raw)},
          .lid = device.attributes().lid,
          .needs_global_route = device.attributes().flags & std::uint32_t{IBV_QPF_GRH_REQUIRED},
          .mtu = device.attributes().active_mtu,
          .number = queue_pair.qp_num};
}

QueuePair::QueuePair(const Device& device, ibv_cq& completions, std::uint32_t inline_bytes)
    : device_(device) {
  if (has_limit(device.port(), DriverLimit::corrupts_inline_writes)) {
    inline_bytes = 0;
  }
  ibv_qp_init_attr wanted{};
  wanted.send_cq = &completions;
  wanted.recv_cq = &completions;
  wanted.cap = {.max_send_wr = kSendDepth,
                .max_recv_wr = kReceiveDepth,
                .max_send_sge = 1,
                .max_recv_sge = 1,
                .max_inline_data = inline_bytes};
  wanted.qp_type = IBV_QPT_RC;
  queue_pair_.reset(ibv_create_qp(&device.protection_domain(), &wanted));
  supports_inline_ = queue_pair_ && inline_bytes > 0;
  // Verbs has no query for the inline limit. Asking for too much fails, so retry without.
  if (!queue_pair_ && inline_bytes > 0) {
    wanted.cap.max_inline_data = 0;
    queue_pair_.reset(ibv_create_qp(&device.protection_domain(), &wanted));
  }
  if (!queue_pair_) {
    device.fail_to("create a queue pair", errno);
  }

  ibv_qp_attr initial{};
  initial.qp_state = IBV_QPS_INIT;
  initial.pkey_index = device.port().pkey_index;
  initial.port_num = device.port().rdma_port;
  initial.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
  modify(initial, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, "initialise a queue pair");

  address_ = address_of(device, *queue_pair_);
  address_.first_psn = static_cast<std::uint32_t>(secure_random_number() & kPsnMask);
  if (ibv_ece ece{}; ibv_query_ece(queue_pair_.get(), &ece) == 0) {
    address_.ece_vendor = ece.vendor_id;
    address_.ece_options = ece.options;
  }
}

void QueuePair::connect(std::span<const Connection> connections, const VerbsSettings& settings,
                        Time deadline) {
  for (const Connection& connection : settings.ece ? connections : connections.first(0)) {
    connection.queue_pair->use_ece(connection);
  }
  const std::vector<int> results = resolve_all(connections.size(), deadline, [&](std::size_t at) {
    return connections[at].queue_pair->make_ready_to_receive(connections[at]);
  });
  for (std::size_t index = 0; const Connection& connection : connections) {
    if (const int cause = results[index++]) {
      connection.queue_pair->device_.fail_to(
          fmt::format("find a path to {} ({})", connection.peer, connection.remote.gid.text()),
          cause);
    }
    connection.queue_pair->make_ready_to_send(settings);
  }
}

// The vendor's options can switch on adaptive routing. They are opaque, and the ends exchange only
// one offer each, so they are used only if both offers are the same.
void QueuePair::use_ece(const Connection& connection) {
  const QueuePairAddress& remote = connection.remote;
  if (remote.ece_vendor != 0 && remote.ece_vendor == address_.ece_vendor &&
      remote.ece_options == address_.ece_options) {
    ibv_ece ece{.vendor_id = remote.ece_vendor, .options = remote.ece_options};
    if (const int cause = ibv_set_ece(queue_pair_.get(), &ece); cause != 0 && cause != EOPNOTSUPP) {
      throw Error(
          Problem{fmt::format("{}: cannot agree on connection options with {}: {}",
                              device_.port().rdma_device, connection.peer, errno_text(cause)),
                  "set ece = false in the collective"});
    }
  }
}

int QueuePair::make_ready_to_receive(const Connection& connection) {
  ibv_qp_attr path = path_to(address_, connection.remote, connection.route);
  return ibv_modify_qp(queue_pair_.get(), &path,
                       IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                           IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
}

void QueuePair::make_ready_to_send(const VerbsSettings& settings) {
  ibv_qp_attr sending{};
  sending.qp_state = IBV_QPS_RTS;
  sending.sq_psn = address_.first_psn;
  sending.timeout = settings.timeout;
  sending.retry_cnt = settings.retries;
  sending.rnr_retry = kRetryForever;
  sending.max_rd_atomic = 1;
  modify(sending,
         IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
             IBV_QP_MAX_QP_RD_ATOMIC,
         "make a queue pair ready to send");
}

void QueuePair::modify(ibv_qp_attr attributes, int mask, std::string_view action) {
  if (const int cause = ibv_modify_qp(queue_pair_.get(), &attributes, mask | IBV_QP_STATE)) {
    device_.fail_to(action, cause);
  }
}

void QueuePair::begin_receiving(const RequestTag& tag) {
  receives_.assign(kReceiveBatch, {.wr_id = tag.id()});
  for (std::size_t index = 1; index < receives_.size(); ++index) {
    receives_[index - 1].next = &receives_[index];
  }
  for (std::uint32_t posted = 0; posted < kReceiveDepth; posted += kReceiveBatch) {
    post_receives();
  }
}

void QueuePair::post_receives() {
  arrivals_until_refill_ = kReceiveBatch;
  ibv_recv_wr* bad_request = nullptr;
  if (const int cause = ibv_post_recv(queue_pair_.get(), receives_.data(), &bad_request)) {
    device_.fail_to("post a receive", cause);
  }
}

}  // namespace crosstalk::rdma
