#include "core/net/handshake.h"

#include <algorithm>
#include <bit>

#include "core/net/flow_hash.h"
#include "core/util/error.h"
#include "core/util/text.h"

namespace crosstalk {
namespace {

struct GreetingFields {
  std::array<char, 8> magic{'c', 'r', 'o', 's', 's', 't', 'k', '1'};
  StreamKey from;
  std::uint64_t token = 0;
};

Greeting greeting(StreamKey from, std::uint64_t token) {
  return std::bit_cast<Greeting>(GreetingFields{.from = from, .token = token});
}

PortRange only(std::uint16_t port) { return {port, port}; }

}  // namespace

Handshake::Handshake(const Assignment& assignment, std::span<const StreamKey> outgoing,
                     std::span<const StreamKey> incoming)
    : rank_(assignment.rank),
      rank_names_(assignment.rank_names),
      thread_(assignment.thread),
      threads_(assignment.workload.threads),
      ranges_(assignment.port.shared ? kSharedAddressPorts : kDefaultPorts),
      fixed_ports_(assignment.tcp_ports),
      port_random_(derive_seed(assignment.seed, assignment.rank, assignment.thread)),
      own_{.address = IpAddress::parse(assignment.port.address).value_or(IpAddress{}),
           .hello_token = secure_random_number(),
           .answer_token = secure_random_number()},
      outgoing_count_(outgoing.size()) {
  for (const StreamKey& key : outgoing) {
    streams_.push_back({key});
  }
  for (const StreamKey& key : incoming) {
    incoming_by_key_[key] = streams_.size();
    streams_.push_back({key});
  }
}

std::uint16_t Handshake::use_listening_port(const TryPort& try_port) {
  return use_free_port(
      fixed_ports_ && outgoing_count_ == 0 ? only(fixed_ports_->listening) : ranges_.listening,
      try_port);
}

std::uint16_t Handshake::use_source_port(std::size_t stream, const TryPort& try_port) {
  if (fixed_ports_) {
    return use_free_port(only(fixed_ports_->source), try_port);
  }
  return use_free_port(ranges_.source, [&](std::uint16_t port) {
    const Flow flow{own_.address.ipv4(), peer_address(stream).ipv4(), port, peer_port(stream)};
    return queue_for_hash(flow_hash(flow), threads_) == thread_ && try_port(port);
  });
}

std::uint16_t Handshake::use_free_port(PortRange range, const TryPort& try_port) {
  constexpr std::uint32_t kAttemptsPerThread = 400;
  for (std::uint32_t attempt = 0; attempt < kAttemptsPerThread * threads_; ++attempt) {
    const auto port =
        static_cast<std::uint16_t>(range.first + port_random_.below(range.last - range.first + 1));
    if (try_port(port)) {
      return port;
    }
  }
  throw Error(Problem{fmt::format("found no free TCP port from {} to {} on {}", range.first,
                                  range.last, own_.address.text()),
                      "stop the programs that use those ports, or use fewer connections"});
}

Endpoint Handshake::endpoint(std::uint16_t listening_port) const {
  ListenerInfo listener = own_;
  listener.port = listening_port;
  return pack_endpoint<ListenerInfo>({&listener, 1});
}

void Handshake::set_peers(std::span<const Endpoint> ranks) {
  for (const Endpoint& endpoint : ranks) {
    listeners_.push_back(endpoint.empty() ? ListenerInfo{}
                                          : unpack_endpoint<ListenerInfo>(endpoint).front());
  }
}

const ListenerInfo& Handshake::listener_of(std::size_t stream) const {
  return listeners_.at(streams_[stream].key.peer);
}

const IpAddress& Handshake::peer_address(std::size_t stream) const {
  return listener_of(stream).address;
}

std::uint16_t Handshake::peer_port(std::size_t stream) const {
  return static_cast<std::uint16_t>(listener_of(stream).port);
}

Greeting Handshake::hello(std::size_t stream) const {
  return greeting({rank_, streams_[stream].key.index}, listener_of(stream).hello_token);
}

void Handshake::check_answer(std::size_t stream, const Greeting& answer) {
  if (answer != greeting(streams_[stream].key, listener_of(stream).answer_token)) {
    throw Error(Problem{
        fmt::format("{} was answered by something that is not this run's agent", describe(stream)),
        "check for a duplicate address"});
  }
  mark_authenticated(stream);
}

std::optional<std::size_t> Handshake::admit(const Greeting& hello) {
  const StreamKey from = std::bit_cast<GreetingFields>(hello).from;
  const auto found = incoming_by_key_.find(from);
  if (found == incoming_by_key_.end() || hello != greeting(from, own_.hello_token) ||
      streams_[found->second].authenticated) {
    return std::nullopt;
  }
  mark_authenticated(found->second);
  return found->second;
}

Greeting Handshake::answer(std::size_t stream) const {
  return greeting({rank_, streams_[stream].key.index}, own_.answer_token);
}

void Handshake::mark_authenticated(std::size_t stream) {
  streams_[stream].authenticated = true;
  ++authenticated_count_;
}

std::string Handshake::reachability_advice(std::size_t stream) const {
  const bool shared_address = stream < outgoing_count_
                                  ? peer_port(stream) >= kSharedAddressPorts.listening.first
                                  : ranges_.listening.first == kSharedAddressPorts.listening.first;
  const PortRange range = (shared_address ? kSharedAddressPorts : kDefaultPorts).listening;
  return fmt::format("check the route between the two ports, and that TCP ports {} to {} are open",
                     range.first, range.last);
}

std::string Handshake::describe_unconnected() const {
  std::vector<std::string> peers;
  std::string advice;
  for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
    const std::string peer = fmt::format("{} ({})", rank_names_.at(streams_[stream].key.peer),
                                         peer_address(stream).text());
    if (!streams_[stream].authenticated && std::ranges::find(peers, peer) == peers.end()) {
      peers.push_back(peer);
      advice = reachability_advice(stream);
    }
  }
  return fmt::format("no TCP connection between {} and {}; {}", own_.address.text(),
                     list_briefly(peers), advice);
}

std::string Handshake::describe(std::size_t stream) const {
  return fmt::format("the connection {} {} ({})", stream < outgoing_count_ ? "to" : "from",
                     rank_names_.at(streams_[stream].key.peer), peer_address(stream).text());
}

void Handshake::fail_stream(std::size_t stream, std::string_view cause) const {
  throw Error(Problem{fmt::format("{} failed: {}", describe(stream), cause),
                      streams_[stream].authenticated ? "check that host and the path to it"
                                                     : reachability_advice(stream)});
}

}  // namespace crosstalk
