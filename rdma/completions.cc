#include "rdma/completions.h"

#include "core/util/error.h"

namespace crosstalk::rdma {
namespace {

constexpr Nanos kCompareEvery = 1ms;
// A reading of the NIC's clock that takes longer was interrupted.
constexpr Nanos kSlowReading = 5us;
constexpr int kMaxReadings = 3;

// The field is named for nanoseconds, and holds ticks.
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

ibv_cq_ex* create_stamped(ibv_context& context, std::size_t entries, ibv_comp_channel* channel) {
  ibv_cq_init_attr_ex wanted{.cqe = static_cast<std::uint32_t>(entries),
                             .channel = channel,
                             .wc_flags = IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_BYTE_LEN |
                                         IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
  return ibv_create_cq_ex(&context, &wanted);
}

std::string_view likely_cause(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return "nothing was acknowledged: check that host, the MTU of every switch between, and for "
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

bool can_stamp(ibv_context& context) {
  const ibv_device_attr_ex attributes = attributes_of(context);
  if (attributes.hca_core_clock == 0 || attributes.completion_timestamp_mask == 0 ||
      !read_ticks(context)) {
    return false;
  }
  const Owned<ibv_cq, ibv_destroy_cq> trial{ibv_cq_ex_to_cq(create_stamped(context, 1, nullptr))};
  return trial != nullptr;
}

NicClock::NicClock(ibv_context& context) : context_(context) {
  const ibv_device_attr_ex attributes = attributes_of(context);
  nanos_per_tick_ = 1e6 / static_cast<double>(attributes.hca_core_clock);  // It is in kHz.
  mask_ = attributes.completion_timestamp_mask;
}

void NicClock::compare_if_due(Time now) {
  if (now < compared_at_ + kCompareEvery) {
    return;
  }
  Nanos quickest = Nanos::max();
  for (int reading = 0; reading < kMaxReadings && quickest > kSlowReading; ++reading) {
    const Time before = Clock::now();
    const auto ticks = read_ticks(context_);
    const Nanos took = Clock::now() - before;
    if (!ticks) {
      throw Error(Problem{"the NIC's clock cannot be read", R"(set clock = "host" in [host.all])"});
    }
    if (took < quickest) {
      quickest = took;
      compared_at_ = before + took / 2;
      ticks_then_ = *ticks;
    }
  }
}

Time NicClock::time_of(std::uint64_t ticks) const {
  const std::uint64_t ahead = (ticks - ticks_then_) & mask_;
  const std::uint64_t behind = (ticks_then_ - ticks) & mask_;
  const double elapsed = ahead < behind ? static_cast<double>(ahead) : -static_cast<double>(behind);
  return compared_at_ + Nanos{static_cast<std::int64_t>(elapsed * nanos_per_tick_)};
}

Completions::Completions(const Device& device, std::size_t entries, ibv_comp_channel* channel)
    : device_(device) {
  if (device.port().nic_clock) {
    clock_.emplace(device.context());
    stamped_ = create_stamped(device.context(), entries, channel);
    queue_.reset(ibv_cq_ex_to_cq(stamped_));
  } else {
    queue_.reset(ibv_create_cq(&device.context(), static_cast<int>(entries), nullptr, channel, 0));
  }
  if (!queue_) {
    device.fail_to(fmt::format("create a completion queue of {} entries", entries), errno);
  }
}

std::size_t Completions::take_stamped() {
  ibv_poll_cq_attr plain{};
  int status = ibv_start_poll(stamped_, &plain);
  std::size_t ready = 0;
  if (status == 0 && clock_) {
    const Time now = Clock::now();
    clock_->compare_if_due(now);
    do {
      ibv_wc& completion = batch_[ready];
      completion.wr_id = stamped_->wr_id;
      completion.status = stamped_->status;
      if (completion.status == IBV_WC_SUCCESS) {
        completion.imm_data = ibv_wc_read_imm_data(stamped_);
        completion.byte_len = ibv_wc_read_byte_len(stamped_);
        times_[ready] = clock_->time_of(ibv_wc_read_completion_ts(stamped_));
      } else {
        completion.vendor_err = ibv_wc_read_vendor_err(stamped_);
      }
    } while (++ready < kBatch && (status = ibv_next_poll(stamped_)) == 0);
    ibv_end_poll(stamped_);
  }
  if (status != 0 && status != ENOENT) {
    device_.fail_to("poll for completions", status);
  }
  return ready;
}

void fail_on(const ibv_wc& completion, const Device& device, std::string_view peer) {
  throw Error(Problem{fmt::format("RDMA between {} and {} failed: {} (vendor code {:#x})",
                                  device.port().rdma_device, peer,
                                  ibv_wc_status_str(completion.status), completion.vendor_err),
                      std::string(likely_cause(completion.status))});
}

}  // namespace crosstalk::rdma
