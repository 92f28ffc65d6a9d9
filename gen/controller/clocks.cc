#include "gen/controller/clocks.h"

namespace crosstalk::controller {

std::vector<analysis::ClockOffset> measure_clocks(Agents& agents) {
  constexpr int kExchanges = 6;
  std::vector<analysis::ClockOffset> best(agents.size(), {.error = Nanos::max()});
  for (int exchange = 0; exchange < kExchanges; ++exchange) {
    const Time sent = Clock::now();
    agents.send_to_all(control::Ping{});
    const auto replies = agents.require(control::Pong{}, 10s, "tell its time");
    for (std::size_t host = 0; host < replies.size(); ++host) {
      const Nanos half = (replies[host].at - sent) / 2;
      if (half < best[host].error) {
        best[host] = {
            std::get<control::Pong>(replies[host].message).clock - (sent + half).time_since_epoch(),
            half};
      }
    }
  }
  return best;
}

}  // namespace crosstalk::controller
