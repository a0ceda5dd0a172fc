// The parts that every card has, and the methods of Adapter that need only those parts.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "model/net/loss.h"
#include "model/nic/adapter.h"
#include "model/nic/reporter.h"
#include "model/nic/transmitter.h"

namespace weft::nic {

struct Card : pci::Device, net::Port::Owner, Transmitter::Owner {
  Card(Simulation& simulation, std::string name, const pci::Description& description,
       const pci::LinkConfig& pcie, net::MacAddress mac, const Transmitter::Config& transmit)
      : simulation(simulation),
        function(simulation, std::move(name), description, pcie, *this),
        port(simulation, *this, 0, mac),
        transmitter(simulation, *this, port, transmit) {}

  const Time& now() const { return simulation.now(); }
  pci::Dma& dma() { return function.dma(); }
  // For the data of messages. A card with memory of its own hides this.
  pci::Dma& data_path() { return dma(); }
  pci::Link& link() { return function.link(); }
  void NoteLoss(const net::Frame& frame, net::LossReason reason) const {
    simulation.Emit(net::PacketLost{frame, function.name(), reason});
  }

  // Ends all work and forgets every object.
  virtual void Halt() {}
  virtual void RaiseFatalError() {}
  void FailFatally() {
    Halt();
    if (std::exchange(failed, true)) return;
    RaiseFatalError();
    for (const auto& listener : failure_listeners) listener();
  }
  void Reset() override {
    // A driver must hear that its card is pulled out, even if the card had failed before.
    if (function.removed()) failed = false;
    if (function.offline()) return FailFatally();
    Halt();
    failed = false;
  }

  net::FramePtr NextFrame(net::Port& /*port*/, net::PriorityMask allowed) final {
    return transmitter.NextFrame(allowed);
  }
  void OnCarrierChange(net::Port& /*port*/) override {}
  const net::MacAddress& own_address() const override { return port.mac(); }
  void TakeLoopback(net::FramePtr frame) final { Receive(port, std::move(frame)); }

  Simulation& simulation;
  pci::Function function;
  net::Port port;
  Transmitter transmitter;
  FaultPoint<CommandFault, std::string_view> command_fault;
  bool instant_commands = false;
  bool failed = false;
  std::vector<std::function<void()>> failure_listeners;
  std::function<void(net::FramePtr)> sideband;
  // Of the QPs that are gone.
  LostTime most_lost_time;
};

// A card whose causes each have a `counter` and a `finding`, either of which may be none.
template <typename Cause, typename Counters>
struct ReportingCard : Card, Reporter<Cause> {
  template <typename... Args>
  explicit ReportingCard(Simulation& simulation, Args&&... args)
      : Card(simulation, std::forward<Args>(args)...), Reporter<Cause>(simulation) {}

  std::optional<Origin> Count(const Cause& cause, const Subject& subject) const final {
    if (cause.counter) counters.Add(*cause.counter);
    if (cause.finding == nullptr) return std::nullopt;
    return Origin{*cause.finding, function.name(), reinterpret_cast<uintptr_t>(&cause), subject};
  }

  mutable Counters counters;
};

class CardAdapter : public Adapter {
 public:
  const std::string& name() const final { return base_->function.name(); }
  pci::Function& function() final { return base_->function; }
  net::Port& port() final { return base_->port; }
  void OnFailure(std::function<void()> listener) final {
    base_->failure_listeners.push_back(std::move(listener));
  }
  bool failed() const final { return base_->failed; }
  void ListenOnSideband(std::function<void(net::FramePtr)> receive) final {
    base_->sideband = std::move(receive);
  }
  void SendFromSideband(net::FramePtr frame) override {
    if (!failed()) base_->transmitter.SendFromHost(std::move(frame));
  }
  FaultPoint<net::PacketFault, const net::Frame&>& transmit_fault() final {
    return base_->transmitter.fault();
  }
  FaultPoint<CommandFault, std::string_view>& command_fault() final { return base_->command_fault; }
  void FailFatally() final { base_->FailFatally(); }
  void SetInstantCommands(bool instant) final { base_->instant_commands = instant; }

 protected:
  explicit CardAdapter(std::unique_ptr<Card> card) : base_(std::move(card)) {}

  const std::unique_ptr<Card> base_;
};

}  // namespace weft::nic
