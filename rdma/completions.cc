#include "rdma/completions.h"

#include "core/util/error.h"

namespace crosstalk::rdma {
namespace {

constexpr Nanos kSyncInterval = 1ms;
// A reading of the NIC's clock that takes longer than this was interrupted, and is repeated.
constexpr Nanos kSlowReading = 5us;
constexpr int kMaxReadings = 3;

// Despite its name, the field tv_nsec holds ticks.
std::optional<std::uint64_t> read_ticks(ibv_context& context) {
  ibv_values_ex values{.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
  if (ibv_query_rt_values_ex(&context, &values) != 0) {
    return std::nullopt;
  }
  return values.raw_clock.tv_nsec;
}

ibv_device_attr_ex attributes_of(ibv_context& context) {
  ibv_device_attr_ex attributes{};
  ibv_query_device_ex(&context, nullptr, &attributes);
  return attributes;
}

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
             "for "
             "loss or a long pause";
    case IBV_WC_REM_INV_REQ_ERR:
      return "the two ends may disagree on the MTU";
    case IBV_WC_WR_FLUSH_ERR:
      return "the queue pair had already failed: see the kernel's log on both hosts";
    default:
      return "see the kernel's log on both hosts";
  }
}

}  // namespace

bool supports_timestamps(ibv_context& context) {
  const ibv_device_attr_ex attributes = attributes_of(context);
  if (attributes.hca_core_clock == 0 || attributes.completion_timestamp_mask == 0 ||
      !read_ticks(context)) {
    return false;
  }
  const Owned<ibv_cq, ibv_destroy_cq> trial{
      ibv_cq_ex_to_cq(create_timestamped_queue(context, 1, nullptr))};
  return trial != nullptr;
}

NicClock::NicClock(ibv_context& context) : context_(context) {
  const ibv_device_attr_ex attributes = attributes_of(context);
  // The clock rate is in kHz.
  nanos_per_tick_ = 1e6 / static_cast<double>(attributes.hca_core_clock);
  mask_ = attributes.completion_timestamp_mask;
}

void NicClock::sync_if_due(Time now) {
  if (now < synced_at_ + kSyncInterval) {
    return;
  }
  Nanos fastest = Nanos::max();
  for (int reading = 0; reading < kMaxReadings && fastest > kSlowReading; ++reading) {
    const Time before = Clock::now();
    const auto ticks = read_ticks(context_);
    const Nanos took = Clock::now() - before;
    if (!ticks) {
      throw Error(Problem{"the NIC's clock cannot be read", R"(set clock = "host" in [host.all])"});
    }
    if (took < fastest) {
      fastest = took;
      synced_at_ = before + took / 2;
      ticks_at_sync_ = *ticks;
    }
  }
}

Time NicClock::time_of(std::uint64_t ticks) const {
  const std::uint64_t ahead = (ticks - ticks_at_sync_) & mask_;
  const std::uint64_t behind = (ticks_at_sync_ - ticks) & mask_;
  const double elapsed = ahead < behind ? static_cast<double>(ahead) : -static_cast<double>(behind);
  return synced_at_ + Nanos{static_cast<std::int64_t>(elapsed * nanos_per_tick_)};
}

CompletionQueue::CompletionQueue(const Device& device, std::size_t entries,
                                 ibv_comp_channel* channel)
    : device_(device) {
  if (device.port().nic_clock) {
    clock_.emplace(device.context());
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
  if (status == 0 && clock_) {
    const Time now = Clock::now();
    clock_->sync_if_due(now);
    do {
      ibv_wc& completion = batch_[ready];
      completion.wr_id = timestamped_->wr_id;
      completion.status = timestamped_->status;
      if (completion.status == IBV_WC_SUCCESS) {
        completion.imm_data = ibv_wc_read_imm_data(timestamped_);
        completion.byte_len = ibv_wc_read_byte_len(timestamped_);
        times_[ready] = clock_->time_of(ibv_wc_read_completion_ts(timestamped_));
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
