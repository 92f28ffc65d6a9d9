#pragma once

#include <vector>

#include "collectives/link.h"
#include "collectives/payload.h"
#include "collectives/schedule.h"

namespace crosstalk::collectives {

// Runs any schedule over any transport, one iteration at a time.
class Executor {
 public:
  Executor(Schedule schedule, Transport& transport, Payload payload);

  // An iteration that does not sum keeps every dependency, but touches no payload.
  void begin(std::int64_t iteration, bool sums, Notices notices);
  // Takes every step that can be taken, and says whether there was one.
  bool advance(Time now);

  bool finished() const { return unfinished_programs_ == 0; }
  Notices notices() const { return notices_; }

  std::int64_t wrong() const { return wrong_; }
  Bytes bytes_sent() const { return bytes_sent_; }
  Bytes bytes_received() const { return bytes_received_; }

 private:
  using Arrivals = boost::container::static_vector<const std::byte*, Links::static_capacity>;
  using Slices = boost::container::static_vector<std::byte*, Links::static_capacity>;

  bool try_step(const Step& step, Time now);
  void combine(const Step& step, const Arrivals& arrivals, const Slices& slices);

  Schedule schedule_;
  Transport& transport_;
  Payload payload_;
  std::vector<float> scratch_;  // For an outcome that is sent nowhere.
  std::vector<std::size_t> next_steps_;
  std::size_t unfinished_programs_ = 0;

  std::int64_t iteration_ = 0;
  bool sums_ = false;
  Notices notices_ = 0;

  std::int64_t wrong_ = 0;
  Bytes bytes_sent_ = 0;
  Bytes bytes_received_ = 0;
};

}  // namespace crosstalk::collectives
