#include "collectives/tcp_link.h"

#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "core/net/socket.h"
#include "core/util/error.h"

namespace crosstalk::collectives {

Bytes TcpEnd::check_transfer(ssize_t transferred, Bytes wanted) {
  if (transferred < 0 && would_block()) {
    ready_ = errno == EINTR;
    return 0;
  }
  if (transferred <= 0) {
    fail_link(transferred == 0 ? "closed by the peer" : errno_text());
  }
  ready_ = static_cast<Bytes>(transferred) == wanted;
  return transferred;
}

TcpSendLink::TcpSendLink(const Handshake& handshake, std::size_t stream,
                         StagingLayout staging_layout)
    : TcpEnd(handshake, stream, staging_layout.bytes()), SendLink(staging(), staging_layout) {
  allow(layout().slots);
}

bool TcpSendLink::write() {
  if (all_sent() || !ready()) {
    return false;
  }
  boost::container::static_vector<iovec, 2 * kMaxSlots> parts;
  Bytes skipped = partial_bytes_;
  Bytes wanted = 0;
  const auto gather = [&](const void* part, Bytes size) {
    const Bytes done = std::min(skipped, size);
    skipped -= done;
    wanted += size - done;
    parts.push_back(
        {const_cast<std::byte*>(static_cast<const std::byte*>(part)) + done, size - done});
  };
  for (std::uint64_t message = written_; message < queued(); ++message) {
    TcpHeader& header = headers_[message % kMaxSlots];
    header.imm_data = imm_data(message);
    gather(&header, sizeof header);
    gather(slice(message), imm_data(message).size());
  }
  const msghdr all{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  const Bytes transferred = check_transfer(::sendmsg(socket(), &all, MSG_NOSIGNAL), wanted);

  partial_bytes_ += transferred;
  while (!all_sent() && partial_bytes_ >= sizeof(TcpHeader) + imm_data(written_).size()) {
    partial_bytes_ -= sizeof(TcpHeader) + imm_data(written_++).size();
  }
  allow(written_ + layout().slots);
  return transferred > 0;
}

std::span<std::byte> TcpReceiveLink::unfilled_buffer() {
  if (partial_bytes_ < sizeof header_) {
    return std::as_writable_bytes(std::span{&header_, 1}).subspan(partial_bytes_);
  }
  return std::span{slice(arrived()), header_.imm_data.size()}.subspan(partial_bytes_ -
                                                                      sizeof header_);
}

void TcpReceiveLink::advance(Bytes bytes) {
  partial_bytes_ += bytes;
  if (partial_bytes_ >= sizeof header_ && header_.imm_data.size() > layout().slot_bytes) {
    fail_link("a message header has an invalid size, so the path damages data");
  }
  if (partial_bytes_ == sizeof header_ + header_.imm_data.size()) {
    partial_bytes_ = 0;
    deliver(header_.imm_data);
  }
}

bool TcpReceiveLink::use_read_ahead() {
  const std::size_t before = pending_read_ahead_.size();
  while (!pending_read_ahead_.empty() && has_free_slot()) {
    const std::span<std::byte> missing = unfilled_buffer();
    const std::size_t size = std::min(missing.size(), pending_read_ahead_.size());
    std::memcpy(missing.data(), pending_read_ahead_.data(), size);
    pending_read_ahead_ = pending_read_ahead_.subspan(size);
    advance(size);
  }
  return pending_read_ahead_.size() < before;
}

bool TcpReceiveLink::read() {
  if (use_read_ahead()) {
    return true;
  }
  if (!has_free_slot() || !ready()) {
    return false;
  }
  const std::span<std::byte> missing = unfilled_buffer();
  std::array<iovec, 2> parts{
      {{missing.data(), missing.size()}, {read_ahead_.data(), read_ahead_.size()}}};
  msghdr both{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  const Bytes transferred =
      check_transfer(::recvmsg(socket(), &both, 0), missing.size() + read_ahead_.size());
  const Bytes in_place = std::min<Bytes>(transferred, missing.size());
  advance(in_place);
  pending_read_ahead_ = std::span{read_ahead_}.first(transferred - in_place);
  use_read_ahead();
  return transferred > 0;
}

}  // namespace crosstalk::collectives
