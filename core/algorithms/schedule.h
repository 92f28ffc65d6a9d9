#pragma once

#include <boost/container/static_vector.hpp>

#include <cstdint>
#include <map>
#include <vector>

#include "core/algorithms/staging.h"
#include "core/plan/stream_key.h"
#include "core/util/units.h"

// A collective as data: the messages that one thread sends and receives, and their dependencies. An
// algorithm builds a Schedule, and the Executor runs it over any transport. A link is a one-way
// connection to or from one peer on one channel.

namespace crosstalk::collectives {

// Indices into a schedule's `inbound` or `outbound`. The maximum, three, is for a tree's node.
using Links = boost::container::static_vector<std::uint16_t, 3>;

// A step takes one message from each link in `from`, combines them, and sends the result on each
// link in `to`. The sends therefore wait for the receives.
struct Step {
  Links from;
  Links to;
  Bytes offset = 0;              // The position in the collective's buffer.
  Bytes size = 0;                // On the wire.
  std::uint32_t flag_bytes = 0;  // The part of `size` that the protocol adds, after the data.
  bool adds_input = false;       // This rank's own elements are added to the sum.
  bool is_result = false;        // The combined elements are final, so they can be verified.
  bool originates = false;       // This rank already holds the final elements, and sends them.

  Bytes data_size() const { return size - flag_bytes; }
};

// Steps that run in order. The programs of one routine run concurrently and share no link.
using Program = std::vector<Step>;

// How the control flags reach this rank. collectives/iteration_sync.h explains the protocol.
struct SyncPolicy {
  std::uint32_t leader = 0;  // The rank that reads the clock and sets the flags.
  // If set, a rank forwards a flag in its next iteration rather than immediately.
  bool forwards_next_iteration = false;
  // A flag applies this many iterations after the one in which this rank received it.
  std::uint32_t delay_iterations = 0;
};

// The programs of one exchange, as a range of a schedule's.
struct Routine {
  std::size_t first = 0;
  std::size_t count = 0;
};

// One thread's part in a collective.
struct Schedule {
  std::vector<StreamKey> outbound;  // Each key holds a peer and a channel.
  std::vector<StreamKey> inbound;
  std::vector<Program> programs;
  // A step has a routine for each of its exchanges. If this is empty, all programs form one.
  std::vector<Routine> routines;
  SyncPolicy sync_policy;
  // The layout of the links of each channel from the key onwards.
  std::map<std::uint32_t, StagingLayout> staging{{0, {}}};

  StagingLayout staging_for(StreamKey link) const {
    return std::prev(staging.upper_bound(link.index))->second;
  }

  // Each returns the new link's index.
  std::uint16_t add_outbound(StreamKey key) { return add_link(outbound, key); }
  std::uint16_t add_inbound(StreamKey key) { return add_link(inbound, key); }

 private:
  static std::uint16_t add_link(std::vector<StreamKey>& links, StreamKey key) {
    links.push_back(key);
    return static_cast<std::uint16_t>(links.size() - 1);
  }
};

}  // namespace crosstalk::collectives
