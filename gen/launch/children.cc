#include "gen/launch/children.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "core/util/error.h"
#include "core/util/text.h"
#include "core/util/units.h"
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
    fail("cannot make a pipe: {}; raise `ulimit -n` to eight times the number of hosts",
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
    child.tunnel.reset();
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

std::size_t Children::start(const char* script, std::span<const std::string> arguments,
                            std::string_view input) {
  auto [child_input, our_input] = make_pipe();
  auto [our_output, child_output] = make_pipe();
  auto [our_errors, child_errors] = make_pipe();
  std::vector<std::string> words{"sh", "-c", script, "sh"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const pid_t id = spawn({.path = "/bin/sh",
                          .arguments = std::move(words),
                          .descriptors = {{child_input.get(), STDIN_FILENO},
                                          {child_output.get(), STDOUT_FILENO},
                                          {child_errors.get(), STDERR_FILENO}},
                          .new_session = true});
  ::fcntl(our_input.get(), F_SETFL, O_NONBLOCK);
  write_to(our_input, input);
  children_.push_back(
      {id, std::move(our_input), {Output{std::move(our_output)}, Output{std::move(our_errors)}}});
  return children_.size() - 1;
}

std::uint16_t Children::open_tunnel(std::size_t child) {
  Child& own = children_[child];
  return own.tunnel.emplace(own.outputs[0].pipe.get(), own.input.get()).port();
}

void Children::send_keepalives() {
  last_keepalive_ = Clock::now();
  for (Child& child : children_) {
    if (child.tunnel) {
      child.tunnel->send_keepalive();
    } else {
      write_to(child.input, "\n");
    }
  }
}

std::vector<Children::Line> Children::read_lines(Nanos timeout) {
  if (Clock::now() >= last_keepalive_ + kKeepaliveInterval) {
    send_keepalives();
  }
  // Each child has an entry for each of its outputs, and then those of its tunnel.
  std::vector<pollfd> wanted;
  std::vector<std::size_t> starts{0};
  for (const Child& child : children_) {
    wanted.push_back({child.tunnel ? -1 : child.outputs[0].pipe.get(), POLLIN});
    wanted.push_back({child.outputs[1].pipe.get(), POLLIN});
    if (child.tunnel) {
      child.tunnel->add_wanted(wanted);
    }
    starts.push_back(wanted.size());
  }
  ::poll(wanted.data(), wanted.size(), static_cast<int>(timeout / 1ms));
  std::vector<Line> lines;
  for (std::size_t number = 0; number < children_.size(); ++number) {
    const auto own = std::span{wanted}.subspan(starts[number], starts[number + 1] - starts[number]);
    for (const bool is_error : {false, true}) {
      if (own[is_error ? 1 : 0].revents != 0) {
        read_output(number, is_error, lines);
      }
    }
    if (auto& tunnel = children_[number].tunnel;
        tunnel && std::ranges::any_of(own, [](const pollfd& each) { return each.revents != 0; })) {
      tunnel->serve();
    }
  }
  return lines;
}

void Children::read_output(std::size_t number, bool is_error, std::vector<Line>& lines) {
  Child& child = children_[number];
  auto& [pipe, unread] = child.outputs.at(is_error ? 1 : 0);
  std::array<char, 4096> block{};
  const ssize_t got = ::read(pipe.get(), block.data(), block.size());
  unread.append(block.data(), std::max<ssize_t>(got, 0));
  if (got <= 0 || unread.size() > kMaxLineBytes) {
    unread += '\n';
  }
  const std::vector<std::string_view> parts = split(unread, '\n');
  for (const std::string_view part : std::span{parts}.first(parts.size() - 1)) {
    lines.push_back({number, std::string(trim(part)), is_error});
  }
  unread = std::string(parts.back());
  if (got <= 0) {
    pipe = {};
  }
  if (!child.outputs[0].pipe && !child.outputs[1].pipe) {
    child.input = {};
    lines.push_back({.child = number, .is_end = true});
  }
}

std::string output_of(const char* script, std::span<const std::string> arguments,
                      std::string_view title, Nanos timeout) {
  constexpr std::string_view kSucceeded = "crosstalk: the command succeeded";
  Children children;
  children.start(fmt::format("{} </dev/null && echo '{}' >&2", script, kSucceeded).c_str(),
                 arguments, "");
  std::string output;
  std::string last_error = "it printed no reason";
  for (const Time deadline = Clock::now() + timeout; Clock::now() < deadline;) {
    for (const Children::Line& line : children.read_lines(100ms)) {
      if (line.is_end && last_error == kSucceeded) {
        return output;
      }
      if (line.is_end) {
        fail("{} failed: {}", title, printable(last_error));
      }
      output += line.is_error ? "" : line.text + "\n";
      last_error = line.is_error && !line.text.empty() ? line.text : last_error;
    }
  }
  fail("{} did not finish within {}", title, format_duration(timeout));
}

}  // namespace crosstalk::launch
