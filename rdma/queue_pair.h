#pragma once

#include <arpa/inet.h>

#include <bit>
#include <utility>
#include <vector>

#include "collectives/link.h"
#include "rdma/device.h"
#include "rdma/path.h"

namespace crosstalk::rdma {

enum class Purpose : std::uint8_t { greeting, credit, data, arrival };

// What a completion is for. A work request's id is the address of one.
struct Request {
  Purpose purpose = Purpose::greeting;
  std::uint32_t link = 0;  // Outbound links are numbered first.

  std::uint64_t id() const { return reinterpret_cast<std::uintptr_t>(this); }
  static Request& with_id(std::uint64_t id) { return *std::bit_cast<Request*>(id); }
};

struct RemoteMemory {
  std::uint64_t address = 0;
  std::uint64_t key = 0;
};

// A write that is built once, and changed only where it must be.
struct Write : NonMovable {
  Write() { request.sg_list = &from; }

  void prepare(const Request& purpose, ibv_wr_opcode opcode, unsigned flags, const ibv_sge& source);
  void aim(std::uint64_t address, std::uint64_t key) {
    request.wr.rdma = {address, static_cast<std::uint32_t>(key)};
  }
  void resize(Bytes size) {
    from.length = static_cast<std::uint32_t>(size);
    request.num_sge = size > 0 ? 1 : 0;  // To some NICs a piece of length zero is 2 GiB.
  }

  ibv_send_wr request{};
  ibv_sge from{};
};

QueuePairAddress address_of(const Device& device, const ibv_qp& queue_pair);

// A reliable connection that only ever writes.
class QueuePair : NonMovable {
 public:
  static constexpr std::uint32_t kSendDepth = 64;
  static constexpr std::uint32_t kReceiveBatch = 16;
  static constexpr std::uint32_t kReceiveDepth = 2 * kReceiveBatch;

  // It takes writes of `inline_bytes` within the request, if the NIC can.
  QueuePair(const Device& device, ibv_cq& completions, std::uint32_t inline_bytes);

  const QueuePairAddress& address() const { return address_; }
  bool inlines() const { return inlines_; }
  // Gives the path MTU in bytes.
  std::uint32_t connect(const QueuePairAddress& remote, const Route& route,
                        const VerbsSettings& settings, std::string_view peer);

  // Writes that go to the NIC with one doorbell. They must stay as they are until then.
  class Batch : NonMovable {
   public:
    void add(Write& write) { *std::exchange(last_, &write.request.next) = &write.request; }

    void post(const QueuePair& to) {
      *last_ = nullptr;
      ibv_send_wr* refused = nullptr;
      if (const int cause = ibv_post_send(to.queue_pair_.get(), first_, &refused)) {
        to.device_.fail_to("post a write", cause);
      }
    }

   private:
    ibv_send_wr* first_ = nullptr;
    ibv_send_wr** last_ = &first_;
  };

  // Keeps receives posted for writes with immediate to consume. They have no buffer.
  void begin_receiving(const Request& purpose);
  void on_received() {
    if (++received_ == kReceiveBatch) {
      post_receives();
    }
  }

 private:
  void modify(ibv_qp_attr attributes, int mask, std::string_view action);
  void post_receives();

  const Device& device_;
  Owned<ibv_qp, ibv_destroy_qp> queue_pair_;
  QueuePairAddress address_;
  bool inlines_ = false;

  std::vector<ibv_recv_wr> receives_;
  std::uint32_t received_ = 0;
};

}  // namespace crosstalk::rdma
