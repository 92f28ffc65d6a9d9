#include "gen/host/inventory.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <thread>

#include "core/model/nic_drivers.h"
#include "core/util/text.h"

namespace crosstalk::host {

Inventory collect_inventory() {
  utsname names{};
  ::uname(&names);
  return {.hostname = names.nodename,
          .version = CROSSTALK_VERSION,
          .kernel = names.release,
          .boot_id = read_first_line("/proc/sys/kernel/random/boot_id").value_or(names.nodename),
          .cpus = std::thread::hardware_concurrency()};
}

std::optional<std::string> warn_of_traffic_class(const Port& port, std::string_view kernel) {
  const auto parts = split(kernel.substr(0, kernel.find_first_not_of("0123456789.")), '.');
  const std::pair<std::int64_t, std::int64_t> version{
      parse_integer(parts.front()).value_or(0),
      parts.size() > 1 ? parse_integer(parts[1]).value_or(0) : 0};
  if (port.rdma_device.empty() || !has_limit(port, DriverLimit::misreads_traffic_class) ||
      version >= kLinuxWithTrafficClassFix) {
    return std::nullopt;
  }
  return fmt::format(
      "before Linux {}.{}, the RDMA driver of {} NICs may send data with another DSCP than the one "
      "asked for, unless the vendor's driver is installed; add a [[switch]] that counts bytes by "
      "priority, so that the run can check this",
      kLinuxWithTrafficClassFix.first, kLinuxWithTrafficClassFix.second,
      nic_driver_named(port.driver).name);
}

void raise_limits() {
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    if (rlimit limit{}; ::getrlimit(resource, &limit) == 0) {
      limit.rlim_cur = limit.rlim_max;
      ::setrlimit(resource, &limit);
    }
  }
}

}  // namespace crosstalk::host
