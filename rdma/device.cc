#include "rdma/device.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "core/util/error.h"

namespace crosstalk::rdma {
namespace {

Context open_context(const std::string& name) {
  const DeviceList list;
  for (ibv_device* device : list.devices()) {
    if (name == ibv_get_device_name(device)) {
      return Context{ibv_open_device(device)};
    }
  }
  errno = ENODEV;
  return nullptr;
}

std::string remedy_for(int cause) {
  rlimit locked{};
  if ((cause == ENOMEM || cause == EPERM) && ::getrlimit(RLIMIT_MEMLOCK, &locked) == 0 &&
      locked.rlim_cur != RLIM_INFINITY) {
    return fmt::format(
        "the agent's memlock limit is {}: run `ulimit -l unlimited` before starting it, or give "
        "its service LimitMEMLOCK=infinity",
        format_size(locked.rlim_cur));
  }
  if (cause == ETIMEDOUT || cause == ENETUNREACH || cause == EHOSTUNREACH) {
    return "check that the two ports can ping each other";
  }
  return "see `ibv_devinfo` and the kernel's log";
}

}  // namespace

Device::Device(const Port& port) : port_(port), context_(open_context(port.rdma_device)) {
  if (!context_) {
    fail_to("open the device", errno);
  }
  protection_domain_.reset(ibv_alloc_pd(context_.get()));
  if (!protection_domain_) {
    fail_to("allocate a protection domain", errno);
  }
  if (ibv_query_device(context_.get(), &limits_) != 0 ||
      ibv_query_port(context_.get(), port.rdma_port, &attributes_) != 0 ||
      ibv_query_gid(context_.get(), port.rdma_port, static_cast<int>(port.gid_index), &gid_) != 0) {
    fail_to("query the port", errno);
  }
  ::fcntl(context_->async_fd, F_SETFL, ::fcntl(context_->async_fd, F_GETFL) | O_NONBLOCK);
  if (port.nic_clock) {
    clock_ = std::make_unique<NicClock>(*context_);
  }
}

void Device::check_events() const {
  if (clock_ && clock_->has_failed()) {
    throw Error(Problem{fmt::format("the clock of {} cannot be read", port_.rdma_device),
                        R"(set clock = "host" in [host.all])"});
  }
  ibv_async_event event{};
  while (ibv_get_async_event(context_.get(), &event) == 0) {
    const ibv_event_type type = event.event_type;
    const bool link_lost = type == IBV_EVENT_PORT_ERR && event.element.port_num == port_.rdma_port;
    ibv_ack_async_event(&event);
    if (link_lost) {
      abort_for_link_down(port_.rdma_device);
    }
    if (type == IBV_EVENT_DEVICE_FATAL || type == IBV_EVENT_CQ_ERR || type == IBV_EVENT_QP_FATAL) {
      throw Error(
          Problem{fmt::format(R"({} reported "{}")", port_.rdma_device, ibv_event_type_str(type)),
                  "see the kernel's log"});
    }
  }
}

void Device::fail_to(std::string_view action, int cause) const {
  throw Error(
      Problem{fmt::format("{}: cannot {}: {}", port_.rdma_device, action, errno_text(cause)),
              remedy_for(cause)});
}

}  // namespace crosstalk::rdma
