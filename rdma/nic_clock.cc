#include "rdma/nic_clock.h"

#include <pthread.h>

#include <optional>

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

}  // namespace

bool has_readable_clock(ibv_context& context) {
  const ibv_device_attr_ex attributes = attributes_of(context);
  return attributes.hca_core_clock != 0 && attributes.completion_timestamp_mask != 0 &&
         read_ticks(context);
}

NicClock::NicClock(ibv_context& context) : context_(context) {
  const ibv_device_attr_ex attributes = attributes_of(context);
  // The clock rate is in kHz.
  nanos_per_tick_ = 1e6 / static_cast<double>(attributes.hca_core_clock);
  mask_ = attributes.completion_timestamp_mask;
  compare_clocks();
  thread_ = std::jthread([this](const std::stop_token& stop) {
    ::pthread_setname_np(::pthread_self(), "crosstalk-clock");
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(kSyncInterval);
      compare_clocks();
    }
  });
}

std::uint64_t NicClock::host_ticks(Time at) const {
  return static_cast<std::uint64_t>(static_cast<double>((at - origin_).count()) / nanos_per_tick_);
}

void NicClock::compare_clocks() {
  Nanos fastest = Nanos::max();
  std::uint64_t offset = 0;
  for (int reading = 0; reading < kMaxReadings && fastest > kSlowReading; ++reading) {
    const Time before = Clock::now();
    const auto ticks = read_ticks(context_);
    const Nanos took = Clock::now() - before;
    if (!ticks) {
      failed_ = true;
      return;
    }
    if (took < fastest) {
      fastest = took;
      offset = *ticks - host_ticks(before + took / 2);
    }
  }
  offset_.store(offset, std::memory_order_relaxed);
}

Time NicClock::time_of(std::uint64_t ticks, Time now) const {
  const std::uint64_t ticks_now = host_ticks(now) + offset_.load(std::memory_order_relaxed);
  const std::uint64_t ahead = (ticks - ticks_now) & mask_;
  const std::uint64_t behind = (ticks_now - ticks) & mask_;
  const double elapsed = ahead < behind ? static_cast<double>(ahead) : -static_cast<double>(behind);
  return now + Nanos{static_cast<std::int64_t>(elapsed * nanos_per_tick_)};
}

}  // namespace crosstalk::rdma
