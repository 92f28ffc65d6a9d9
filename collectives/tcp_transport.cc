#include "collectives/tcp_transport.h"

#include <algorithm>
#include <deque>

#include "collectives/tcp_link.h"
#include "core/net/rendezvous.h"

namespace crosstalk::collectives {
namespace {

class TcpTransport final : public Transport {
 public:
  TcpTransport(const Assignment& assignment, const Schedule& schedule)
      : rendezvous_(assignment, schedule.outbound, schedule.inbound) {}

  Endpoint endpoint() const override { return rendezvous_.endpoint(); }
  void learn(std::span<const Endpoint> ranks) override { rendezvous_.learn(ranks); }
  void connect() override { rendezvous_.connect(); }
  bool connected() const override { return rendezvous_.complete(); }
  std::string unconnected() const override { return rendezvous_.introductions().unconnected(); }

  SendLink& outbound(std::size_t link) override { return outbound_[link]; }
  ReceiveLink& inbound(std::size_t link) override { return inbound_[link]; }

  bool poll() override {
    if (!connected()) {
      const bool moved = rendezvous_.poll();
      if (connected()) {
        make_links();
      }
      return moved;
    }
    for (const epoll_event& event : poller_.ready()) {
      const std::size_t stream = event.data.u64;
      if (stream < outbound_.size()) {
        outbound_[stream].mark_ready();
      } else {
        inbound_[stream - outbound_.size()].mark_ready();
      }
    }
    bool moved = false;
    for (TcpSendLink& link : outbound_) {
      moved |= link.poll();
    }
    for (TcpReceiveLink& link : inbound_) {
      moved |= link.poll();
    }
    return moved;
  }

  int descriptor() const override {
    return connected() ? poller_.descriptor() : rendezvous_.descriptor();
  }

  bool all_sent() const override { return std::ranges::all_of(outbound_, &TcpSendLink::all_sent); }

 private:
  void make_links() {
    const Introductions& introductions = rendezvous_.introductions();
    for (std::size_t stream = 0; stream < introductions.stream_count(); ++stream) {
      const int socket = rendezvous_.socket(stream);
      if (stream < introductions.outgoing_count()) {
        outbound_.emplace_back(introductions, stream, socket);
        poller_.watch(socket, EPOLLOUT | EPOLLET, stream);
      } else {
        inbound_.emplace_back(introductions, stream, socket);
        poller_.watch(socket, EPOLLIN | EPOLLET, stream);
      }
    }
  }

  Rendezvous rendezvous_;
  Poller poller_;
  std::deque<TcpSendLink> outbound_;
  std::deque<TcpReceiveLink> inbound_;
};

}  // namespace

std::unique_ptr<Transport> make_tcp_transport(const Assignment& assignment,
                                              const Schedule& schedule) {
  return std::make_unique<TcpTransport>(assignment, schedule);
}

}  // namespace crosstalk::collectives
