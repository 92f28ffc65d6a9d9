#include "gen/protocol/control_transport.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <fcntl.h>

#include <atomic>
#include <deque>
#include <future>
#include <map>
#include <thread>

#include "core/util/error.h"
#include "core/util/ip_address.h"
#include "core/util/text.h"
#include "gen/protocol/interrupt.h"
#include "gen/protocol/session.h"
#include "gen/protocol/tls.h"

namespace crosstalk::protocol {
namespace {

using asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using Addresses = std::vector<tcp::endpoint>;

auto into(ErrorCode& error) { return asio::redirect_error(asio::use_awaitable, error); }

std::string text_of(const tcp::endpoint& endpoint) {
  return IpAddress::from_socket(endpoint.data()).value_or(IpAddress{}).text();
}

// A DNS lookup cannot be cancelled, so each one runs on a detached thread.
std::future<Addresses> look_up(const std::string& host, std::uint16_t port) {
  std::packaged_task task([host, port] {
    asio::io_context own;
    ErrorCode error;
    const auto found = tcp::resolver(own).resolve(host, std::to_string(port),
                                                  tcp::resolver::numeric_service, error);
    return Addresses(found.begin(), found.end());
  });
  auto addresses = task.get_future();
  if (IpAddress::parse(host)) {
    task();
  } else {
    std::thread(std::move(task)).detach();
  }
  return addresses;
}

// With a wrong key, the server finds that the client's proof does not verify, and sends an alert.
bool means_wrong_key(const ErrorCode& error) {
  const int reason = ERR_GET_REASON(static_cast<unsigned long>(error.value()));
  return error.category() == asio::error::get_ssl_category() &&
         (reason == SSL_R_BINDER_DOES_NOT_VERIFY || reason == SSL_R_SSLV3_ALERT_ILLEGAL_PARAMETER ||
          reason == SSL_R_TLSV1_ALERT_DECRYPT_ERROR);
}

}  // namespace

class ControlTransport::Impl {
 public:
  ~Impl() {
    try {
      asio::post(io_, [this] { shut_down(); });
    } catch (const std::exception&) {
      io_.stop();
    }
  }

  void use_key(const Key& key) {
    key_ = key;
    tls_ = std::make_unique<asio::ssl::context>(asio::ssl::context::tls);
    require_preshared_key(tls_->native_handle(), key_);
  }

  std::uint16_t listen(const std::string& address, std::uint16_t port) {
    ErrorCode error;
    if (address.empty()) {
      // One socket serves both families, where the host has IPv6.
      error = try_listen({tcp::v6(), port});
      error = error == asio::error::address_family_not_supported ? try_listen({tcp::v4(), port})
                                                                 : error;
    } else {
      const Addresses found = look_up(address, port).get();
      error = found.empty() ? asio::error::host_not_found : try_listen(found.front());
    }
    if (error) {
      fail("cannot listen on {}: {}; {}", with_port(printable(address), port), error.message(),
           error == asio::error::address_in_use
               ? "stop the agent that is there, or choose another port with --listen"
               : "give --listen an address of this host");
    }
    const std::uint16_t chosen = acceptor_.local_endpoint().port();
    asio::co_spawn(io_, accept_connections(), asio::detached);
    return chosen;
  }

  PeerId dial(const std::string& host, std::uint16_t port) {
    const PeerId peer = next_peer_++;
    asio::post(io_, [=, this] {
      undialled_.push_back({add_session(peer), host, port});
      dial_next();
    });
    return peer;
  }

  PeerId adopt(FileDescriptor socket) {
    const PeerId peer = next_peer_++;
    asio::post(io_, [this, peer, number = socket.release()] {
      const auto session = add_session(peer);
      session->start_timer();
      session->socket().assign({AF_UNIX, 0}, number);
      session->open();
    });
    return peer;
  }

  void catch_signals(OnSignal action) {
    const int own_copy = ::fcntl(catch_interrupts(), F_DUPFD_CLOEXEC, 0);
    if (own_copy < 0) {
      fail("cannot watch for signals: {}; raise `ulimit -n`", errno_text());
    }
    interrupt_.assign(own_copy);
    interrupt_.async_wait(asio::posix::descriptor_base::wait_read, [this, action](ErrorCode error) {
      if (!error) {
        on_signal(action);
      }
    });
  }

