// Usage: next-hop INTERFACE OWN PEER. Prints the next hop and its MAC address, as a DPDK port that
// is shared with the kernel would find them.

#include <fmt/format.h>

#include <iostream>
#include <thread>

#include "core/util/ip_address.h"
#include "etl/dpdk/kernel_routes.h"

int main(int /*count*/, char** arguments) {
  using namespace crosstalk;
  const auto address = [&](int index) {
    return IpAddress::parse(arguments[index]).value_or(IpAddress{}).ipv4();
  };
  try {
    const auto routes = etl::dpdk::kernel_routes(arguments[1], address(2));
    const etl::tcp::Ipv4 hop = routes->next_hop(address(3));
    for (const Time deadline = Clock::now() + 5s; Clock::now() < deadline;
         std::this_thread::sleep_for(10ms)) {
      if (const auto mac = routes->look_up(hop)) {
        fmt::print("{} {:02x}\n", IpAddress::from_ipv4(hop).text(), fmt::join(*mac, ":"));
        return 0;
      }
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
  }
  return 1;
}
