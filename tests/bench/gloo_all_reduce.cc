// Usage: gloo-all-reduce BYTES SECONDS ALGORITHM RANK FOLDER. Run it once for each of two ranks,
// which find each other through FOLDER. Prints the algorithm bandwidth in GB/s.

#include <gloo/allreduce_halving_doubling.h>
#include <gloo/allreduce_ring.h>
#include <gloo/allreduce_ring_chunked.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/tcp/device.h>

#include <cstdio>

#include "bench/timing.h"

namespace {

using Context = std::shared_ptr<gloo::rendezvous::Context>;

std::unique_ptr<gloo::Algorithm> algorithm_named(const std::string& name, const Context& context,
                                                 std::vector<float>& elements) {
  const std::vector buffers{elements.data()};
  const auto count = static_cast<int>(elements.size());
  if (name == "ring") {
    return std::make_unique<gloo::AllreduceRing<float>>(context, buffers, count);
  }
  if (name == "chunked ring") {
    return std::make_unique<gloo::AllreduceRingChunked<float>>(context, buffers, count);
  }
  return std::make_unique<gloo::AllreduceHalvingDoubling<float>>(context, buffers, count);
}

void measure(const std::vector<std::string>& arguments) {
  const double bytes = std::stod(arguments.at(1));
  const int rank = std::stoi(arguments.at(4));
  auto device = gloo::transport::tcp::CreateDevice("127.0.0.1");
  gloo::rendezvous::FileStore store(arguments.at(5));
  const auto context = std::make_shared<gloo::rendezvous::Context>(rank, 2);
  context->connectFullMesh(store, device);
  // Gloo recommends busy polling for latency, but it works only if a message fits in the socket's
  // buffer.
  if (bytes <= 65536) {
    context->getPair(1 - rank)->setSync(true, true);
  }

  std::vector<float> elements(static_cast<std::size_t>(bytes) / sizeof(float));
  std::vector<float> shared(1);
  const auto all_reduce = algorithm_named(arguments.at(3), context, elements);
  const auto share = algorithm_named("ring", context, shared);
  const double mean = crosstalk::bench::mean_seconds(
      std::stod(arguments.at(2)), [&] { all_reduce->run(); },
      [&](double own) {
        shared[0] = static_cast<float>(own / 2);
        share->run();
        return shared[0];
      });
  std::printf("%g\n", bytes / mean / 1e9);
  (void)std::fflush(stdout);
  share->run();
  std::_Exit(0);  // Skips teardown, in which the first rank to close would make the other fail.
}

}  // namespace

int main(int count, char** arguments) {
  try {
    measure({arguments, arguments + count});
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "%s\n", error.what());
  }
  return 1;
}
