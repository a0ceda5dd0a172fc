// One end of a running flow: what its program does, and how long each step takes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "hostif/traffic/flows/connection.h"
#include "hostif/traffic/flows/flow.h"
#include "hostif/traffic/flows/latency_samples.h"
#include "model/core/stalls.h"
#include "model/core/timer.h"

namespace weft::traffic {

// How one end of a flow has fared, as in FlowResult.
struct Verdict {
  static auto Fields(auto& self) { return std::tie(self.status, self.vendor_error); }

  std::string_view status;
  uint8_t vendor_error = 0;
};

// A stream keeps each QP's depth of messages in flight, as ib_write_bw does. A ping-pong takes the
// QPs in turn, and each end posts once it has the other's message and its own last completion, as
// in ib_write_lat. The end at `from` decides when the flow is over.
class Runner : private Connection::Listener {
 public:
  // Neither call may destroy the runner.
  class Owner {
   public:
    virtual ~Owner() = default;
    // The end at `to` has all that it waited for, or has failed.
    virtual void OnFarVerdict(const Runner& runner, const Verdict& verdict) = 0;
    // The end at `from` has its result.
    virtual void OnFinished(const Runner& runner) = 0;

    // Of all its flows.
    uint64_t messages_completed = 0;
  };

  // `start` may be past by as much as it takes to post a request. `number` is the owner's own.
  Runner(Simulation& simulation, Owner& owner, uint32_t number, Flow flow, Connection& connection,
         const Time& start);
  ~Runner() override { connection_.Listen(nullptr); }

  // At `from`: what the other end has said.
  void TakeFarVerdict(const Verdict& verdict);

  uint32_t number() const { return number_; }
  const Flow& flow() const { return flow_; }
  // At `from`. Its start is the simulation's time.
  FlowResult Result() const;
  FlowSample Sample() const;

 private:
  struct Step {
    enum class Kind : uint8_t { kPost, kTakeCompletion, kTakeMessage, kPostReceive } kind;
    bool rings = true;  // Of a post: it ends its list.
    uint32_t lane;
    uint32_t slot = 0;  // Of a completion.
    Time began = {};
  };

  struct Lane {
    uint64_t sends_left;
    uint64_t receives_left = 0;
    std::vector<Time> posted_at;  // By slot.
    uint32_t free_slots;
    uint64_t posted = 0;
    Fifo<uint32_t> unsignalled;  // Their slots, with those of the signalled among them.
  };

  void OnCompletion(uint32_t lane, const Completion& completion) override;
  void OnWritten(uint32_t lane) override;
  void OnDeviceFailure() override;

  void PostFirstReceives();
  void Schedule(const Time& cost, Step step);
  void Run(const Step& step);
  // False unless the lane has room for its next list.
  bool ScheduleList(uint32_t lane);
  void Post(const Step& step);
  void TakeCompletion(uint32_t lane, uint32_t slot);
  void TakeMessage(uint32_t lane);
  void PostIfItsTurn();
  void CountMessage(uint32_t lane, uint32_t slot);
  // False, with the flow ended, if the data that came was wrong.
  bool Accept(uint32_t lane, const std::optional<Corruption>& wrong);
  void Fail(const Verdict& failure);
  void FinishIfDone();
  void Finish(const Verdict& verdict);

  bool near() const { return connection_.end() == kFrom; }
  bool running() const { return result_.status == FlowResult::kUnfinished; }
  // Whether the end at `to` looks at each message.
  bool receiver_counts() const {
    return shape_.operation == Operation::kSend || shape_.writes_watched();
  }
  uint64_t RequestsOf(uint32_t lane) const {
    return (shape_.requests() + shape_.qps - 1 - lane) / shape_.qps;
  }

  Simulation& simulation_;
  Owner& owner_;
  const uint32_t number_;
  const Flow flow_;
  Connection& connection_;
  const FlowShape& shape_ = connection_.shape();
  const HostCosts& costs_ = connection_.host().costs();

  // Its processor.
  Time busy_until_;
  DelayLine<Step> steps_{simulation_, [this](const Step& step) { Run(step); }};
  Stalls interrupts_;

  // Over all lanes.
  uint64_t posted_ = 0;  // Or about to be.
  uint64_t completed_ = 0;
  uint64_t received_ = 0;
  std::vector<Lane> lanes_;
  std::vector<uint32_t> stripes_left_;  // By message, in a striped flow.
  // What the end at `to` has said, or is known to have said.
  std::optional<Verdict> far_verdict_;

  Time last_message_;
  uint64_t packets_before_;
  FlowSample sample_before_;
  LatencySamples latencies_;
  FlowResult result_;
};

}  // namespace weft::traffic
