#include "gen/controller/clocks.h"

namespace crosstalk::controller {

std::vector<analysis::ClockOffset> measure_clocks(Agents& agents, Time origin) {
  constexpr int kExchanges = 6;
  std::vector<analysis::ClockOffset> best(agents.size(), {.error = Nanos::max()});
  for (int exchange = 0; exchange < kExchanges; ++exchange) {
    const Time sent = Clock::now();
    const Nanos time_of_day = std::chrono::system_clock::now().time_since_epoch();
    const Nanos between_readings = Clock::now() - sent;
    agents.send_to_all(protocol::Ping{});
    const auto replies = agents.require(protocol::Pong{}, 10s, "tell its time");
    for (std::size_t host = 0; host < replies.size(); ++host) {
      const Nanos half = (replies[host].at - sent) / 2;
      const auto& pong = std::get<protocol::Pong>(replies[host].message);
      if (half + between_readings < best[host].error) {
        best[host] = {.offset = pong.clock - (sent + half).time_since_epoch(),
                      .error = half + between_readings,
                      .time_of_day_offset = pong.time_of_day - (time_of_day + half),
                      .at = sent + half - origin};
      }
    }
  }
  return best;
}

}  // namespace crosstalk::controller
