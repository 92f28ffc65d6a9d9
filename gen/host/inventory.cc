#include "gen/host/inventory.h"

#include <sys/resource.h>
#include <sys/utsname.h>

#include <thread>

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

void raise_limits() {
  for (const auto resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    if (rlimit limit{}; ::getrlimit(resource, &limit) == 0) {
      limit.rlim_cur = limit.rlim_max;
      ::setrlimit(resource, &limit);
    }
  }
}

}  // namespace crosstalk::host
