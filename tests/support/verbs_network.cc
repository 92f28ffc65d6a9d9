#include "support/verbs_network.h"

#include <algorithm>
#include <system_error>

namespace crosstalk::test {
namespace {

constexpr Bytes kNetworkPiece = 64 * kKiB;
// Ethernet with its preamble and gap, IPv4, UDP, BTH and ICRC.
constexpr Bytes kPacketOverhead = 38 + 20 + 8 + 12 + 4;

void require_completed(int cause) {
  if (cause != 0) {
    throw std::system_error(cause, std::generic_category(), "a write could not complete");
  }
}

}  // namespace

VerbsNetwork::VerbsNetwork() {
  instant_nic() = {.largest_copy = 64,
                   .network = [this](const PostedWrite& write) { post(write); }};
}

VerbsNetwork::~VerbsNetwork() { instant_nic() = {}; }

void VerbsNetwork::add_host(const ibv_context& nic, std::function<bool(Time)> poll) {
  host_by_nic_[&nic] = &hosts_.emplace_back(Host{std::move(poll)});
}

void VerbsNetwork::set_links(BitRate rate, Nanos round_trip) {
  rate_ = rate;
  one_way_ = Span{round_trip} / 2;
}

void VerbsNetwork::poll_all_hosts() {
  for (Host& host : hosts_) {
    wake(host);
  }
}

bool VerbsNetwork::run_for(Nanos duration) {
  const Span end = now_ + duration;
  while (!events_.empty() && events_.top().at <= end) {
    const Event event = events_.top();
    events_.pop();
    now_ = event.at;
    handle(event);
  }
  now_ = end;
  return !events_.empty();
}

void VerbsNetwork::schedule(Span at, Kind kind, Host* host, Flow* flow) {
  events_.push({at, events_scheduled_++, kind, host, flow});
}

void VerbsNetwork::handle(const Event& event) {
  Host& host = *event.host;
  switch (event.kind) {
    case Kind::poll:
      host.poll_due = false;
      if (host.poll(now())) {
        wake(host);
      }
      break;
    case Kind::nic_free:
      host.sending = false;
      if (event.flow != nullptr) {
        host.ready.push_back(event.flow);
      }
      send_piece(host);
      break;
    case Kind::flow_ready:
      make_ready(*event.flow);
      break;
    case Kind::arrival: {
      const PostedWrite& write = event.flow->travelling.front();
      require_completed(write.arrive());
      if ((write.request.send_flags & IBV_SEND_SIGNALED) != 0) {
        event.flow->unacknowledged.push_back(write);
        schedule(now_ + one_way_, Kind::acknowledgement, event.flow->from, event.flow);
      }
      event.flow->travelling.pop_front();
      wake(host);
      break;
    }
    case Kind::acknowledgement:
      require_completed(event.flow->unacknowledged.front().acknowledge());
      event.flow->unacknowledged.pop_front();
      wake(host);
      break;
  }
}

void VerbsNetwork::wake(Host& host) {
  if (!std::exchange(host.poll_due, true)) {
    schedule(now_ + kPollDelay, Kind::poll, &host);
  }
}

void VerbsNetwork::post(const PostedWrite& write) {
  Flow& flow = flows_[write.from];
  if (flow.from == nullptr) {
    flow.from = host_by_nic_.at(write.from->context);
    flow.to = host_by_nic_.at(write.to->context);
  }
  flow.unsent.push_back(write);
  if (flow.unsent.size() > 1) {
    return;
  }
  if (write.source.length > kMtu) {
    make_ready(flow);
    return;
  }
  const Span duration = wire_time(write.source.length);
  flow.from->nic_free_at = std::max(flow.from->nic_free_at, now_) + duration;
  flow.to->port_free_at = std::max(flow.to->port_free_at, now_) + duration;
  finish_sending(flow, now_ + duration);
}

void VerbsNetwork::make_ready(Flow& flow) {
  flow.from->ready.push_back(&flow);
  send_piece(*flow.from);
}

void VerbsNetwork::send_piece(Host& host) {
  if (host.sending || host.ready.empty()) {
    return;
  }
  Flow& flow = *host.ready.front();
  host.ready.pop_front();
  const Bytes left = flow.unsent.front().source.length - flow.sent_of_first;
  const Bytes piece = std::min(left, kNetworkPiece);
  const Span duration = wire_time(piece);
  const Span start = std::max(host.nic_free_at, now_);
  host.nic_free_at = start + duration;
  Span& port_free_at = flow.to->port_free_at;
  port_free_at = std::max(port_free_at, start) + duration;
  flow.sent_of_first += piece;
  if (piece == left) {
    finish_sending(flow, port_free_at);
  }

  const Span fits_at = port_free_at - wire_time(kPortBuffer);
  const bool has_more = !flow.unsent.empty();
  const bool paused = fits_at > host.nic_free_at;
  if (has_more && paused) {
    schedule(fits_at, Kind::flow_ready, &host, &flow);
  }
  host.sending = true;
  schedule(host.nic_free_at, Kind::nic_free, &host, has_more && !paused ? &flow : nullptr);
}

void VerbsNetwork::finish_sending(Flow& flow, Span left_port_at) {
  flow.travelling.push_back(flow.unsent.front());
  flow.unsent.pop_front();
  flow.sent_of_first = 0;
  flow.last_arrival = std::max(flow.last_arrival, left_port_at + one_way_);
  schedule(flow.last_arrival, Kind::arrival, flow.to, &flow);
}

VerbsNetwork::Span VerbsNetwork::wire_time(Bytes payload) const {
  const Bytes packets = std::max<Bytes>(divide_up(payload, kMtu), 1);
  return Span{8e9 * static_cast<double>(payload + packets * kPacketOverhead) / rate_.per_second};
}

}  // namespace crosstalk::test
