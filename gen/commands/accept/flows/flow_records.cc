#include "gen/commands/accept/flows/flow_records.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/fabric/counter_totals.h"
#include "analysis/metrics/headroom.h"
#include "core/model/ceiling.h"
#include "core/model/pcie.h"

namespace crosstalk::accept {
namespace {

using analysis::CounterTotals;
using analysis::FlowRecord;
using analysis::MaybeDelta;
using analysis::total_of;

// A CPU that spends this share of its time in interrupts cannot keep up with them.
constexpr double kSaturatedByInterrupts = 0.8;
// Some drivers also count stray frames of unknown protocols as dropped.
constexpr double kMinDropsInHost = 10;

class FlowMeasurer {
 public:
  FlowMeasurer(const AcceptSetup& setup, const Plan& plan, const analysis::PhaseRecord& record,
               Nanos phase)
      : setup_(setup), plan_(plan), phase_(phase) {
    counters_.add(record.traces, 0ns, phase);
    for (const RankResult& end : record.results) {
      ends_[end.rank] = &end;
    }
  }

  void measure(const Flow& flow, const SteadyFlow& steady, FlowRecord& record) const {
    const RankResult& sender = *ends_.at(steady.sender_end());
    const RankResult& receiver = *ends_.at(steady.receiver_end());
    const Bytes packet = std::min<Bytes>(port_of(steady, steady.from).mtu, steady.message);
    record.asked = steady.rate;
    record.delivered = rate_for(sender.flow.delivered, phase_);
    record.packets = static_cast<std::int64_t>(divide_up(sender.flow.sent, packet));
    record.failure = sender.flow.failure;
    const PortId from = nic_port(flow.from, port_of(steady, steady.from));
    const PortId to = nic_port(flow.to, port_of(steady, steady.to));
    if (const auto lost = sender.flow.lost) {
      record.lost = static_cast<std::int64_t>(divide_up(*lost, packet));
    } else if (const MaybeDelta events =
                   analysis::greater(analysis::sum(counters_.at(from, CounterKind::naks),
                                                   counters_.at(from, CounterKind::timeouts)),
                                     counters_.at(to, CounterKind::gaps))) {
      // RDMA NICs count for a whole port, so all of its flows are charged with its losses.
      record.lost = static_cast<std::int64_t>(events->total);
    }
    add_host_limits(record.from, sender, port_of(steady, steady.from), record);
    add_host_limits(record.to, receiver, port_of(steady, steady.to), record);
    const bool over_rdma = record.transport == TransportKind::rdma;
    if (receiver.counters.ring_drops > 0 ||
        total_of(analysis::drops_in_host(counters_, to, over_rdma, {})) >= kMinDropsInHost) {
      raise_delay(1, record.to + " dropped packets after they had arrived", record);
    }
  }

  void add_ports(analysis::FlowRun& run) const {
    std::set<std::string> leaves;
    for (const FabricLeaf& leaf : setup_.fabric.leaves) {
      leaves.insert(leaf.name);
    }
    std::set<PortId> host_ports;
    for (const Nic& nic : setup_.nics) {
      host_ports.insert(nic.counted_port);
    }
    for (const auto& [port, peer] : counters_.ports()) {
      analysis::PortRecord record{port, peer, line_rate(port, CounterKind::bytes_sent),
                                  line_rate(port, CounterKind::bytes_received)};
      for (const CounterKind kind : kLinkErrorKinds) {
        if (const double count = total_of(counters_.at(port, kind)); count > 0) {
          record.errors[kind] = count;
        }
      }
      if (!record.errors.empty() || (leaves.contains(port.device) && !host_ports.contains(port))) {
        run.ports.push_back(std::move(record));
      }
    }
  }

  bool has_error_counter(std::size_t index) const {
    const Nic& nic = setup_.nics[index];
    return std::ranges::any_of(
        std::array{nic_port(index, nic.port), nic.counted_port}, [&](const PortId& port) {
          const MaybeDelta errors = counters_.at(port, CounterKind::crc_errors);
          return errors && !errors->lower_bound;
        });
  }

