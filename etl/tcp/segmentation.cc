#include "etl/tcp/segmentation.h"

#include "core/util/units.h"

namespace crosstalk::etl::tcp {

std::size_t send_segment(Device& device, const Envelope& envelope, const Segment& segment) {
  if (segment.payload_size <= segment.piece_size) {
    device.send(write_frame(device.next_frame(), envelope, segment).size);
    return 1;
  }
  const std::uint32_t pieces = divide_up(segment.payload_size, segment.piece_size);
  if (device.can_split()) {
    device.send_to_split(write_frame(device.next_frame(), envelope, segment), segment.piece_size);
    return pieces;
  }

  Segment piece = segment;
  piece.payload_size = segment.piece_size;
  piece.flags &= static_cast<Flags>(~(kPsh | kFin));
  const FrameStamp stamp(envelope, piece);
  const SequenceSpace space(segment.sequence);
  std::uint32_t sent = 0;
  for (; segment.payload_size - sent > segment.piece_size; sent += segment.piece_size) {
    device.send(stamp.write(device.next_frame(), space.wrap(sent)));
  }
  piece.sequence = space.wrap(sent);
  piece.payload_size = segment.payload_size - sent;
  piece.flags = segment.flags;
  device.send(write_frame(device.next_frame(), envelope, piece).size);
  return pieces;
}

}  // namespace crosstalk::etl::tcp
