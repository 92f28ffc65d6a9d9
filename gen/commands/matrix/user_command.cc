#include "gen/commands/matrix/user_command.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <iostream>
#include <optional>
#include <thread>

#include "core/util/error.h"
#include "core/util/file_descriptor.h"
#include "gen/controller/agents.h"
#include "gen/launch/spawn.h"
#include "gen/protocol/interrupt.h"

namespace crosstalk::controller {
namespace {

// The output goes to a file in memory, so that a paused or closed terminal cannot stop the command.
class ShellProcess {
 public:
  explicit ShellProcess(const std::string& command) {
    const FileDescriptor no_input{::open("/dev/null", O_RDONLY | O_CLOEXEC)};
    ::fcntl(output_.get(), F_SETFL, O_APPEND);
    id_ = launch::spawn({.path = "/bin/sh",
                         .arguments = {"sh", "-c", command},
                         .descriptors = {{no_input.get(), STDIN_FILENO},
                                         {output_.get(), STDOUT_FILENO},
                                         {output_.get(), STDERR_FILENO}},
                         .new_session = true});
  }

  // Returns the exit status, as a shell would give it, if the command has ended.
  std::optional<int> wait_until(Time deadline, OnInterrupt on_interrupt) {
    while (true) {
      int status = 0;
      const bool has_ended = ::waitpid(id_, &status, WNOHANG) == id_;
      print_output();
      if (has_ended) {
        return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
      }
      if (Clock::now() >= deadline ||
          (on_interrupt == OnInterrupt::stop && protocol::was_interrupted())) {
        return std::nullopt;
      }
      std::this_thread::sleep_for(20ms);
    }
  }

  void end() {
    constexpr Nanos kTimeToEnd = 5s;
    ::kill(-id_, SIGTERM);
    const Time deadline = Clock::now() + kTimeToEnd;
    const bool has_ended = wait_until(deadline, OnInterrupt::finish).has_value();
    while (::kill(-id_, 0) == 0 && Clock::now() < deadline) {
      std::this_thread::sleep_for(20ms);
    }
    ::kill(-id_, SIGKILL);
    wait_until(Clock::now() + (has_ended ? 0s : kTimeToEnd), OnInterrupt::finish);
  }

 private:
  void print_output() {
    // A command that never stops printing must not delay its deadline.
    constexpr int kMaxBlocks = 256;
    std::array<char, 4096> block{};
    for (int count = 0; count < kMaxBlocks; ++count) {
      const ssize_t size = ::pread(output_.get(), block.data(), block.size(), printed_);
      if (size <= 0) {
        break;
      }
      std::cerr.write(block.data(), size);
      printed_ += size;
    }
  }

  FileDescriptor output_{::memfd_create("output", MFD_CLOEXEC)};
  off_t printed_ = 0;
  pid_t id_ = -1;
};

}  // namespace

void run_user_command(std::string_view title, const std::string& command, Nanos timeout,
                      OnInterrupt on_interrupt) {
  protocol::catch_interrupts();
  std::cerr << fmt::format("Running {}\n", title);
  ShellProcess process(command);
  const std::optional<int> status = process.wait_until(Clock::now() + timeout, on_interrupt);
  if (!status) {
    process.end();
    if (on_interrupt == OnInterrupt::stop) {
      throw_if_interrupted();
    }
    fail("{} did not finish within {}, and was stopped; raise --command-timeout if it needs longer",
         title, format_duration(timeout));
  }
  if (status != 0) {
    fail("{} exited with status {}; read its output above", title, *status);
  }
}

}  // namespace crosstalk::controller
