#include "collectives/schedules.h"

#include "collectives/pairwise.h"
#include "collectives/ring.h"
#include "collectives/tree.h"

namespace crosstalk::collectives {

Schedule schedule_of(const Assignment& assignment) {
  const auto& spec = std::get<CollectiveSpec>(assignment.workload.spec);
  const Shape shape{assignment.workload.rank_count(), spec.bucket(), spec.channels, spec.datatype,
                    spec.root};
  const Place place{assignment.rank, assignment.thread, assignment.workload.threads};
  if (spec.is_fsdp()) {
    Schedule schedule = ring_reduce_scatter(shape, place);
    std::ranges::move(ring_all_gather(shape, place).programs,
                      std::back_inserter(schedule.programs));
    schedule.routines = 2;
    return schedule;
  }
  switch (spec.op) {
    case Op::all_gather:
      return ring_all_gather(shape, place);
    case Op::reduce_scatter:
      return ring_reduce_scatter(shape, place);
    case Op::alltoall:
      return all_to_all(shape, place);
    case Op::broadcast:
      return ring_broadcast(shape, place);
    case Op::sendrecv:
      return send_receive(shape, place);
    case Op::all_reduce:
      break;
  }
  return spec.algorithm == Algorithm::tree ? tree_all_reduce(shape, place)
                                           : ring_all_reduce(shape, place);
}

}  // namespace crosstalk::collectives
