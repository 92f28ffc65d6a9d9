#include "gen/host/inventory.h"

#include <sys/resource.h>
#include <sys/utsname.h>

#include <thread>

#include "core/text.h"

namespace crosstalk::host {

Inventory take_inventory() {
  utsname names{};
  ::uname(&names);
  return {.hostname = names.nodename,
          .version = CROSSTALK_VERSION,
          .kernel = names.release,
          .boot_id = read_first_line("/proc/sys/kernel/random/boot_id").value_or(names.nodename),
          .cpus = std::thread::hardware_concurrency()};
}

void allow_many_files() {
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
}

}  // namespace crosstalk::host
