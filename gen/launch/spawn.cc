#include "gen/launch/spawn.h"

#include <spawn.h>
#include <unistd.h>

#include <algorithm>

#include "core/util/error.h"

namespace crosstalk::launch {

pid_t spawn(SpawnOptions options) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  int last_inherited = STDERR_FILENO;
  for (const auto [parent, child] : options.descriptors) {
    ::posix_spawn_file_actions_adddup2(&actions, parent, child);
    last_inherited = std::max(last_inherited, child);
  }
  ::posix_spawn_file_actions_addclosefrom_np(&actions, last_inherited + 1);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  if (options.new_session) {
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  }
  std::vector<char*> arguments(options.arguments.size() + 1);
  std::ranges::transform(options.arguments, arguments.begin(),
                         [](std::string& argument) { return argument.data(); });

  pid_t id = -1;
  const int cause =
      ::posix_spawn(&id, options.path.c_str(), &actions, &attributes, arguments.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (cause != 0) {
    throw Error(Problem{fmt::format("cannot start a process: {}", errno_text(cause)),
                        "check the host's free memory and `ulimit -u`"});
  }
  return id;
}

}  // namespace crosstalk::launch
