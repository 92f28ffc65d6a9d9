#pragma once

#include <arpa/inet.h>

#include <bit>
#include <span>
#include <utility>
#include <vector>

#include "collectives/link.h"
#include "rdma/device.h"
#include "rdma/path.h"

// A reliable-connected (RC) queue pair that only performs RDMA writes, and the prebuilt work
// requests that are posted to it.

namespace crosstalk::rdma {

enum class RequestKind : std::uint8_t {
  greeting,
  credit,
  data,
  data_part,
  arrival,
  unordered_arrival
};

// Identifies what a completion belongs to. A work request's wr_id is the address of its tag.
struct RequestTag {
  RequestKind kind = RequestKind::greeting;
  std::uint32_t link = 0;  // Outbound links are numbered first.

  std::uint64_t id() const { return reinterpret_cast<std::uintptr_t>(this); }
  static RequestTag& from_id(std::uint64_t id) { return *std::bit_cast<RequestTag*>(id); }
};

struct RemoteMemory {
  std::uint64_t address = 0;
  std::uint64_t key = 0;
};

// An RDMA write that is built once and reused. Only the fields that differ are updated.
struct WriteRequest : NonMovable {
  WriteRequest() { request.sg_list = &from; }

  void prepare(const RequestTag& tag, ibv_wr_opcode opcode, unsigned flags, const ibv_sge& source);
  void set_target(std::uint64_t address, std::uint64_t key) {
    request.wr.rdma = {address, static_cast<std::uint32_t>(key)};
  }
  void set_length(Bytes size) {
    from.length = static_cast<std::uint32_t>(size);
    request.num_sge = size > 0 ? 1 : 0;  // Some NICs treat an SGE of length zero as 2 GiB.
  }

  ibv_send_wr request{};
  ibv_sge from{};
};

QueuePairAddress address_of(const Device& device, const ibv_qp& queue_pair);

class QueuePair : NonMovable {
 public:
  static constexpr std::uint32_t kSendDepth = 64;
  static constexpr std::uint32_t kReceiveBatch = 16;
  static constexpr std::uint32_t kReceiveDepth = 2 * kReceiveBatch;

  // Asks for inline sends of up to `inline_bytes`, and does without if the NIC refuses them or its
  // driver may corrupt them.
  QueuePair(const Device& device, ibv_cq& completions, std::uint32_t inline_bytes);

  const QueuePairAddress& address() const { return address_; }
  bool supports_inline() const { return supports_inline_; }

  struct Connection {
    QueuePair* queue_pair = nullptr;
    QueuePairAddress remote;
    Route route;
    std::string_view peer;
  };
  // Moves each queue pair to RTS. Throws if a peer's address is still unresolved at `deadline`.
  static void connect(std::span<const Connection> connections, const VerbsSettings& settings,
                      Time deadline);

  // A chain of writes that is posted with one doorbell. They must not change until post() returns.
  class Batch : NonMovable {
   public:
    void add(WriteRequest& write) { *std::exchange(last_, &write.request.next) = &write.request; }

    // Leaves the batch empty.
    void post(const QueuePair& to) {
      *std::exchange(last_, &first_) = nullptr;
      if (first_ != nullptr) {
        to.post(first_);
      }
    }

   private:
    ibv_send_wr* first_ = nullptr;
    ibv_send_wr** last_ = &first_;
  };

  // Posts a part of a chain that stays linked, from `first` to `last`, with one doorbell.
  void post_chain(WriteRequest& first, WriteRequest& last) const {
    ibv_send_wr* const rest = std::exchange(last.request.next, nullptr);
    post(&first.request);
    last.request.next = rest;
  }

  // Posts the receives that writes with immediate data consume. They need no buffer. Call
  // on_received() for each arrival, so that they are replenished in batches.
  void begin_receiving(const RequestTag& tag);
  void on_received() {
    if (--arrivals_until_refill_ == 0) {
      post_receives();
    }
  }

 private:
  void modify(ibv_qp_attr attributes, int mask, std::string_view action);
  void use_ece(const Connection& connection);
  int make_ready_to_receive(const Connection& connection);
  void make_ready_to_send(const VerbsSettings& settings);
  void post_receives();
  void post(ibv_send_wr* first) const {
    ibv_send_wr* bad_request = nullptr;
    if (const int cause = ibv_post_send(queue_pair_.get(), first, &bad_request)) {
      device_.fail_to("post a write", cause);
    }
  }

  const Device& device_;
  Owned<ibv_qp, ibv_destroy_qp> queue_pair_;
  QueuePairAddress address_;
  bool supports_inline_ = false;

  std::vector<ibv_recv_wr> receives_;
  std::uint32_t arrivals_until_refill_ = kReceiveBatch;
};

}  // namespace crosstalk::rdma
