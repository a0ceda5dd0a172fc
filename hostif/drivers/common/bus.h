// What the in-process drivers of the two cards share: a slot, memory on the bus, and commands.
#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <utility>

#include "hostif/drivers/common/memory.h"
#include "hostif/drivers/common/task.h"
#include "model/pci/host.h"
#include "model/pci/slot.h"

namespace weft::driver {

class Bus : public pci::Host {
 public:
  Bus(const Bus&) = delete;
  Bus& operator=(const Bus&) = delete;

  Memory& memory() { return memory_; }
  pci::Slot& slot() { return slot_; }

 protected:
  // The one vector that the drivers use.
  static constexpr uint32_t kVector = 0;

  // `beyond` serves the bus addresses from Memory::kEnd up; its Interrupt() is never called.
  Bus(pci::Function& function, pci::Host* beyond);

  void EnableFunction(bool reset_first);
  // The driver's handler of uncorrectable errors, if Linux's driver has one.
  virtual void OnErrorDetected() {}

 private:
  pci::MemoryWindow WindowAt(pci::DmaAddress address) override;
  bool Read(pci::DmaAddress address, ByteSpan bytes) override;
  bool Write(pci::DmaAddress address, ByteView bytes) override;
  void OnWritten(pci::DmaAddress address, uint32_t size) override;
  void OnErrorMessage(pci::Severity severity) override;

  pci::Host* beyond_;
  pci::Slot slot_;
  Memory memory_;
};

// Construct it before simulated time starts.
template <typename Nic, typename Status, typename CqNumber>
class CardDriver : public Bus {
 public:
  // Any command of the card's commands.h.
  template <typename Command>
  Task<Expected<typename Command::Reply, Status>> Submit(Command command) {
    Future<Expected<typename Command::Reply, Status>> answer;
    nic_.Submit(std::move(command), answer.Callback());
    co_return co_await answer;
  }

  // Calls `handler` at each completion event of the CQ, until it is replaced by an empty one.
  void RouteCompletions(CqNumber cq, std::function<void()> handler) {
    routes_.erase(cq);
    if (handler) routes_.emplace(cq, std::move(handler));
  }

  Nic& nic() const { return nic_; }

 protected:
  CardDriver(Simulation& simulation, Nic& nic, pci::Host* beyond)
      : Bus(nic.function(), beyond), simulation_(simulation), nic_(nic) {
    nic.OnFailure([this] { routes_.clear(); });
  }

  // Empty if the CQ has no route. It is a copy, since a handler may remove its own route.
  std::function<void()> RouteOf(CqNumber cq) const {
    const auto route = routes_.find(cq);
    return route != routes_.end() ? route->second : nullptr;
  }

  Simulation& simulation_;
  Nic& nic_;

 private:
  std::unordered_map<CqNumber, std::function<void()>> routes_;
};

}  // namespace weft::driver
