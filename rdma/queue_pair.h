#pragma once

#include <bit>
#include <optional>

#include "collectives/link.h"
#include "rdma/device.h"
#include "rdma/path.h"

namespace crosstalk::rdma {

enum class Purpose : std::uint8_t { greeting, credit, data, arrival };

// Travels as a work request's id, and comes back in its completion.
struct RequestId {
  std::uint32_t link = 0;  // Outbound links are numbered first.
  std::uint16_t queue_pair = 0;
  std::uint8_t slot = 0;
  Purpose purpose = Purpose::greeting;
};

struct RemoteMemory {
  std::uint64_t address = 0;
  std::uint64_t key = 0;
};

struct Write {
  RequestId id;
  ibv_sge from{};
  RemoteMemory to;
  std::optional<collectives::Label> immediate;
  bool signalled = true;
};

// A reliable connection that only ever writes.
class QueuePair {
 public:
  // Each slot may have two requests out, and credits may outlive their slots.
  static constexpr std::uint32_t kSendDepth = 32;
  static constexpr std::uint32_t kReceiveDepth = 8;

  QueuePair(const Device& device, ibv_cq& completions);

  const QueuePairAddress& address() const { return address_; }
  // Gives the path MTU in bytes.
  std::uint32_t connect(const QueuePairAddress& remote, const Route& route,
                        const VerbsSettings& settings, std::string_view peer);

  void post(const Write& write);
  // A receive without a buffer, for a write with immediate to consume.
  void expect(RequestId id);

 private:
  void modify(ibv_qp_attr attributes, int mask, std::string_view action);

  const Device* device_;
  Owned<ibv_qp, ibv_destroy_qp> queue_pair_;
  QueuePairAddress address_;
};

}  // namespace crosstalk::rdma
