#include "support/instant_verbs.h"

#include <boost/circular_buffer.hpp>
#include <infiniband/verbs.h>
#include <sys/mman.h>

#include <array>
#include <bit>
#include <chrono>
#include <cstring>
#include <utility>
#include <vector>

namespace crosstalk::test {
namespace {

struct QueuePair : ibv_qp {
  ibv_qp_cap limits{};
  boost::circular_buffer<std::uint64_t> receives;
  QueuePair* peer = nullptr;
  std::uint64_t posted = 0;
  std::uint64_t freed = 0;
  int resolutions = 0;
};

struct Completion {
  ibv_wc work_completion{};
  QueuePair* sender = nullptr;
  std::uint64_t frees_until = 0;
  std::uint64_t ticks = instant_nic().has_clock ? nic_ticks() : 0;
};

// An ibv_cq has the same layout as the start of an ibv_cq_ex, so this type serves as both.
struct CompletionQueue : ibv_cq_ex {
  boost::circular_buffer<Completion> entries;
  Completion current;
  bool has_timestamps = false;
};

CompletionQueue& fake_queue(ibv_cq* queue) { return *reinterpret_cast<CompletionQueue*>(queue); }
CompletionQueue& fake_queue(ibv_cq_ex* queue) { return *static_cast<CompletionQueue*>(queue); }

std::vector<QueuePair*>& queue_pairs() {
  static std::vector<QueuePair*> by_number;
  return by_number;
}

bool complete(ibv_cq* queue, const Completion& completion) {
  auto& entries = fake_queue(queue).entries;
  const bool has_room = !entries.full();
  entries.push_back(completion);
  return has_room;
}

int perform(QueuePair& sender, const ibv_send_wr& request) {
  InstantNic& nic = instant_nic();
  const std::uint32_t size = request.num_sge > 0 ? request.sg_list->length : 0;
  const bool inlined = (request.send_flags & IBV_SEND_INLINE) != 0;
  if (++sender.posted - sender.freed > sender.limits.max_send_wr) {
    return ENOMEM;
  }
  if ((request.num_sge > 0 && size == 0) || (inlined && size > sender.limits.max_inline_data)) {
    return EINVAL;
  }
  ++nic.writes;
  nic.inlined += inlined ? 1 : 0;
  nic.corrupted += inlined && nic.corrupts_inline_writes ? 1 : 0;
  nic.messages += request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM ? 1 : 0;
  nic.signalled += (request.send_flags & IBV_SEND_SIGNALED) != 0 ? 1 : 0;
  const PostedWrite write{&sender, sender.peer, request, size > 0 ? *request.sg_list : ibv_sge{},
                          sender.posted};
  if (nic.network) {
    nic.network(write);
    return 0;
  }
  const int cause = write.arrive();
  return cause != 0 ? cause : write.acknowledge();
}

// The instruction-count benchmark excludes the three functions whose names start with "instant_p".

int instant_post_send(ibv_qp* queue_pair, ibv_send_wr* request, ibv_send_wr** /*bad_request*/) {
  ++instant_nic().doorbells;
  int cause = 0;
  for (; request != nullptr && cause == 0; request = request->next) {
    if (instant_nic().corrupts_chained_empty_writes && request->num_sge > 0 &&
        request->next != nullptr && request->next->num_sge == 0) {
      ++instant_nic().corrupted;
    }
    cause = perform(*static_cast<QueuePair*>(queue_pair), *request);
  }
  return cause;
}

int instant_post_recv(ibv_qp* queue_pair, ibv_recv_wr* request, ibv_recv_wr** /*bad_request*/) {
  auto& receives = static_cast<QueuePair*>(queue_pair)->receives;
  for (; request != nullptr && !receives.full(); request = request->next) {
    receives.push_back(request->wr_id);
  }
  return request == nullptr ? 0 : ENOMEM;
}

int instant_poll_cq(ibv_cq* queue, int maximum, ibv_wc* work_completion) {
  auto& entries = fake_queue(queue).entries;
  int count = 0;
  for (int messages = 0; count < maximum && !entries.empty(); entries.pop_front()) {
    if (entries.front().sender == nullptr && messages++ == instant_nic().messages_per_poll) {
      break;
    }
    work_completion[count++] = entries.front().work_completion;
    if (QueuePair* sender = entries.front().sender) {
      sender->freed = entries.front().frees_until;
    }
  }
  return count;
}

int poll_next(ibv_cq_ex* handle) {
  CompletionQueue& queue = fake_queue(handle);
  if (queue.entries.empty()) {
    return ENOENT;
  }
  queue.current = queue.entries.front();
  instant_poll_cq(ibv_cq_ex_to_cq(handle), 1, &queue.current.work_completion);
  queue.wr_id = queue.current.work_completion.wr_id;
  return 0;
}

ibv_cq_ex* create_queue(ibv_context* context, ibv_cq_init_attr_ex* wanted) {
  if (std::cmp_greater(wanted->cqe, instant_nic().max_cqe)) {
    errno = EINVAL;
    return nullptr;
  }
  auto* queue =
      new CompletionQueue{{.context = context}, boost::circular_buffer<Completion>(wanted->cqe)};
  queue->start_poll = [](ibv_cq_ex* handle, ibv_poll_cq_attr*) { return poll_next(handle); };
  queue->has_timestamps = (wanted->wc_flags & IBV_WC_EX_WITH_COMPLETION_TIMESTAMP) != 0;
  queue->next_poll = poll_next;
  queue->end_poll = [](ibv_cq_ex*) {};
  queue->read_imm_data = [](ibv_cq_ex* handle) {
    return fake_queue(handle).current.work_completion.imm_data;
  };
  queue->read_byte_len = [](ibv_cq_ex* handle) {
    return fake_queue(handle).current.work_completion.byte_len;
  };
  queue->read_completion_ts = [](ibv_cq_ex* handle) { return fake_queue(handle).current.ticks; };
  return queue;
}

int describe_clock(ibv_context* /*context*/, const ibv_query_device_ex_input* /*input*/,
                   ibv_device_attr_ex* attributes, std::size_t /*size*/) {
  attributes->hca_core_clock = instant_nic().has_clock ? InstantNic::kKilohertz : 0;
  attributes->completion_timestamp_mask = InstantNic::kTickMask;
  return 0;
}

int read_clock(ibv_context* /*context*/, ibv_values_ex* values) {
  values->raw_clock = {.tv_nsec = static_cast<long>(nic_ticks())};
  return 0;
}

template <typename Fake, typename Handle>
int destroy(Handle* handle) {
  delete static_cast<Fake*>(handle);
  return 0;
}

}  // namespace

int PostedWrite::arrive() const {
  if (source.length > 0 && source.length <= instant_nic().largest_copy) {
    std::memcpy(std::bit_cast<void*>(request.wr.rdma.remote_addr),
                std::bit_cast<void*>(source.addr), source.length);
  }
  if (request.opcode != IBV_WR_RDMA_WRITE_WITH_IMM) {
    return 0;
  }
  auto& receives = static_cast<QueuePair*>(to)->receives;
  if (receives.empty()) {
    return ENOBUFS;
  }
  const Completion arrival{{.wr_id = receives.front(), .imm_data = request.imm_data}};
  receives.pop_front();
  return complete(to->recv_cq, arrival) ? 0 : EOVERFLOW;
}

int PostedWrite::acknowledge() const {
  if ((request.send_flags & IBV_SEND_SIGNALED) == 0) {
    return 0;
  }
  const Completion sent{{.wr_id = request.wr_id}, static_cast<QueuePair*>(from), number};
  return complete(from->send_cq, sent) ? 0 : EOVERFLOW;
}

std::vector<InstantNic> driver_profiles() {
  return {
      {.driver = "mlx5_core", .has_clock = true, .ece_options = [](std::uint32_t) { return 1; }},
      {.driver = "bnxt_en",
       .max_inline = 96,
       .max_cqe = 1 << 20,
       .corrupts_inline_writes = true,
       .corrupts_chained_empty_writes = true},
      {.driver = "ice", .max_inline = 48, .max_cqe = (1 << 20) - 1, .resolution_timeouts = 1},
      {.driver = "ionic", .max_inline = 44, .max_cqe = 65'435},
      {.driver = "rxe", .max_inline = 512, .max_cqe = 32'767},
      {.driver = "unheard_of",
       .corrupts_inline_writes = true,
       .corrupts_chained_empty_writes = true}};
}

InstantNic& instant_nic() {
  static InstantNic nic;
  return nic;
}

std::uint64_t nic_ticks() {
  const std::uint64_t nanos = std::chrono::steady_clock::now().time_since_epoch().count();
  return (nanos * 10 / 64 + instant_nic().tick_offset) & InstantNic::kTickMask;
}

}  // namespace crosstalk::test

using namespace crosstalk::test;

#undef ibv_query_port

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ibv_device** ibv_get_device_list(int* count) {
  static ibv_device device{.name = "instant0"};
  static std::array<ibv_device*, 2> list{&device};
  *count = 1;
  return list.data();
}
void ibv_free_device_list(ibv_device** /*list*/) {}

ibv_context* ibv_open_device(ibv_device* device) {
  auto* extended = new verbs_context{};
  extended->sz = sizeof *extended;
  extended->create_cq_ex = create_queue;
  extended->query_device_ex = describe_clock;
  extended->query_rt_values = read_clock;
  extended->context = {.device = device, .async_fd = -1, .abi_compat = __VERBS_ABI_IS_EXTENDED};
  ibv_context* context = &extended->context;
  context->ops.post_send = instant_post_send;
  context->ops.post_recv = instant_post_recv;
  context->ops.poll_cq = instant_poll_cq;
  context->ops.req_notify_cq = [](ibv_cq*, int) { return 0; };
  return context;
}
int ibv_close_device(ibv_context* context) {
  return destroy<verbs_context>(verbs_get_ctx(context));
}

int ibv_query_port(ibv_context* /*context*/, std::uint8_t /*port*/,
                   _compat_ibv_port_attr* attributes) {
  reinterpret_cast<ibv_port_attr*>(attributes)->active_mtu = IBV_MTU_4096;
  return 0;
}
int ibv_query_gid(ibv_context* /*context*/, std::uint8_t /*port*/, int /*index*/,
                  ibv_gid* /*gid*/) {
  return 0;
}
int ibv_query_device(ibv_context* /*context*/, ibv_device_attr* attributes) {
  attributes->max_cqe = instant_nic().max_cqe;
  return 0;
}
int ibv_query_ece(ibv_qp* queue_pair, ibv_ece* ece) {
  if (!instant_nic().ece_options) {
    return EOPNOTSUPP;
  }
  *ece = {.vendor_id = 0x15b3, .options = instant_nic().ece_options(queue_pair->qp_num)};
  return 0;
}
int ibv_set_ece(ibv_qp* /*queue_pair*/, ibv_ece* /*ece*/) {
  ++instant_nic().ece_set;
  return 0;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) { return new ibv_pd{.context = context}; }
int ibv_dealloc_pd(ibv_pd* domain) { return destroy<ibv_pd>(domain); }

ibv_mr* ibv_reg_mr_iova2(ibv_pd* /*domain*/, void* address, std::size_t size,
                         std::uint64_t /*iova*/, unsigned access) {
  InstantNic& nic = instant_nic();
  ((access & IBV_ACCESS_RELAXED_ORDERING) != 0 ? nic.relaxed_bytes : nic.ordered_bytes) +=
      static_cast<std::int64_t>(size);
  if (size > nic.largest_copy) {
    ::madvise(address, size, MADV_DONTNEED);  // A new region holds zeros, and still reads as zeros.
  }
  return new ibv_mr{};
}
int ibv_dereg_mr(ibv_mr* region) { return destroy<ibv_mr>(region); }

ibv_cq* ibv_create_cq(ibv_context* context, int entries, void* /*owner*/,
                      ibv_comp_channel* /*channel*/, int /*vector*/) {
  ibv_cq_init_attr_ex wanted{.cqe = static_cast<std::uint32_t>(entries)};
  return ibv_cq_ex_to_cq(create_queue(context, &wanted));
}
int ibv_destroy_cq(ibv_cq* queue) { return destroy<CompletionQueue>(&fake_queue(queue)); }

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return new ibv_comp_channel{.context = context, .fd = -1};
}
int ibv_get_cq_event(ibv_comp_channel* /*channel*/, ibv_cq** /*queue*/, void** /*owner*/) {
  return -1;
}
int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  return destroy<ibv_comp_channel>(channel);
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* wanted) {
  if (wanted->cap.max_inline_data > instant_nic().max_inline ||
      (instant_nic().refuses_timestamped_queue_pairs &&
       fake_queue(wanted->send_cq).has_timestamps)) {
    errno = EINVAL;
    return nullptr;
  }
  const ibv_qp handle{.context = domain->context,
                      .send_cq = wanted->send_cq,
                      .recv_cq = wanted->recv_cq,
                      .qp_num = static_cast<std::uint32_t>(queue_pairs().size())};
  auto* queue_pair = new QueuePair{handle, wanted->cap,
                                   boost::circular_buffer<std::uint64_t>(wanted->cap.max_recv_wr)};
  return queue_pairs().emplace_back(queue_pair);
}
int ibv_destroy_qp(ibv_qp* queue_pair) { return destroy<QueuePair>(queue_pair); }

int ibv_modify_qp(ibv_qp* queue_pair, ibv_qp_attr* attributes, int mask) {
  if ((mask & IBV_QP_PKEY_INDEX) != 0) {
    instant_nic().pkey_indexes.push_back(attributes->pkey_index);
  }
  if ((mask & IBV_QP_DEST_QPN) != 0) {
    if (static_cast<QueuePair*>(queue_pair)->resolutions++ < instant_nic().resolution_timeouts) {
      return ETIMEDOUT;
    }
    static_cast<QueuePair*>(queue_pair)->peer = queue_pairs().at(attributes->dest_qp_num);
  }
  return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
