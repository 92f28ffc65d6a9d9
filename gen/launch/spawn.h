#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

// Starts a child process that inherits only the standard streams and the descriptors it is given.

namespace crosstalk::launch {

// The child receives the parent's descriptor `parent` under the number `child`.
struct InheritedDescriptor {
  int parent = -1;
  int child = -1;
};

struct SpawnOptions {
  std::string path;
  std::vector<std::string> arguments;  // The first is the program's name.
  std::vector<InheritedDescriptor> descriptors;
  bool new_session = false;  // If set, signals from the terminal do not reach the child.
};

// Returns the child's process ID. Throws if it cannot be started.
pid_t spawn(SpawnOptions options);

}  // namespace crosstalk::launch