  // The priority in which the receivers' ports counted over half of the flows' bytes.
  std::optional<int> priority_carrying(std::span<const Flow> flows, BitRate delivered) const {
    std::set<std::size_t> receivers;
    std::ranges::transform(flows, std::inserter(receivers, receivers.end()), &Flow::to);
    for (int priority = 0; priority < kPriorityCount; ++priority) {
      double bytes_per_second = 0;
      for (const std::size_t index : receivers) {
        const Nic& nic = setup_.nics[index];
        const MaybeDelta by_switch =
            counters_.find({nic.counted_port, CounterKind::bytes_sent, priority});
        bytes_per_second +=
            analysis::rate_of(by_switch ? by_switch
                                        : counters_.find({nic_port(index, nic.port),
                                                          CounterKind::bytes_received, priority}));
      }
      if (delivered.per_second > 0 && 8 * bytes_per_second > delivered.per_second / 2) {
        return priority;
      }
    }
    return std::nullopt;
  }

 private:
  Port port_of(const SteadyFlow& flow, std::uint32_t rank) const {
    return plan_.workloads[flow.workload].ranks[rank].port.value_or(Port{});
  }

  PortId nic_port(std::size_t nic, const Port& port) const {
    return {false, setup_.host_of(setup_.nics[nic]), port.cable};
  }

  std::optional<BitRate> line_rate(const PortId& port, CounterKind bytes) const {
    const MaybeDelta delta = counters_.at(port, bytes);
    return delta && !delta->lower_bound ? std::optional(BitRate{8 * delta->rate}) : std::nullopt;
  }

  static void raise_delay(double share, std::string cause, FlowRecord& record) {
    if (share > record.host_delay) {
      record.host_delay = std::min(share, 1.0);
      record.host_limit = std::move(cause);
    }
  }

  void add_host_limits(const std::string& nic, const RankResult& end, const Port& port,
                       FlowRecord& record) const {
    const auto share_of = [&](Nanos time) { return to_seconds(time) / to_seconds(phase_); };
    const auto add_delay = [&](Nanos time, std::string_view what) {
      raise_delay(share_of(time),
                  fmt::format("the thread of {} {} for {} of the time", nic, what,
                              format_share(share_of(time))),
                  record);
    };
    add_delay(end.flow.stalled, "stalled");
    for (const ThreadLoad& thread : end.threads) {
      add_delay(thread.run_queue_wait, "waited for a core");
      if (share_of(thread.busy) >= analysis::kSaturatedCore) {
        raise_delay(1, fmt::format("the thread of {} was over 90% busy", nic), record);
      }
    }
    const bool needs_kernel = record.transport == TransportKind::kernel || port.emulated;
    if (needs_kernel && end.flow.kernel_share >= kSaturatedByInterrupts) {
      raise_delay(1,
                  fmt::format("a CPU of {} spent {} of its time in interrupts", nic,
                              format_share(end.flow.kernel_share)),
                  record);
    }
    for (const PcieLink& link : pcie_links_of(port)) {
      if (record.asked.per_second > kMaxPciePayloadShare * link.rate.per_second &&
          record.delivered.per_second >= kMinPciePayloadShare * link.rate.per_second) {
        raise_delay(1, fmt::format("the PCIe link of {} was full", nic), record);
      }
    }
  }

  const AcceptSetup& setup_;
  const Plan& plan_;
  Nanos phase_;
  CounterTotals counters_;
  std::map<std::uint32_t, const RankResult*> ends_;
};

}  // namespace

void add_measurements(const AcceptSetup& setup, const Plan& plan, std::span<const Flow> flows,
                      std::span<const SteadyFlow> steady_flows, const analysis::PhaseRecord& record,
                      analysis::FlowRun& run) {
  const FlowMeasurer measurer(setup, plan, record, run.phase);
  std::set<std::size_t> nics;
  std::set<Dscp> dscps;
  BitRate delivered;
  for (std::size_t index = 0; index < flows.size(); ++index) {
    measurer.measure(flows[index], steady_flows[index], run.flows[index]);
    nics.insert({flows[index].from, flows[index].to});
    dscps.insert(run.flows[index].dscp);
    delivered.per_second += run.flows[index].delivered.per_second;
  }
  measurer.add_ports(run);
  for (const std::size_t nic : nics) {
    if (!measurer.has_error_counter(nic)) {
      run.without_error_counters.push_back(setup.nics[nic].name);
    }
  }
  if (const auto priority =
          dscps.size() == 1 ? measurer.priority_carrying(flows, delivered) : std::nullopt) {
    run.priorities[*dscps.begin()] = *priority;
  }
  run.warnings.insert(run.warnings.end(), record.warnings.begin(), record.warnings.end());
}

}  // namespace crosstalk::accept
