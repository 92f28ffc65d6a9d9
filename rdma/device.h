#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <span>
#include <string>

#include "core/plan/plan.h"
#include "core/util/owned.h"
#include "rdma/nic_clock.h"

// Opens an RDMA device and owns its verbs context and protection domain. Every other verbs object
// refers to a Device, which must outlive it.

namespace crosstalk::rdma {

using Context = Owned<ibv_context, ibv_close_device>;

class DeviceList {
 public:
  DeviceList() : list_(ibv_get_device_list(&count_)) {}
  std::span<ibv_device* const> devices() const { return {list_.get(), list_ ? count_ : 0UL}; }

 private:
  int count_ = 0;
  Owned<ibv_device*, ibv_free_device_list> list_;
};

// An open RDMA port, with the GID that its traffic uses.
class Device {
 public:
  // If the port uses the NIC's clock, this starts a thread with the caller's CPU affinity.
  explicit Device(const Port& port);

  ibv_context& context() const { return *context_; }
  ibv_pd& protection_domain() const { return *protection_domain_; }
  const Port& port() const { return port_; }
  const ibv_port_attr& attributes() const { return attributes_; }
  const ibv_gid& gid() const { return gid_; }
  const ibv_device_attr& limits() const { return limits_; }
  // Null unless the port uses the NIC's timestamps.
  const NicClock* clock() const { return clock_.get(); }

  // Throws if the device has reported something that ends the run, such as a link going down.
  void check_events() const;

  // Throws "DEVICE: cannot ACTION", with the text of the errno value `cause` and its likely remedy.
  [[noreturn]] void fail_to(std::string_view action, int cause) const;

 private:
  Port port_;
  Context context_;
  Owned<ibv_pd, ibv_dealloc_pd> protection_domain_;
  ibv_port_attr attributes_{};
  ibv_gid gid_{};
  ibv_device_attr limits_{};
  std::unique_ptr<NicClock> clock_;
};

}  // namespace crosstalk::rdma
