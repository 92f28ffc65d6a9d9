#include "gen/agent/worker_process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "core/util/clock.h"
#include "core/util/error.h"
#include "gen/agent/worker.h"

namespace crosstalk::agent {
namespace {

bool reap(pid_t id, int& status, Nanos patience) {
  const Time deadline = Clock::now() + patience;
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

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, workers_end.get(), kWorkerSocket);
  ::posix_spawn_file_actions_addclosefrom_np(&actions, kWorkerSocket + 1);
  std::string program = "crosstalk";
  std::string command = kWorkerCommand;
  const std::array<char*, 3> arguments{program.data(), command.data(), nullptr};
  const int cause =
      ::posix_spawn(&id_, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (cause != 0) {
    throw Error(Problem{fmt::format("cannot start a worker: {}", errno_text(cause)),
                        "check the host's memory and process limits"});
  }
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
