#include "gen/launch/parent_watchdog.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <optional>
#include <thread>

#include "core/util/error.h"
#include "gen/launch/tunnel.h"

namespace crosstalk::launch {
namespace {

constexpr Nanos kKeepaliveTimeout = 30s;

std::optional<char> next_character() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  char character = 0;
  const bool came =
      ::poll(&input, 1, kKeepaliveTimeout / 1ms) > 0 && ::read(input.fd, &character, 1) == 1;
  return came ? std::optional(character) : std::nullopt;
}

}  // namespace

protocol::Key read_key_from_input() {
  std::string line;
  for (auto character = next_character();
       character && character != '\n' && line.size() <= 4 * sizeof(protocol::Key);
       character = next_character()) {
    line += *character;
  }
  return protocol::parse_key(line, "standard input");
}

void start_parent_watchdog() {
  std::cout << kReadyLine << '\n' << std::flush;
  std::thread([] {
    while (next_character()) {
    }
    ::kill(::getpid(), SIGTERM);
  }).detach();
}

void start_tunnel_to(std::uint16_t agent_port) {
  // Whatever a library or the worker prints must not end up in the tunnel.
  const int output = ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  const std::string line = fmt::format("\n{}\n", kTunnelReadyLine);
  if (::dup2(STDERR_FILENO, STDOUT_FILENO) < 0 || ::write(output, line.data(), line.size()) < 0) {
    fail("cannot use standard output as a tunnel: {}; start the agent with --launch", errno_text());
  }
  std::thread([output, agent_port] {
    Tunnel tunnel(STDIN_FILENO, output, agent_port);
    while (!tunnel.is_closed() && Clock::now() < tunnel.last_input() + kKeepaliveTimeout) {
      std::vector<pollfd> wanted;
      tunnel.add_wanted(wanted);
      ::poll(wanted.data(), wanted.size(), kKeepaliveInterval / 1ms);
      tunnel.serve();
    }
    ::kill(::getpid(), SIGTERM);
  }).detach();
}

}  // namespace crosstalk::launch
