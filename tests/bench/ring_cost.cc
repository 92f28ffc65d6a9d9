// Runs a two-rank ring with the default settings, so that callgrind can count the instructions in
// run_measured(). Prints the number of messages sent. Each message is also received and credited
// within that function. With the argument "single", each poll finds one message.

#include <iostream>
#include <string_view>

#include "support/instant_ring.h"

namespace {

using namespace crosstalk;

// Polls in the same way as an agent's polling thread.
[[gnu::noinline]] void run_measured(const test::Ranks& ranks, int polls) {
  for (int poll = 0; poll < polls; ++poll) {
    for (const auto& rank : ranks.all) {
      rank->poll(Clock::now());
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    test::instant_nic() = {.largest_copy = sizeof(std::uint64_t) * 8};
    if (argc > 1 && std::string_view(argv[1]) == "single") {
      test::instant_nic().messages_per_poll = 1;
    }
    const test::InstantRing ring({.size = 32 * kMiB}, 2);
    const Time now = Clock::now();
    ring.ranks.start({now, now, now + 1h});
    run_measured(ring.ranks, 20'000);
    std::cout << test::instant_nic().messages << '\n';
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
