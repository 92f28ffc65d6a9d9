#pragma once

#include <sys/types.h>

#include <string>

#include "core/util/file_descriptor.h"
#include "core/util/owned.h"

// The agent's handle on its worker process.

namespace crosstalk::agent {

// This program, started again as a worker.
class WorkerProcess : NonMovable {
 public:
  WorkerProcess();
  ~WorkerProcess() { end(); }

  FileDescriptor take_socket() { return std::move(socket_); }
  // Waits briefly for the worker to exit, as it does when its socket closes, and otherwise kills
  // it. Returns a phrase that says how it ended.
  std::string end();

 private:
  pid_t id_ = -1;
  FileDescriptor socket_;
};

}  // namespace crosstalk::agent