  template <typename Action>
  void with_session(PeerId peer, Action action) {
    asio::post(io_, [this, peer, action = std::move(action)]() mutable {
      if (const auto found = sessions_.find(peer); found != sessions_.end()) {
        action(*std::shared_ptr(found->second));
      }
    });
  }

  EventQueue& events() { return events_; }

 private:
  static constexpr std::size_t kMaxUnauthenticated = 256;

  struct Dial {
    std::shared_ptr<Session> session;
    std::string host;
    std::uint16_t port = 0;
  };

  ErrorCode try_listen(const tcp::endpoint& endpoint) {
    try {
      acceptor_.open(endpoint.protocol());
      acceptor_.set_option(tcp::acceptor::reuse_address(true));
      if (endpoint.address().is_v6()) {
        acceptor_.set_option(asio::ip::v6_only(false));
      }
      acceptor_.bind(endpoint);
      acceptor_.listen();
      return {};
    } catch (const boost::system::system_error& error) {
      return error.code();
    }
  }

  std::shared_ptr<Session> add_session(PeerId peer) {
    auto session = std::make_shared<Session>(io_.get_executor(), peer, events_, [this, peer] {
      sessions_.erase(peer);
      stop_if_done();
    });
    sessions_[peer] = session;
    return session;
  }

  void dial_next() {
    for (; !undialled_.empty() && dialling_ < kMaxDials && !stopping_; undialled_.pop_front()) {
      const auto& [session, host, port] = undialled_.front();
      ++dialling_;
      session->start_timer();
      asio::co_spawn(io_, connect(session, host, port), [this](const std::exception_ptr&) {
        --dialling_;
        asio::post(io_, [this] { dial_next(); });
      });
    }
  }

  // Peers that have not shown the key must not use up the descriptors, so at the limit the oldest
  // of them is closed.
  void admit(const std::shared_ptr<Session>& incoming) {
    std::erase_if(unauthenticated_,
                  [](const auto& each) { return each->closed() || each->is_open(); });
    if (unauthenticated_.size() >= kMaxUnauthenticated) {
      unauthenticated_.front()->close(CloseReason::hung_up, "closed");
    }
    unauthenticated_.push_back(incoming);
    incoming->start_timer();
  }

  // The event comes first, so that the reader does not take the closures for lost peers.
  void on_signal(OnSignal action) {
    events_.push({.kind = Event::Kind::signal});
    if (action == OnSignal::close_connections) {
      for (const auto& [peer, session] : std::map(sessions_)) {
        session->close(CloseReason::hung_up, "closed");
      }
    }
  }

  void shut_down() {
    stopping_ = true;
    for (const auto& [peer, session] : std::map(sessions_)) {
      session->hang_up();
    }
    stop_if_done();
    shutdown_timer_.expires_after(1s);
    shutdown_timer_.async_wait([this](ErrorCode) { io_.stop(); });
  }

  void stop_if_done() {
    if (stopping_ && sessions_.empty()) {
      io_.stop();
    }
  }

  asio::awaitable<void> pause(Nanos span) {
    asio::steady_timer timer(io_, span);
    co_await timer.async_wait(asio::use_awaitable);
  }

  asio::awaitable<void> accept_connections() {
    while (true) {
      ErrorCode error;
      tcp::endpoint remote;
      tcp::socket incoming(io_);
      co_await acceptor_.async_accept(incoming, remote, into(error));
      if (error) {
        co_await pause(100ms);  // The process may be out of descriptors.
        continue;
      }
      const auto session = add_session(next_peer_++);
      Event accepted{.kind = Event::Kind::accepted,
                     .peer = session->peer(),
                     .local_address = text_of(incoming.local_endpoint(error)),
                     .remote_address = text_of(remote)};
      session->set_remote_address(accepted.remote_address);
      session->socket() = std::move(incoming);
      admit(session);
      asio::co_spawn(io_, handshake(session, std::move(accepted)), asio::detached);
    }
  }

