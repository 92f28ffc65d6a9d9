#include "etl/tcp/engine.h"

#include "core/net/handshake.h"
#include "core/util/error.h"
#include "etl/tcp/stack.h"

namespace crosstalk::etl::tcp {
namespace {

constexpr Bytes kGreetingBytes = sizeof(Greeting);

std::string_view failure_text(Connection::State state) {
  if (state == Connection::State::refused) {
    return "Connection refused";
  }
  return state == Connection::State::reset ? "Connection reset by peer" : "Connection timed out";
}

SocketOptions socket_options_of(const WorkloadPlan& workload) {
  const auto& spec = std::get<ShuffleSpec>(workload.spec);
  return {workload.dscp, spec.congestion.value_or(Congestion::cubic), spec.ecn};
}

class StackEngine final : public Engine, private SocketOwner {
 public:
  StackEngine(std::shared_ptr<Stack> stack, const Assignment& assignment,
              std::span<const StreamKey> outgoing, std::span<const StreamKey> incoming)
      : stack_(std::move(stack)),
        handshake_(assignment, outgoing, incoming),
        options_(socket_options_of(assignment.workload)),
        streams_(handshake_.stream_count()) {
    changed_.reserve(streams_.size());
    received_.reserve(streams_.size());
    listening_port_ = handshake_.use_listening_port(
        [this](std::uint16_t port) { return stack_->listen(port, options_, *this); });
  }

  // release() only sends resets, which cannot overflow a segment's fixed list of SACK blocks.
  // NOLINTNEXTLINE(bugprone-exception-escape)
  ~StackEngine() override { stack_->release(*this, last_polled_); }

  Endpoint endpoint() const override { return handshake_.endpoint(listening_port_); }
  void set_peers(std::span<const Endpoint> ranks) override { handshake_.set_peers(ranks); }

  void connect() override {
    stack_->device().register_thread();
    for (std::size_t stream = 0; stream < handshake_.outgoing_count(); ++stream) {
      Socket*& socket = streams_[stream].socket;
      handshake_.use_source_port(stream, [&](std::uint16_t port) {
        socket = stack_->connect(port, handshake_.peer_address(stream).ipv4(),
                                 handshake_.peer_port(stream), options_, *this);
        return socket != nullptr;
      });
      socket->tag = stream;
      socket->connection.write(handshake_.hello(stream));
    }
  }

  bool connected() const override { return handshake_.complete(); }

  std::size_t connections_made() const override { return handshake_.authenticated_count(); }
  std::string describe_unconnected() const override {
    const std::string problem = stack_->connection_problem();
    return problem.empty() ? handshake_.describe_unconnected()
                           : problem + ": " + handshake_.describe_unconnected();
  }

  void send(std::size_t stream, Bytes bytes) override {
    streams_[stream].socket->connection.write(bytes);
    stack_->wake(*streams_[stream].socket);
  }

  Bytes unsent(std::size_t stream) const override {
    return streams_[stream].socket->connection.unsent();
  }

  void close(std::size_t stream) override {
    streams_[stream].socket->connection.close();
    stack_->wake(*streams_[stream].socket);
  }

  PollResult poll(Time now) override {
    last_polled_ = now;
    const bool worked = stack_->poll(now) || !changed_.empty();
    received_.clear();
    for (const std::size_t stream : changed_) {
      collect_events(stream);
    }
    // The ARP broadcasts of many hosts can overflow the ring, which is no limit on the load.
    if (!drops_before_ && connected()) {
      drops_before_ = stack_->ring_drops();
    }
    changed_.clear();
    return {worked, received_};
  }

  Wakeup wakeup() const override { return {.at = stack_->next_work()}; }

  void add_results(RankResult& result) const override {
    result.counters.ring_drops = drops_before_ ? stack_->ring_drops() - *drops_before_ : 0;
    result.counters.bytes_resent = static_cast<std::int64_t>(bytes_lost());
    result.counters.handed_over = stack_->redirected_frames();
    for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
      const Socket* socket = streams_[stream].socket;
      if (socket == nullptr) {
        continue;
      }
      const std::uint32_t peer = handshake_.peer_of(stream);
      if (socket->arrived_dscp && (result.paths.empty() || result.paths.back().from != peer)) {
        result.paths.push_back({.from = peer, .reached = true, .dscp = socket->arrived_dscp});
      }
    }
  }

  // This stack does not learn which retransmissions were needless, so all of them count.
  Bytes bytes_lost() const override {
    Bytes bytes = 0;
    for (const Stream& stream : streams_) {
      bytes += stream.socket != nullptr ? stream.socket->connection.bytes_resent() : 0;
    }
    return bytes;
  }

 private:
  struct Stream {
    Socket* socket = nullptr;
    Bytes reported = 0;  // This includes the greeting.
    bool close_reported = false;
    bool changed = false;
  };

  // This may run inside the poll of another engine on the same stack, so it only records the
  // change.
  void on_change(Socket& socket) override {
    if (!socket.tag && socket.connection.bytes_received() >= kGreetingBytes) {
      admit(socket);
    }
    if (socket.tag && !std::exchange(streams_[*socket.tag].changed, true)) {
      changed_.push_back(*socket.tag);
    }
  }

  void admit(Socket& socket) {
    const auto stream = handshake_.admit(socket.connection.peer_greeting());
    if (!stream) {
      socket.connection.abort();
      return;
    }
    socket.tag = stream;
    socket.connection.write(handshake_.answer(*stream));
    streams_[*stream] = {.socket = &socket, .reported = kGreetingBytes};
  }

  void collect_events(std::size_t index) {
    Stream& stream = streams_[index];
    const Connection& connection = stream.socket->connection;
    stream.changed = false;
    if (connection.failed()) {
      handshake_.fail_stream(index, failure_text(connection.state()));
    }
    const Bytes received = connection.bytes_received();
    if (received < kGreetingBytes) {
      return;
    }
    if (stream.reported == 0) {
      handshake_.check_answer(index, connection.peer_greeting());
      stream.reported = kGreetingBytes;
    }
    const bool closed = connection.peer_closed() && !std::exchange(stream.close_reported, true);
    if (received > stream.reported || closed) {
      received_.push_back({index, received - stream.reported, closed});
      stream.reported = received;
    }
  }

  std::shared_ptr<Stack> stack_;
  Handshake handshake_;
  SocketOptions options_;
  std::uint16_t listening_port_ = 0;
  std::vector<Stream> streams_;
  std::vector<std::size_t> changed_;
  std::vector<ReceiveEvent> received_;
  std::optional<std::int64_t> drops_before_;  // Set once all connections are open.
  Time last_polled_;
};

}  // namespace

std::vector<std::shared_ptr<Stack>> make_stacks(std::span<Device* const> queues) {
  const auto steering = std::make_shared<SoftwareSteering>(queues.size());
  std::vector<std::shared_ptr<Stack>> stacks;
  for (Device* device : queues) {
    // Discard frames that arrived while nobody was polling. Their connections no longer exist.
    constexpr int kMaxStaleBatches = 1024;
    for (int batches = 0; batches < kMaxStaleBatches && !device->receive().empty();) {
      ++batches;
    }
    stacks.push_back(std::make_shared<Stack>(*device, steering, stacks.size()));
  }
  return stacks;
}

std::unique_ptr<Engine> make_engine(std::shared_ptr<Stack> stack, const Assignment& assignment,
                                    std::span<const StreamKey> outgoing,
                                    std::span<const StreamKey> incoming) {
  return std::make_unique<StackEngine>(std::move(stack), assignment, outgoing, incoming);
}

}  // namespace crosstalk::etl::tcp
