#pragma once

#include <vector>

#include "core/runtime/workload.h"

// Checks the paths of a workload before any load is sent. A PathCheck runs in place of a rank's
// workload, and sends a few small and full-size packets in the workload's traffic class. Each
// receiver records what arrived, so a fault in only one direction is reported as such.

namespace crosstalk {

// Returns the ranks to which `rank` sends a check: up to `max_targets` of the receiving ranks that
// follow it. They are on other hosts, use the same transport, and are on the same rail if the
// workload keeps to rails.
std::vector<std::uint32_t> path_targets(const WorkloadPlan& workload, std::uint32_t rank,
                                        std::uint32_t max_targets);

// The base class of the TCP and RDMA checks. It reports `connected` when all expected packets have
// arrived, or after a timeout.
class PathCheck : public Workload {
 public:
  void connect() override { began_ = next_attempt_ = Clock::now(); }
  std::string describe_unconnected() const override { return "the path check did not finish"; }
  void start(const Window& /*window*/) override {}
  void stop(Time /*now*/) override { stopped_ = true; }
  bool poll(Time now) override;
  Wakeup wakeup() const override { return {}; }
  WorkloadState state() const override;
  Bytes bytes_received() const override { return 0; }
  RankResult result() const override { return {.paths = arrivals_}; }

 protected:
  // The start of each packet. The token reaches peers only through the control plane.
  struct PacketHeader {
    std::uint64_t token = 0;  // The receiver's token.
    std::uint64_t from = 0;
  };

  PathCheck(const Assignment& assignment, std::uint32_t max_targets);

  const std::vector<std::uint32_t>& targets() const { return targets_; }
  std::uint64_t token() const { return token_; }
  PacketHeader header_for(std::uint64_t peer_token) const { return {peer_token, rank_}; }
  // Ignores a packet with the wrong token or from an unexpected sender.
  void record_arrival(const PacketHeader& header, bool full_size, std::optional<Dscp> dscp);

 private:
  virtual void begin_attempt() = 0;
  // Sends and receives without blocking, and returns whether there was any progress.
  virtual bool exchange() = 0;

  std::uint32_t rank_;
  std::uint64_t token_;
  std::vector<std::uint32_t> targets_;
  std::vector<PathResult> arrivals_;  // Sorted by sending rank.
  std::size_t full_size_arrivals_ = 0;
  Time began_ = kNever;
  Time next_attempt_ = kNever;
  bool timed_out_ = false;
  bool stopped_ = false;
};

}  // namespace crosstalk
