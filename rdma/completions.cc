#include "rdma/completions.h"

#include "core/util/error.h"

namespace crosstalk::rdma {
namespace {

ibv_cq_ex* create_timestamped_queue(ibv_context& context, std::size_t entries,
                                    ibv_comp_channel* channel) {
  ibv_cq_init_attr_ex wanted{.cqe = static_cast<std::uint32_t>(entries),
                             .channel = channel,
                             .wc_flags = IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_BYTE_LEN |
                                         IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
  return ibv_create_cq_ex(&context, &wanted);
}

std::string_view likely_cause(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return "nothing was acknowledged: check the peer, the MTU of every switch on the path, and "
             "for loss or a long pause";
    case IBV_WC_REM_INV_REQ_ERR:
      return "the two ends may disagree on the MTU";
    case IBV_WC_WR_FLUSH_ERR:
      return "the queue pair had already failed: see the kernel's log on both hosts";
    default:
      return "see the kernel's log on both hosts";
  }
}

}  // namespace

// mlx5 accepts the completion queue, and refuses the queue pair, if its firmware has only real-time
// timestamps.
bool supports_timestamps(ibv_context& context) {
  if (!has_readable_clock(context)) {
    return false;
  }
  const Owned<ibv_pd, ibv_dealloc_pd> domain{ibv_alloc_pd(&context)};
  const Owned<ibv_cq, ibv_destroy_cq> queue{
      ibv_cq_ex_to_cq(create_timestamped_queue(context, 1, nullptr))};
  ibv_qp_init_attr wanted{
      .send_cq = queue.get(),
      .recv_cq = queue.get(),
      .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_RC};
  return domain && queue && Owned<ibv_qp, ibv_destroy_qp>{ibv_create_qp(domain.get(), &wanted)};
}

CompletionQueue::CompletionQueue(const Device& device, std::size_t entries,
                                 ibv_comp_channel* channel)
    : device_(device) {
  if (device.clock() != nullptr) {
    timestamped_ = create_timestamped_queue(device.context(), entries, channel);
    queue_.reset(ibv_cq_ex_to_cq(timestamped_));
  } else {
    queue_.reset(ibv_create_cq(&device.context(), static_cast<int>(entries), nullptr, channel, 0));
  }
  if (!queue_) {
    device.fail_to(fmt::format("create a completion queue of {} entries", entries), errno);
  }
}

std::size_t CompletionQueue::read_timestamped_batch() {
  ibv_poll_cq_attr plain{};
  int status = ibv_start_poll(timestamped_, &plain);
  std::size_t ready = 0;
  if (status == 0) {
    const Time now = Clock::now();
    do {
      ibv_wc& completion = batch_[ready];
      completion.wr_id = timestamped_->wr_id;
      completion.status = timestamped_->status;
      if (completion.status == IBV_WC_SUCCESS) {
        completion.imm_data = ibv_wc_read_imm_data(timestamped_);
        completion.byte_len = ibv_wc_read_byte_len(timestamped_);
        times_[ready] = device_.clock()->time_of(ibv_wc_read_completion_ts(timestamped_), now);
      } else {
        completion.vendor_err = ibv_wc_read_vendor_err(timestamped_);
      }
    } while (++ready < kBatch && (status = ibv_next_poll(timestamped_)) == 0);
    ibv_end_poll(timestamped_);
  }
  if (status != 0 && status != ENOENT) {
    device_.fail_to("poll for completions", status);
  }
  return ready;
}

void fail_on_completion(const ibv_wc& completion, const Device& device, std::string_view peer) {
  throw Error(Problem{fmt::format("RDMA between {} and {} failed: {} (vendor code {:#x})",
                                  device.port().rdma_device, peer,
                                  ibv_wc_status_str(completion.status), completion.vendor_err),
                      std::string(likely_cause(completion.status))});
}

}  // namespace crosstalk::rdma
