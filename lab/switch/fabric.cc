#include "lab/switch/fabric.h"

#include <fmt/core.h>

#include <utility>

namespace crosstalk::lab {
namespace {

// A real NIC applies back-pressure to its host, but a tap cannot. So its queue is larger than the
// hosts' windows can fill.
constexpr Bytes kNicQueueBytes = 256 * kMiB;

std::string switch_name(std::size_t index) { return fmt::format("s{}", index + 1); }

}  // namespace

Fabric::Fabric(const Layout& layout, Time now, Deliver deliver)
    : policy_(layout.policy), deliver_(std::move(deliver)), switches_(layout.switches), now_(now) {
  for (const Cable& cable : layout.cables) {
    if (cable.storm > 0) {
      events_.insert({now, Event::Kind::storm_toggles, ports_.size()});
    }
    ports_.push_back({.link = cable});
    add_switch_port(cable.switch_index, cable, cable.peer);
  }
  const Cable uplink{.rate = layout.uplink_rate, .mtu = layout.uplink_mtu};
  for (std::size_t right = 1; right < layout.switches; ++right) {
    add_switch_port(right - 1, uplink, switch_name(right));
    add_switch_port(right, uplink, switch_name(right - 1));
  }
}

void Fabric::add_switch_port(std::size_t switch_index, const Cable& link, std::string peer) {
  std::vector<std::size_t>& own = switches_.at(switch_index).ports;
  own.push_back(ports_.size());
  ports_.push_back(
      {switch_index,
       link,
       {switch_name(switch_index), fmt::format("swp{}", own.size()), std::move(peer), link.rate}});
}

std::size_t Fabric::priority_of(const Frame& frame) const {
  const auto dscp = frame.dscp();
  return dscp ? policy_.priority_of_dscp.at(*dscp) : kControlPriority;
}

void Fabric::send(std::size_t cable, Frame frame, Time now) {
  advance(now);
  const std::size_t nic = 2 * cable;
  const std::size_t priority = priority_of(frame);
  if (ports_.at(nic).queues.bytes(priority) < kNicQueueBytes) {
    ports_[nic].queues.push({std::move(frame), priority});
    start_sending(nic);
  }
}

void Fabric::advance(Time now) {
  while (next_event() <= now) {
    const Event event = events_.extract(events_.begin()).value();
    now_ = event.at;
    if (event.kind == Event::Kind::sent) {
      finish_sending(event.port);
    } else {
      toggle_storm(event.port);
    }
  }
  now_ = now;
}

void Fabric::start_sending(std::size_t number) {
  Port& port = ports_[number];
  if (port.sending) {
    return;
  }
  port.sending = port.queues.pop(policy_, port.paused);
  if (port.sending) {
    const auto bits = static_cast<double>(8 * (port.sending->frame.size() + kFramingBytes));
    events_.insert(
        {now_ + from_seconds(bits / port.link.rate.per_second), Event::Kind::sent, number});
  }
}

void Fabric::finish_sending(std::size_t number) {
  Port& port = ports_[number];
  std::optional<QueuedFrame> sent = std::exchange(port.sending, std::nullopt);
  if (!sent) {
    return;
  }
  const std::size_t priority = sent->priority;
  port.counts.priorities[priority].bytes_sent += sent->frame.size();
  if (const auto ingress = sent->ingress) {
    Bytes& ingress_bytes = ports_[*ingress].ingress_bytes[priority];
    ingress_bytes -= sent->frame.size();
    if (ingress_bytes <= policy_.resume_at) {
      pause_peer(*ingress, priority, false);
    }
  }
  receive(peer_of(number), std::move(sent->frame));
  start_sending(number);
}

void Fabric::receive(std::size_t number, Frame frame) {
  constexpr std::uint64_t kChances = 1'000'000'000;
  Port& port = ports_[number];
  if (static_cast<double>(loss_random_.below(kChances)) < port.link.loss * kChances) {
    ++port.counts.crc_errors;
    return;
  }
  if (!port.switch_index) {
    deliver_(number / 2, frame, now_);
    return;
  }
  if (frame.payload_size() > port.link.mtu) {
    ++port.counts.oversize;
    return;
  }
  if (!port.link.trusts_dscp) {
    frame.clear_dscp();
  }
  const std::size_t priority = priority_of(frame);
  port.counts.priorities[priority].bytes_received += frame.size();

  Switch& node = switches_[*port.switch_index];
  node.port_of_mac[frame.source()] = number;
  if (const auto known = node.port_of_mac.find(frame.destination());
      known != node.port_of_mac.end()) {
    forward(known->second, {std::move(frame), priority, number});
    return;
  }
  for (const std::size_t egress : node.ports) {
    forward(egress, {frame, priority, number});
  }
}

void Fabric::forward(std::size_t egress, QueuedFrame queued) {
  Port& port = ports_[egress];
  const std::size_t ingress = queued.ingress.value_or(egress);
  const std::size_t priority = queued.priority;
  const Bytes waiting = port.queues.bytes(priority);
  if (ingress == egress) {
    return;
  }
  if (queued.frame.payload_size() > port.link.mtu) {
    ++port.counts.oversize;
    return;
  }
  if (!policy_.lossless[priority] && waiting + queued.frame.size() > policy_.drop_at) {
    ++port.counts.priorities[priority].discards;
    return;
  }
  if (waiting >= policy_.mark_at && queued.frame.mark_congestion()) {
    ++port.counts.priorities[priority].marks;
  }
  Bytes& ingress_bytes = ports_[ingress].ingress_bytes[priority];
  ingress_bytes += queued.frame.size();
  if (policy_.lossless[priority] && ingress_bytes >= policy_.pause_at) {
    pause_peer(ingress, priority, true);
  }
  port.queues.push(std::move(queued));
  start_sending(egress);
}

void Fabric::pause_peer(std::size_t number, std::size_t priority, bool paused) {
  Port& peer = ports_[peer_of(number)];
  if (std::exchange(peer.paused[priority], paused) == paused) {
    return;
  }
  PriorityCounts& here = ports_[number].counts.priorities[priority];
  PriorityCounts& there = peer.counts.priorities[priority];
  ++here.pauses_sent;  // Resuming also sends a PFC frame.
  ++there.pauses_received;
  if (paused) {
    peer.paused_since[priority] = now_;
    return;
  }
  here.pausing += now_ - peer.paused_since[priority];
  there.paused += now_ - peer.paused_since[priority];
  start_sending(peer_of(number));
}

void Fabric::toggle_storm(std::size_t nic) {
  Port& port = ports_[nic];
  port.storming = !port.storming;
  for (std::size_t priority = 0; priority < kPriorities; ++priority) {
    pause_peer(nic, priority, port.storming && policy_.lossless[priority]);
  }
  if (port.link.storm < 1) {
    const double share = port.storming ? port.link.storm : 1 - port.link.storm;
    events_.insert(
        {now_ + from_seconds(share * to_seconds(kStormCycle)), Event::Kind::storm_toggles, nic});
  }
}

std::vector<PortCounts> Fabric::counts() const {
  const auto current_pause = [this](const Port& port, std::size_t priority) {
    return port.paused[priority] ? now_ - port.paused_since[priority] : Nanos::zero();
  };
  std::vector<PortCounts> all;
  for (const Switch& node : switches_) {
    for (const std::size_t number : node.ports) {
      PortCounts& counts = all.emplace_back(ports_[number].counts);
      for (std::size_t priority = 0; priority < kPriorities; ++priority) {
        counts.priorities[priority].queue_bytes = ports_[number].queues.bytes(priority);
        counts.priorities[priority].paused += current_pause(ports_[number], priority);
        counts.priorities[priority].pausing += current_pause(ports_[peer_of(number)], priority);
      }
    }
  }
  return all;
}

}  // namespace crosstalk::lab
