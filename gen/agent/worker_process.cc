#include "gen/agent/worker_process.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "core/util/bundle.h"
#include "core/util/clock.h"
#include "core/util/error.h"
#include "gen/agent/worker.h"
#include "gen/launch/spawn.h"

namespace crosstalk::agent {
namespace {

bool reap(pid_t id, int& status, Nanos timeout) {
  const Time deadline = Clock::now() + timeout;
  while (::waitpid(id, &status, WNOHANG) == 0) {
    if (Clock::now() >= deadline) {
      return false;
    }
    std::this_thread::sleep_for(5ms);
  }
  return true;
}

}  // namespace

WorkerProcess::WorkerProcess() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error(Problem{fmt::format("cannot make a socket for a worker: {}", errno_text()),
                        "raise the agent's `ulimit -n`"});
  }
  socket_ = FileDescriptor{ends[0]};
  const FileDescriptor workers_end{ends[1]};

  // /proc/self/exe is this version even if the program has been upgraded since it started.
  id_ = launch::spawn({.path = bundle_folder() ? own_program() : "/proc/self/exe",
                       .arguments = {"crosstalk", kWorkerCommand},
                       .descriptors = {{workers_end.get(), kWorkerSocket}}});
}

std::string WorkerProcess::end() {
  const pid_t id = std::exchange(id_, -1);
  if (id < 0) {
    return {};
  }
  int status = 0;
  if (!reap(id, status, 2s)) {
    ::kill(id, SIGKILL);
    reap(id, status, 5s);
    return "hung, and was killed";
  }
  if (WIFSIGNALED(status)) {
    return fmt::format("was ended by SIG{}", ::sigabbrev_np(WTERMSIG(status)));
  }
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace crosstalk::agent
