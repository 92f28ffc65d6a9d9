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
      : rendezvous_(assignment, schedule.outbound, schedule.inbound) {
    const Handshake& handshake = rendezvous_.handshake();
    std::size_t stream = 0;
    for (const StreamKey& link : schedule.outbound) {
      outbound_.emplace_back(handshake, stream++, schedule.staging_for(link));
    }
    for (const StreamKey& link : schedule.inbound) {
      inbound_.emplace_back(handshake, stream++, schedule.staging_for(link));
    }
  }

  Endpoint endpoint() const override { return rendezvous_.endpoint(); }
  void set_peers(std::span<const Endpoint> ranks) override { rendezvous_.set_peers(ranks); }
  void connect() override { rendezvous_.connect(); }
  bool connected() const override { return rendezvous_.complete(); }
  std::size_t connections_made() const override {
    return rendezvous_.handshake().authenticated_count();
  }
  std::string describe_unconnected() const override {
    return rendezvous_.handshake().describe_unconnected();
  }

  SendLink& outbound(std::size_t link) override { return outbound_[link]; }
  ReceiveLink& inbound(std::size_t link) override { return inbound_[link]; }

  bool poll() override {
    if (!connected()) {
      const bool progressed = rendezvous_.poll();
      if (connected()) {
        open_links();
      }
      return progressed;
    }
    for (const epoll_event& event : poller_.ready()) {
      end_of(event.data.u64).mark_ready();
    }
    bool progressed = false;
    for (TcpSendLink& link : outbound_) {
      progressed |= link.write();
    }
    for (TcpReceiveLink& link : inbound_) {
      progressed |= link.read();
    }
    return progressed;
  }

  void flush(Time /*now*/) override {
    for (TcpSendLink& link : outbound_) {
      link.write();
    }
  }

  int descriptor() const override {
    return connected() ? poller_.descriptor() : rendezvous_.descriptor();
  }

  bool all_sent() const override { return std::ranges::all_of(outbound_, &TcpSendLink::all_sent); }

  void count(RankResult& result) const override {
    result.counters.bytes_resent = rendezvous_.bytes_resent();
  }

 private:
  TcpEnd& end_of(std::size_t stream) {
    if (stream < outbound_.size()) {
      return outbound_[stream];
    }
    return inbound_[stream - outbound_.size()];
  }

  void open_links() {
    for (std::size_t stream = 0; stream < outbound_.size() + inbound_.size(); ++stream) {
      const int socket = rendezvous_.socket(stream);
      end_of(stream).open(socket);
      poller_.watch(socket, (stream < outbound_.size() ? EPOLLOUT : EPOLLIN) | EPOLLET, stream);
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