  asio::awaitable<void> connect(std::shared_ptr<Session> session, std::string host,
                                std::uint16_t port) {
    session->set_timeout_reason(CloseReason::unreachable, "the name lookup did not answer");
    std::future<Addresses> lookup = look_up(host, port);
    while (lookup.wait_for(0s) != std::future_status::ready && !session->closed()) {
      co_await pause(2ms);
    }
    if (session->closed()) {
      co_return;
    }
    session->set_timeout_reason(CloseReason::unreachable, "no answer");
    std::string failure = "the name is unknown";
    for (const tcp::endpoint& address : lookup.get()) {
      ErrorCode error;
      error = session->socket().close(error);
      co_await session->socket().async_connect(address, into(error));
      if (session->closed()) {
        co_return;
      }
      if (!error) {
        co_await handshake(session, std::nullopt);
        co_return;
      }
      failure = error.message();
    }
    session->close(CloseReason::unreachable, failure);
  }

  // Acts as the server if `accepted` is given, and queues that event once the handshake succeeds.
  asio::awaitable<void> handshake(std::shared_ptr<Session> session, std::optional<Event> accepted) {
    session->set_timeout_reason(CloseReason::not_an_agent, "no answer to a TLS handshake");
    ErrorCode error;
    error = session->socket().set_option(tcp::no_delay(true), error);
    Session::Tls& stream = session->encrypt(*tls_);
    co_await stream.async_handshake(accepted ? Session::Tls::server : Session::Tls::client,
                                    into(error));
    if (error) {
      session->close(means_wrong_key(error) ? CloseReason::wrong_key : CloseReason::not_an_agent,
                     error.message());
    } else if (!used_preshared_key(stream.native_handle())) {
      session->close(CloseReason::not_an_agent, "it did not use the key");
    } else if (!session->closed()) {
      if (accepted) {
        events_.push(std::move(*accepted));
      }
      session->open();
    }
  }

  Key key_{};
  std::unique_ptr<asio::ssl::context> tls_;
  EventQueue events_;
  asio::io_context io_;
  asio::executor_work_guard<asio::io_context::executor_type> keep_running_{io_.get_executor()};
  tcp::acceptor acceptor_{io_};
  asio::posix::stream_descriptor interrupt_{io_};
  asio::steady_timer shutdown_timer_{io_};
  std::map<PeerId, std::shared_ptr<Session>> sessions_;
  std::deque<Dial> undialled_;
  std::size_t dialling_ = 0;
  std::deque<std::shared_ptr<Session>> unauthenticated_;
  std::atomic<PeerId> next_peer_ = 1;
  bool stopping_ = false;
  std::jthread thread_{[this] { io_.run(); }};  // Declared last, so that it is joined first.
};

ControlTransport::ControlTransport() : impl_(std::make_unique<Impl>()) {}
ControlTransport::~ControlTransport() = default;

void ControlTransport::use_key(const Key& key) { impl_->use_key(key); }

std::uint16_t ControlTransport::listen(const std::string& address, std::uint16_t port) {
  return impl_->listen(address, port);
}

PeerId ControlTransport::dial(const std::string& host, std::uint16_t port) {
  return impl_->dial(host, port);
}
PeerId ControlTransport::adopt(FileDescriptor socket) { return impl_->adopt(std::move(socket)); }
void ControlTransport::catch_signals(OnSignal action) { impl_->catch_signals(action); }

void ControlTransport::send(PeerId peer, Frame frame) { send({&peer, 1}, std::move(frame)); }

void ControlTransport::send(std::span<const PeerId> peers, Frame frame) {
  const auto shared = std::make_shared<const Frame>(std::move(frame));
  for (const PeerId peer : peers) {
    impl_->with_session(peer, [shared](Session& session) { session.send(shared); });
  }
}

void ControlTransport::hang_up(PeerId peer) {
  impl_->with_session(peer, [](Session& session) { session.hang_up(); });
}

std::optional<Event> ControlTransport::next(Time deadline) { return impl_->events().pop(deadline); }

}  // namespace crosstalk::protocol
