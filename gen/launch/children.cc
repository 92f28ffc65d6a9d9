#include "gen/launch/children.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "core/util/error.h"
#include "core/util/text.h"
#include "gen/launch/parent_watchdog.h"
#include "gen/launch/spawn.h"

namespace crosstalk::launch {
namespace {

constexpr Nanos kExitTimeout = 10s;
constexpr std::size_t kMaxLineBytes = 65536;

// Returns the read end and the write end.
std::pair<FileDescriptor, FileDescriptor> make_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    fail("cannot make a pipe: {}; raise `ulimit -n` to three times the number of hosts",
         errno_text());
  }
  return {FileDescriptor{ends[0]}, FileDescriptor{ends[1]}};
}

// Errors are ignored: a child that has exited, or does not read, does not need the text.
void write_to(const FileDescriptor& input, std::string_view text) {
  [[maybe_unused]] const ssize_t written = ::write(input.get(), text.data(), text.size());
}

}  // namespace

Children::~Children() {
  for (Child& child : children_) {
    child.input = {};
  }
  const auto is_gone = [](Child& child) {
    child.id = child.id > 0 && ::waitpid(child.id, nullptr, WNOHANG) == 0 ? child.id : -1;
    return child.id < 0;
  };
  for (const Time deadline = Clock::now() + kExitTimeout;
       !std::ranges::all_of(children_, is_gone) && Clock::now() < deadline;) {
    read_lines(10ms);
  }
  for (Child& child : children_) {
    if (!is_gone(child)) {
      ::kill(-child.id, SIGKILL);
      ::waitpid(child.id, nullptr, 0);
    }
  }
}

void Children::start(const char* script, std::span<const std::string> arguments,
                     std::string_view input) {
  auto [child_input, our_input] = make_pipe();
  auto [our_output, child_output] = make_pipe();
  std::vector<std::string> words{"sh", "-c", script, "sh"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const pid_t id = spawn({.path = "/bin/sh",
                          .arguments = std::move(words),
                          .descriptors = {{child_input.get(), STDIN_FILENO},
                                          {child_output.get(), STDOUT_FILENO},
                                          {child_output.get(), STDERR_FILENO}},
                          .new_session = true});
  ::fcntl(our_input.get(), F_SETFL, O_NONBLOCK);
  write_to(our_input, input);
  children_.push_back({id, std::move(our_input), std::move(our_output)});
}

std::vector<Children::Line> Children::read_lines(Nanos timeout) {
  if (const Time now = Clock::now(); now >= last_keepalive_ + kKeepaliveInterval) {
    last_keepalive_ = now;
    for (const Child& child : children_) {
      write_to(child.input, "\n");
    }
  }
  std::vector<pollfd> outputs;
  outputs.reserve(children_.size());
  for (const Child& child : children_) {
    outputs.push_back({.fd = child.output.get(), .events = POLLIN});
  }
  ::poll(outputs.data(), outputs.size(), static_cast<int>(timeout / 1ms));
  std::vector<Line> lines;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index].revents == 0) {
      continue;
    }
    Child& child = children_[index];
    std::array<char, 4096> block{};
    const ssize_t got = ::read(child.output.get(), block.data(), block.size());
    child.unread.append(block.data(), std::max<ssize_t>(got, 0));
    if (got <= 0 || child.unread.size() > kMaxLineBytes) {
      child.unread += '\n';
    }
    const std::vector<std::string_view> parts = split(child.unread, '\n');
    for (const std::string_view part : std::span{parts}.first(parts.size() - 1)) {
      lines.push_back({index, std::string(trim(part))});
    }
    child.unread = std::string(parts.back());
    if (got <= 0) {
      child.output = {};
      lines.push_back({index, "", true});
    }
  }
  return lines;
}

}  // namespace crosstalk::launch
