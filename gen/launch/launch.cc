#include "gen/launch/launch.h"

#include "gen/launch/launchers.h"

namespace crosstalk::launch {

LaunchedAgents::LaunchedAgents(const LaunchOptions& options, std::span<const Host> hosts) {
  const std::string key = protocol::new_key_text();
  access_.key = protocol::parse_key(key, "the new key");
  const LaunchContext context{options, hosts, key, children_, access_};
  if (options.launcher == Launcher::slurm) {
    launch_in_allocation(context);
  } else {
    launch_one_by_one(context);
  }
  // An agent's log must be read, or it would stall.
  output_reader_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      children_.read_lines(100ms);
    }
  });
}

}  // namespace crosstalk::launch
