#include "gen/controller/clocks.h"

#include <chrono>

namespace crosstalk::controller {

std::vector<analysis::ClockOffset> measure_clocks(Agents& agents, Time origin) {
  constexpr int kPings = 6;
  std::vector<analysis::ClockOffset> best(agents.size(), {.error = Nanos::max()});
  for (int ping = 0; ping < kPings; ++ping) {
    const Time sent = Clock::now();
    const Nanos time_of_day = std::chrono::system_clock::now().time_since_epoch();
    const Nanos clock_read_time = Clock::now() - sent;
    agents.send_to_all(protocol::Ping{});
    const auto replies = agents.require(protocol::Pong{}, 10s, "report its clock");
    for (std::size_t host = 0; host < replies.size(); ++host) {
      const Nanos half_rtt = (replies[host].at - sent) / 2;
      const auto& pong = std::get<protocol::Pong>(replies[host].message);
      if (half_rtt + clock_read_time < best[host].error) {
        best[host] = {.offset = pong.clock - (sent + half_rtt).time_since_epoch(),
                      .error = half_rtt + clock_read_time,
                      .time_of_day_offset = pong.time_of_day - (time_of_day + half_rtt),
                      .at = sent + half_rtt - origin};
      }
    }
  }
  return best;
}

}  // namespace crosstalk::controller
