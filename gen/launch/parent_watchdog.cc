#include "gen/launch/parent_watchdog.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <optional>
#include <thread>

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

}  // namespace crosstalk::launch
