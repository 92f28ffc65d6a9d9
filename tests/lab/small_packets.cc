// Sends small UDP packets to an address as fast as it can, and fails if the NIC stops taking them.
// Usage: small-packets ADDRESS COUNT
#include <arpa/inet.h>
#include <sys/socket.h>

#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv) {
  constexpr int kDiscardPort = 9;
  sockaddr_in peer{};
  peer.sin_family = AF_INET;
  peer.sin_port = htons(kDiscardPort);
  if (argc != 3 || inet_pton(AF_INET, argv[1], &peer.sin_addr) != 1) {
    return 2;
  }

  const int udp = socket(AF_INET, SOCK_DGRAM, 0);
  const timeval timeout{.tv_sec = 5, .tv_usec = 0};
  bool succeeded = udp >= 0 &&
                   setsockopt(udp, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
                   connect(udp, reinterpret_cast<const sockaddr*>(&peer), sizeof peer) == 0;
  for (long left = std::strtol(argv[2], nullptr, 10); succeeded && left > 0; --left) {
    succeeded = send(udp, &left, sizeof left, 0) > 0;
  }
  if (!succeeded) {
    std::perror("small-packets");
  }
  return succeeded ? 0 : 1;
}
