#include "etl/kernel/engine.h"

#include <sys/sendfile.h>

#include <algorithm>

#include "core/net/rendezvous.h"
#include "core/util/error.h"
#include "core/util/pages.h"

namespace crosstalk::etl::kernel {
namespace {

// These limit one system call, so that no connection delays the others for long.
constexpr Bytes kMaxWriteBytes = kMiB;
constexpr Bytes kMaxReadBytes = 4 * kMiB;

// Reading after every packet contends with the kernel's own work on the socket, and makes any core
// look busy. So reads are spaced out. The interval is under 2% of a burst's duration, even at 800
// Gb/s.
Nanos read_interval_for(const ShuffleSpec& spec) {
  const Bytes in_flight = std::min(spec.burst, spec.bytes_in_flight.value_or(spec.burst));
  return std::min<Nanos>(Nanos{in_flight / 5000}, 100us);
}

class KernelEngine final : public Engine {
 public:
  KernelEngine(const Assignment& assignment, std::span<const StreamKey> outgoing,
               std::span<const StreamKey> incoming)
      : rendezvous_(assignment, outgoing, incoming),
        read_interval_(read_interval_for(std::get<ShuffleSpec>(assignment.workload.spec))),
        streams_(rendezvous_.handshake().stream_count()) {
    writable_.reserve(streams_.size());
    received_.reserve(streams_.size());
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

  void add_results(RankResult& result) const override {
    result.counters.bytes_resent = rendezvous_.bytes_resent();
  }

  Bytes bytes_lost() const override { return rendezvous_.bytes_lost(); }

  void send(std::size_t stream, Bytes bytes) override {
    if (streams_[stream].unsent == 0) {
      writable_.push_back(stream);
    }
    streams_[stream].unsent += bytes;
  }

  Bytes unsent(std::size_t stream) const override { return streams_[stream].unsent; }

  void close(std::size_t stream) override {
    streams_[stream].closing = true;
    shut_down_if_sent(stream);
  }

  PollResult poll(Time now) override {
    if (!connected()) {
      return {.worked = poll_rendezvous()};
    }
    received_.clear();
    const bool wrote = !writable_.empty();
    std::erase_if(writable_, [this](std::size_t stream) { return !write(stream); });
    deferring_reads_ = now < next_read_at_;
    if (deferring_reads_) {
      return {wrote};
    }
    const auto events = poller_.ready();
    if (!events.empty() && events.size() < Poller::kBatch) {
      next_read_at_ = now + read_interval_;
    }
    for (const epoll_event& event : events) {
      const std::size_t stream = event.data.u64;
      if ((event.events & EPOLLOUT) != 0) {
        poller_.change(rendezvous_.socket(stream), EPOLLIN, stream);
        writable_.push_back(stream);
      }
      if ((event.events & ~EPOLLOUT) != 0) {
        read(stream);
      }
    }
    return {wrote || !events.empty(), received_};
  }

  Wakeup wakeup() const override {
    if (deferring_reads_) {
      return {.at = next_read_at_};
    }
    return {connected() ? poller_.descriptor() : rendezvous_.descriptor()};
  }

 private:
  struct Stream {
    Bytes unsent = 0;
    bool closing = false;
  };

  bool poll_rendezvous() {
    const bool worked = rendezvous_.poll();
    if (connected()) {
      for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
        poller_.watch(rendezvous_.socket(stream), EPOLLIN, stream);
      }
    }
    return worked;
  }

  // Returns whether the stream has more to write and the socket may still accept it.
  bool write(std::size_t stream) {
    const int socket = rendezvous_.socket(stream);
    Bytes& unsent = streams_[stream].unsent;
    off_t start = 0;
    const ssize_t written =
        ::sendfile(socket, zeros_.get(), &start, std::min(unsent, kMaxWriteBytes));
    if (written < 0) {
      fail_unless_blocked(stream);
      poller_.change(socket, EPOLLIN | EPOLLOUT, stream);
      return false;
    }
    unsent -= written;
    shut_down_if_sent(stream);
    return unsent > 0;
  }

  void read(std::size_t stream) {
    const int socket = rendezvous_.socket(stream);
    // With MSG_TRUNC the kernel discards the payload instead of copying it.
    const ssize_t size = ::recv(socket, discard_buffer_.get(), kMaxReadBytes, MSG_TRUNC);
    if (size < 0) {
      fail_unless_blocked(stream);
      return;
    }
    if (size == 0) {
      poller_.forget(socket);
    }
    received_.push_back({stream, static_cast<Bytes>(size), size == 0});
  }

  void shut_down_if_sent(std::size_t stream) {
    if (streams_[stream].closing && streams_[stream].unsent == 0) {
      ::shutdown(rendezvous_.socket(stream), SHUT_WR);
    }
  }

  void fail_unless_blocked(std::size_t stream) const {
    if (!would_block()) {
      rendezvous_.handshake().fail_stream(stream, errno_text());
    }
  }

  using ReadBuffer = std::array<std::byte, kMaxReadBytes>;

  Rendezvous rendezvous_;
  Poller poller_;
  Nanos read_interval_;
  Time next_read_at_;
  bool deferring_reads_ = false;
  std::vector<Stream> streams_;
  std::vector<std::size_t> writable_;
  std::vector<ReceiveEvent> received_;
  // Like Spark, the engine sends from a file's pages, which the kernel does not have to copy.
  FileDescriptor zeros_ = file_of_zeros();
  std::unique_ptr<ReadBuffer> discard_buffer_ = std::make_unique_for_overwrite<ReadBuffer>();
};

}  // namespace

std::unique_ptr<Engine> make_engine(const Assignment& assignment,
                                    std::span<const StreamKey> outgoing,
                                    std::span<const StreamKey> incoming) {
  return std::make_unique<KernelEngine>(assignment, outgoing, incoming);
}

}  // namespace crosstalk::etl::kernel
