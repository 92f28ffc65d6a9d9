// Usage: crosstalk-switch LAYOUT. It forwards frames between the lab's tap interfaces through a
// Fabric, and serves the switches' counters over HTTP.

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <mutex>
#include <thread>

#include "core/util/error.h"
#include "core/util/file_descriptor.h"
#include "core/util/ip_address.h"
#include "lab/switch/metrics.h"

namespace crosstalk::lab {
namespace {

FileDescriptor open_tap(const std::string& name) {
  FileDescriptor tap{::open("/dev/net/tun", O_RDWR | O_NONBLOCK)};
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_flags = IFF_TAP | IFF_NO_PI;
  if (!tap || ::ioctl(tap.get(), TUNSETIFF, &request) != 0) {
    fail("cannot attach to {}: {}", name, errno_text());
  }
  return tap;
}

FileDescriptor listen_on(const Layout& layout) {
  const SocketAddress local(IpAddress::parse(layout.address).value_or(IpAddress{}), layout.port);
  FileDescriptor listener{::socket(local.get()->sa_family, SOCK_STREAM, 0)};
  const int on = 1;
  ::setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (listener.get() < 0 || ::bind(listener.get(), local.get(), local.size()) != 0 ||
      ::listen(listener.get(), SOMAXCONN) != 0) {
    fail("cannot listen on {}: {}", with_port(layout.address, layout.port), errno_text());
  }
  return listener;
}

// Reads an HTTP request and discards it, since every request gets the same response.
bool await_request(int client) {
  constexpr timeval kSocketTimeout{.tv_sec = 1};
  constexpr std::size_t kMaxRequestBytes = 16 * kKiB;
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    ::setsockopt(client, SOL_SOCKET, option, &kSocketTimeout, sizeof kSocketTimeout);
  }
  std::string request;
  std::array<char, 1024> piece{};
  while (request.find("\r\n\r\n") == std::string::npos) {
    const ssize_t size = ::read(client, piece.data(), piece.size());
    if (size <= 0 || request.size() > kMaxRequestBytes) {
      return false;
    }
    request.append(piece.data(), size);
  }
  return true;
}

class Switches {
 public:
  explicit Switches(const Layout& layout)
      : fabric_(layout, Clock::now(),
                [this](std::size_t cable, const Frame& frame, Time) { deliver(cable, frame); }),
        listener_(listen_on(layout)) {
    for (const Cable& cable : layout.cables) {
      poll_set_.push_back({taps_.emplace_back(open_tap(cable.device)).get(), POLLIN});
    }
  }

  [[noreturn]] void forward_frames() {
    for (Nanos idle{};; idle = poll_taps()) {
      const timespec span{.tv_nsec = std::clamp<Nanos>(idle, 0ns, 500ms).count()};
      ::ppoll(poll_set_.data(), poll_set_.size(), &span, nullptr);
    }
  }

  [[noreturn]] void serve_counters() {
    while (true) {
      const FileDescriptor client{::accept(listener_.get(), nullptr, nullptr)};
      if (await_request(client.get())) {
        const std::string body = to_metrics(counts());
        const std::string response = fmt::format(
            "HTTP/1.1 200 OK\r\nContent-Type: application/openmetrics-text; version=1.0.0; "
            "charset=utf-8\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}",
            body.size(), body);
        ::send(client.get(), response.data(), response.size(), MSG_NOSIGNAL);
      }
    }
  }

 private:
  // If the tap is down, the frame is lost, as on an unplugged cable.
  void deliver(std::size_t cable, const Frame& frame) const {
    std::ignore = ::write(taps_[cable].get(), frame.bytes().data(), frame.size());
  }

  void send(std::size_t cable, Frame frame) {
    const std::scoped_lock lock(mutex_);
    fabric_.send(cable, std::move(frame), Clock::now());
  }

  // Reads the waiting frames and advances the fabric. Returns the time until its next event.
  Nanos poll_taps() {
    constexpr int kFramesPerPoll = 64;
    for (std::size_t cable = 0; cable < taps_.size(); ++cable) {
      for (int frames = 0; poll_set_[cable].revents != 0 && frames < kFramesPerPoll; ++frames) {
        const ssize_t size = ::read(taps_[cable].get(), buffer_.data(), buffer_.size());
        if (std::cmp_less(size, Frame::kHeaderBytes)) {
          break;
        }
        send(cable, Frame({buffer_.begin(), buffer_.begin() + size}));
      }
    }
    const std::scoped_lock lock(mutex_);
    fabric_.advance(Clock::now());
    return fabric_.next_event() - Clock::now();
  }

  std::vector<PortCounts> counts() {
    const std::scoped_lock lock(mutex_);
    fabric_.advance(Clock::now());
    return fabric_.counts();
  }

  std::mutex mutex_;
  Fabric fabric_;
  FileDescriptor listener_;
  std::vector<FileDescriptor> taps_;
  std::vector<pollfd> poll_set_;
  std::array<std::uint8_t, 64 * kKiB> buffer_{};
};

}  // namespace
}  // namespace crosstalk::lab

int main(int count, char** arguments) {
  using namespace crosstalk;
  try {
    std::ifstream layout(count == 2 ? arguments[1] : "");
    if (!layout) {
      fail("this program is started by crosstalk-lab; run `crosstalk-lab --qos pfc` instead");
    }
    ::prctl(PR_SET_TIMERSLACK, 1);
    lab::Switches switches(lab::read_layout(layout));
    const std::jthread exporter([&] { switches.serve_counters(); });
    std::cerr << "switching\n";
    switches.forward_frames();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
