// Usage: mpi-all-reduce BYTES SECONDS. Rank 0 prints the algorithm bandwidth in GB/s.

#include <mpi.h>

#include <cstdio>
#include <string>
#include <vector>

#include "bench/timing.h"

int main(int count, char** arguments) {
  MPI_Init(&count, &arguments);
  const double bytes = std::strtod(arguments[1], nullptr);
  std::vector<float> elements(static_cast<std::size_t>(bytes) / sizeof(float));
  const double mean = crosstalk::bench::mean_seconds(
      std::strtod(arguments[2], nullptr),
      [&] {
        MPI_Allreduce(MPI_IN_PLACE, elements.data(), static_cast<int>(elements.size()), MPI_FLOAT,
                      MPI_SUM, MPI_COMM_WORLD);
      },
      [](double own) {
        MPI_Bcast(&own, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        return own;
      });
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    std::printf("%g\n", bytes / mean / 1e9);
  }
  MPI_Finalize();
}
