#pragma once

#include <string>

#include "core/model/steady_flow.h"
#include "core/runtime/workload.h"

// One end of a SteadyFlow. The sender paces its messages, and counts those that the receiver
// acknowledges in the measured time. A subclass provides the transport.
//
// A flow exists to test its path. So one that cannot connect, or whose connection fails, does not
// break the run: it delivers nothing more, and its result says why.

namespace crosstalk {

class FlowEnd : public Workload {
 public:
  // An end's Assignment has a workload of these two ranks.
  static constexpr std::uint32_t kSender = 0;
  static constexpr std::uint32_t kReceiver = 1;

  void connect() final;
  void start(const Window& window) final;
  void stop(Time now) final { drain_until_ = now + kMaxDrainTime; }
  bool poll(Time now) final;
  Wakeup wakeup() const final;
  WorkloadState state() const final;
  Bytes bytes_received() const final { return acknowledged_ * flow_.message; }
  RankResult result() const final;

 protected:
  FlowEnd(const SteadyFlow& flow, const Assignment& assignment);

  const SteadyFlow& flow() const { return flow_; }
  bool sends() const { return sends_; }
  void on_acknowledged(std::uint64_t messages, Time now);

 private:
  // Long enough for TCP or RDMA to resend a lost first packet twice.
  static constexpr Nanos kMaxConnectTime = 3500ms;
  static constexpr Nanos kMaxDrainTime = 1s;

  virtual void open() = 0;
  // Whether the receiver has proved that it is part of this run.
  virtual bool is_open() const = 0;
  virtual void send_message() = 0;
  // Does the transport's work without blocking, and returns whether there was any.
  virtual bool exchange(Time now) = 0;
  virtual Wakeup transport_wakeup() const = 0;
  virtual void add_transport_results(RankResult& /*result*/) const {}

  bool may_send() const;
  bool send_due_messages(Time now);

  SteadyFlow flow_;
  bool sends_;
  Nanos interval_;     // Between two messages.
  Nanos window_time_;  // How long a full window of messages lasts.

  Window window_{kNever, kNever, kNever};
  Time connect_until_ = kNever;
  Time drain_until_ = kNever;
  Time next_message_ = kNever;
  Time last_poll_;
  std::uint64_t sent_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::uint64_t measured_ = 0;
  Nanos stalled_{};
  std::string failure_;
  bool failed_in_time_ = false;  // The failure came before the measured time ended.
};

}  // namespace crosstalk
