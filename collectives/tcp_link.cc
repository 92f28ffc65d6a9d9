#include "collectives/tcp_link.h"

#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "core/net/socket.h"
#include "core/util/error.h"

namespace crosstalk::collectives {

Bytes TcpEnd::account(ssize_t moved, Bytes wanted) {
  if (moved < 0 && would_block()) {
    ready_ = errno == EINTR;
    return 0;
  }
  if (moved <= 0) {
    fail_link(moved == 0 ? "closed by the peer" : errno_text());
  }
  ready_ = static_cast<Bytes>(moved) == wanted;
  return moved;
}

TcpSendLink::TcpSendLink(const Handshake& handshake, std::size_t stream)
    : TcpEnd(handshake, stream), SendLink(staging()) {
  allow(kSlots);
}

bool TcpSendLink::write() {
  if (all_sent() || !ready()) {
    return false;
  }
  boost::container::static_vector<iovec, 2 * kSlots> parts;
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
    TcpHeader& header = headers_[message % kSlots];
    header.imm_data = imm_data(message);
    gather(&header, sizeof header);
    gather(slice(message), imm_data(message).size());
  }
  const msghdr all{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  const Bytes moved = account(::sendmsg(socket(), &all, MSG_NOSIGNAL), wanted);

  partial_bytes_ += moved;
  while (!all_sent() && partial_bytes_ >= sizeof(TcpHeader) + imm_data(written_).size()) {
    partial_bytes_ -= sizeof(TcpHeader) + imm_data(written_++).size();
  }
  allow(written_ + kSlots);
  return moved > 0;
}

std::span<std::byte> TcpReceiveLink::missing_part() {
  if (partial_bytes_ < sizeof header_) {
    return std::as_writable_bytes(std::span{&header_, 1}).subspan(partial_bytes_);
  }
  return std::span{slice(arrived()), header_.imm_data.size()}.subspan(partial_bytes_ -
                                                                      sizeof header_);
}

void TcpReceiveLink::advance(Bytes bytes) {
  partial_bytes_ += bytes;
  if (partial_bytes_ >= sizeof header_ && header_.imm_data.size() > kSliceBytes) {
    fail_link("a message's label is wrong, so the path damages data");
  }
  if (partial_bytes_ == sizeof header_ + header_.imm_data.size()) {
    partial_bytes_ = 0;
    deliver(header_.imm_data);
  }
}

bool TcpReceiveLink::use_read_ahead() {
  const std::size_t before = unused_.size();
  while (!unused_.empty() && has_slot()) {
    const std::span<std::byte> missing = missing_part();
    const std::size_t size = std::min(missing.size(), unused_.size());
    std::memcpy(missing.data(), unused_.data(), size);
    unused_ = unused_.subspan(size);
    advance(size);
  }
  return unused_.size() < before;
}

bool TcpReceiveLink::read() {
  if (use_read_ahead()) {
    return true;
  }
  if (!has_slot() || !ready()) {
    return false;
  }
  const std::span<std::byte> missing = missing_part();
  std::array<iovec, 2> parts{
      {{missing.data(), missing.size()}, {read_ahead_.data(), read_ahead_.size()}}};
  msghdr both{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  const Bytes moved = account(::recvmsg(socket(), &both, 0), missing.size() + read_ahead_.size());
  const Bytes in_place = std::min<Bytes>(moved, missing.size());
  advance(in_place);
  unused_ = std::span{read_ahead_}.first(moved - in_place);
  use_read_ahead();
  return moved > 0;
}

}  // namespace crosstalk::collectives
