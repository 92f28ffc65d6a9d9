#include "etl/tcp_flow.h"

#include <array>

namespace crosstalk::etl {
namespace {

class TcpFlowEnd final : public FlowEnd {
 public:
  TcpFlowEnd(const EngineMaker& make_engine, const SteadyFlow& steady_flow,
             const Assignment& assignment)
      : FlowEnd(steady_flow, assignment) {
    const std::array stream{StreamKey{sends() ? kReceiver : kSender}};
    engine_ = sends() ? make_engine(stream, {}) : make_engine({}, stream);
  }

  Endpoint endpoint() const override { return engine_->endpoint(); }
  void set_peers(std::span<const Endpoint> ranks) override { engine_->set_peers(ranks); }
  std::string describe_unconnected() const override { return engine_->describe_unconnected(); }

 private:
  void open() override { engine_->connect(); }
  bool is_open() const override { return engine_->connected(); }
  void send_message() override { engine_->send(0, flow().message); }

  bool exchange(Time now) override {
    const PollResult polled = engine_->poll(now);
    for (const ReceiveEvent& event : polled.received) {
      if (sends()) {
        on_acknowledged(event.bytes, now);
      } else if (unacknowledged_ += event.bytes; unacknowledged_ >= flow().message) {
        engine_->send(0, unacknowledged_ / flow().message);
        unacknowledged_ %= flow().message;
      }
    }
    return polled.worked;
  }

  Wakeup transport_wakeup() const override { return engine_->wakeup(); }

  void add_transport_results(RankResult& result) const override {
    engine_->add_results(result);
    result.flow.lost = engine_->bytes_lost();
  }

  std::unique_ptr<Engine> engine_;
  Bytes unacknowledged_ = 0;
};

}  // namespace

std::unique_ptr<Workload> make_flow_end(const EngineMaker& make_engine, const SteadyFlow& flow,
                                        const Assignment& assignment) {
  return std::make_unique<TcpFlowEnd>(make_engine, flow, assignment);
}

}  // namespace crosstalk::etl
