#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/endian/arithmetic.hpp>
#include <fmt/core.h>

#include <cstring>
#include <deque>
#include <functional>

#include "core/util/units.h"
#include "gen/protocol/codec.h"
#include "gen/protocol/event_queue.h"

// One connection of the control transport. Only control_transport.cc includes this header, because
// Asio is slow to compile.

namespace crosstalk::protocol {

namespace asio = boost::asio;

// Reads and writes frames, sends heartbeats and enforces timeouts, all on the transport's thread.
class Session : public std::enable_shared_from_this<Session> {
 public:
  using Socket = asio::generic::stream_protocol::socket;
  using Tls = asio::ssl::stream<Socket&>;

  Session(const asio::any_io_executor& executor, PeerId peer, EventQueue& events,
          std::function<void()> on_closed)
      : peer_(peer),
        events_(events),
        on_closed_(std::move(on_closed)),
        socket_(executor),
        tick_(executor),
        outbox_changed_(executor) {}

  PeerId peer() const { return peer_; }
  bool closed() const { return closed_; }
  bool is_open() const { return open_; }
  Socket& socket() { return socket_; }
  Tls& encrypt(asio::ssl::context& context) { return tls_.emplace(socket_, context); }

  // Sets the reason to report if the present step of connecting times out.
  void set_timeout_reason(CloseReason close_reason, std::string detail) {
    timeout_ = {close_reason, std::move(detail)};
  }
  void set_remote_address(std::string address) { remote_address_ = std::move(address); }

  void start_timer() { spawn(&Session::run_timer); }

  void open() {
    open_ = true;
    silent_ticks_ = 0;
    set_timeout_reason(CloseReason::silent, fmt::format("silent for {} s", kMaxSilentTicks));
    outbox_.emplace_front();  // Tells the peer our version at once.
    spawn(&Session::read_frames);
    spawn(&Session::write_frames);
  }

  // Many sessions may hold one frame.
  void send(std::shared_ptr<const Frame> frame) {
    outbox_.push_back(std::move(frame));
    outbox_changed_.cancel();
  }

  void hang_up() {
    hanging_up_ = true;
    outbox_changed_.cancel();
    if (!open_) {
      close(CloseReason::hung_up, "closed");
    }
  }

  void close(CloseReason close_reason, std::string detail) {
    if (std::exchange(closed_, true)) {
      return;
    }
    boost::system::error_code ignored;
    ignored = socket_.close(ignored);
    tick_.cancel();
    outbox_changed_.cancel();
    events_.push({.kind = Event::Kind::closed,
                  .peer = peer_,
                  .remote_address = remote_address_,
                  .close_reason = close_reason,
                  .detail = std::move(detail)});
    on_closed_();
  }

 private:
  // The header is the same in every version, so that any two versions can tell that they differ.
  // A frame of size zero is a heartbeat.
  struct Header {
    boost::endian::big_uint32_t version = protocol_version();
    boost::endian::big_uint32_t size = 0;
  };

  static constexpr Bytes kCopiedBytes = 4 * kKiB;
  // Silence is counted in one-second timer ticks, not read from the clock. That way a process that
  // was itself suspended does not conclude that its peers were silent.
  static constexpr int kMaxSilentTicks = 6;

  void spawn(asio::awaitable<void> (Session::*task)()) {
    asio::co_spawn(socket_.get_executor(), (this->*task)(),
                   [self = shared_from_this()](const std::exception_ptr& error) {
                     if (error) {
                       self->close(CloseReason::hung_up, "the connection closed");
                     }
                   });
  }

  static asio::awaitable<void> wait_for(asio::steady_timer& timer, Nanos span) {
    boost::system::error_code cancelled;
    timer.expires_after(span);
    co_await timer.async_wait(asio::redirect_error(asio::use_awaitable, cancelled));
  }

  asio::awaitable<void> run_timer() {
    while (!closed_) {
      co_await wait_for(tick_, 1s);
      if (++silent_ticks_ > kMaxSilentTicks) {
        close(timeout_.first, timeout_.second);
      } else if (open_ && outbox_.empty()) {
        send({});
      }
    }
  }

  asio::awaitable<void> read(asio::mutable_buffer buffer) {
    while (buffer.size() > 0) {
      if (tls_) {
        buffer += co_await tls_->async_read_some(buffer, asio::use_awaitable);
      } else {
        buffer += co_await socket_.async_read_some(buffer, asio::use_awaitable);
      }
      silent_ticks_ = 0;
    }
  }

  asio::awaitable<void> read_frames() {
    while (!closed_) {
      Header header;
      co_await read(asio::buffer(&header, sizeof header));
      if (header.version != protocol_version()) {
        close(CloseReason::other_version,
              fmt::format("it speaks protocol {}, and this crosstalk speaks {}",
                          header.version.value(), protocol_version()));
      } else if (header.size > kMaxFrameBytes) {
        close(CloseReason::hung_up,
              fmt::format("it sent a message of more than {}", format_size(kMaxFrameBytes)));
      } else if (header.size > 0) {
        Frame frame(header.size);
        co_await read(asio::buffer(frame));
        if (!closed_) {
          events_.push({.peer = peer_, .frame = std::move(frame)});
        }
      }
    }
  }

  // Write errors are ignored. read_frames() reports the closure, after the peer's last frames.
  asio::awaitable<void> write(asio::const_buffer buffer) {
    boost::system::error_code left_to_reader;
    auto token = asio::redirect_error(asio::use_awaitable, left_to_reader);
    if (tls_) {
      co_await asio::async_write(*tls_, buffer, token);
    } else {
      co_await asio::async_write(socket_, buffer, token);
    }
  }

  asio::awaitable<void> write_frames() {
    while (!closed_) {
      if (!outbox_.empty()) {
        const std::shared_ptr<const Frame> frame = std::move(outbox_.front());
        outbox_.pop_front();
        const std::span body = frame ? std::span{*frame} : std::span<const std::uint8_t>{};
        const Header header{.size = static_cast<std::uint32_t>(body.size())};
        // A short frame shares its header's packet.
        const std::span front = body.first(std::min(body.size(), kCopiedBytes));
        Frame head(sizeof header + front.size());
        std::memcpy(head.data(), &header, sizeof header);
        std::ranges::copy(front, head.begin() + sizeof header);
        co_await write(asio::buffer(head));
        if (body.size() > front.size()) {
          co_await write(asio::buffer(body.data(), body.size()) + front.size());
        }
      } else if (hanging_up_) {
        close(CloseReason::hung_up, "closed");
      } else {
        co_await wait_for(outbox_changed_, 1h);
      }
    }
  }

  PeerId peer_;
  EventQueue& events_;
  std::function<void()> on_closed_;
  Socket socket_;
  std::optional<Tls> tls_;
  asio::steady_timer tick_;
  asio::steady_timer outbox_changed_;
  std::deque<std::shared_ptr<const Frame>> outbox_;  // A null entry is a heartbeat.

  std::string remote_address_;
  std::pair<CloseReason, std::string> timeout_;
  int silent_ticks_ = 0;
  bool open_ = false;
  bool hanging_up_ = false;
  bool closed_ = false;
};

}  // namespace crosstalk::protocol
