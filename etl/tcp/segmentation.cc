#include "etl/tcp/segmentation.h"

#include "core/util/units.h"

namespace crosstalk::etl::tcp {

std::size_t send_segment(Device& device, const PacketAddresses& addresses, const Segment& segment) {
  if (segment.payload_size <= segment.gso_size) {
    device.send(write_frame(device.next_frame(), addresses, segment).size);
    return 1;
  }
  const std::uint32_t frames = divide_up(segment.payload_size, segment.gso_size);
  if (device.supports_tso()) {
    device.send_with_tso(write_frame(device.next_frame(), addresses, segment), segment.gso_size);
    return frames;
  }

  Segment frame = segment;
  frame.payload_size = segment.gso_size;
  frame.flags &= static_cast<Flags>(~(kPsh | kFin));
  const FrameTemplate frame_template(addresses, frame);
  const SequenceSpace space(segment.sequence);
  std::uint32_t sent = 0;
  for (; segment.payload_size - sent > segment.gso_size; sent += segment.gso_size) {
    device.send(frame_template.write(device.next_frame(), space.wrap(sent)));
  }
  frame.sequence = space.wrap(sent);
  frame.payload_size = segment.payload_size - sent;
  frame.flags = segment.flags;
  device.send(write_frame(device.next_frame(), addresses, frame).size);
  return frames;
}

}  // namespace crosstalk::etl::tcp
