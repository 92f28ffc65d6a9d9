#include "gen/launch/parent_watchdog.h"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <optional>
#include <thread>

namespace crosstalk::launch {
namespace {

constexpr Nanos kLongestSilence = 30s;

std::optional<char> next_letter() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  char letter = 0;
  const bool came =
      ::poll(&input, 1, kLongestSilence / 1ms) > 0 && ::read(input.fd, &letter, 1) == 1;
  return came ? std::optional(letter) : std::nullopt;
}

}  // namespace

protocol::Key read_key_from_input() {
  std::string line;
  for (auto letter = next_letter();
       letter && letter != '\n' && line.size() <= 4 * sizeof(protocol::Key);
       letter = next_letter()) {
    line += *letter;
  }
  return protocol::parse_key(line, "standard input");
}

void start_parent_watchdog() {
  std::cout << kReadyLine << '\n' << std::flush;
  std::thread([] {
    while (next_letter()) {
    }
    ::kill(::getpid(), SIGTERM);
  }).detach();
}

}  // namespace crosstalk::launch
