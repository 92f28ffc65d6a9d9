#include "etl/tcp/segmentation.h"

#include "core/util/units.h"

namespace crosstalk::etl::tcp {

std::size_t send_segment(TransmitQueue& queue, const PacketAddresses& addresses,
                         const Segment& segment) {
  if (segment.payload_size <= segment.gso_size) {
    queue.send(write_frame(queue.next_frame(), addresses, segment).size);
    return 1;
  }
  if (queue.supports_tso()) {
    queue.send_with_tso(write_frame(queue.next_frame(), addresses, segment), segment.gso_size);
    return 2;  // One for the headers, and one for the payload.
  }

  const std::uint32_t frames = divide_up(segment.payload_size, segment.gso_size);
  // The last frame needs headers of its own if it is short, or has a flag that the others lack.
  const bool last_differs =
      frames * segment.gso_size != segment.payload_size || segment.has(kPsh | kFin);
  queue.send_frames(FrameTemplate(addresses, segment), frames - (last_differs ? 1 : 0));
  if (last_differs) {
    const std::uint32_t sent = (frames - 1) * segment.gso_size;
    Segment last = segment;
    last.sequence = SequenceSpace(segment.sequence).wrap(sent);
    last.payload_size -= sent;
    queue.send(write_frame(queue.next_frame(), addresses, last).size);
  }
  return frames;
}

}  // namespace crosstalk::etl::tcp
