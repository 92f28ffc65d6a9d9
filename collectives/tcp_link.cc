#include "collectives/tcp_link.h"

#include <sys/socket.h>

#include <algorithm>

#include "core/error.h"
#include "core/net/socket.h"

namespace crosstalk::collectives {

TcpSlots::TcpSlots(const Introductions& introductions, std::size_t stream, int socket)
    : introductions_(introductions),
      stream_(stream),
      socket_(socket),
      staging_(kSlots * kSliceBytes / kElementBytes) {}

std::byte* TcpSlots::slice(std::uint64_t message) const {
  return reinterpret_cast<std::byte*>(staging_.data()) + message % kSlots * kSliceBytes;
}

bool TcpSlots::write_some() {
  if (!ready_) {
    return false;
  }
  Label& current = label(transferred_);
  const std::size_t of_label = std::min(partial_bytes_, sizeof current);
  const std::size_t of_payload = partial_bytes_ - of_label;
  std::array<iovec, 2> rest{{
      {reinterpret_cast<std::byte*>(&current) + of_label, sizeof current - of_label},
      {slice(transferred_) + of_payload, current.size() - of_payload},
  }};
  const msghdr message{.msg_iov = rest.data(), .msg_iovlen = rest.size()};
  return account(::sendmsg(socket_, &message, MSG_NOSIGNAL));
}

bool TcpSlots::read_some() {
  if (!ready_) {
    return false;
  }
  Label& current = label(transferred_);
  if (partial_bytes_ < sizeof current) {
    auto* rest = reinterpret_cast<std::byte*>(&current) + partial_bytes_;
    return account(::recv(socket_, rest, sizeof current - partial_bytes_, 0));
  }
  if (current.size() > kSliceBytes) {
    introductions_.fail_stream(stream_, "a message's label arrived damaged");
  }
  const std::size_t of_payload = partial_bytes_ - sizeof current;
  return account(::recv(socket_, slice(transferred_) + of_payload, current.size() - of_payload, 0));
}

bool TcpSlots::account(ssize_t moved) {
  if (moved < 0 && would_block()) {
    ready_ = errno == EINTR;
    return false;
  }
  if (moved <= 0) {
    introductions_.fail_stream(stream_, moved == 0 ? "closed by the peer" : errno_text());
  }
  partial_bytes_ += moved;
  if (partial_bytes_ == sizeof(Label) + label(transferred_).size()) {
    partial_bytes_ = 0;
    ++transferred_;
  }
  return true;
}

std::byte* TcpSendLink::next_slice() {
  return queued_ - transferred() < kSlots ? slice(queued_) : nullptr;
}

void TcpSendLink::send(Label message_label, Time /*now*/) {
  label(queued_++) = message_label;
  write_some();
}

std::optional<Message> TcpReceiveLink::peek() const {
  if (released_ == transferred()) {
    return std::nullopt;
  }
  return Message{label(released_), slice(released_)};
}

}  // namespace crosstalk::collectives
