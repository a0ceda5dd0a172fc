// Counts the packets that each host sends, the commands that its device gets and its interrupts.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "model/nic/adapter.h"
#include "model/pci/function.h"
#include "scenarios/report/outcome.h"

namespace weft::scenarios {

// It sees what the fault points see, so its counts are those that a fault's `nth` goes by.
class ActivityCounts {
 public:
  // In a larger fabric they would swamp the report.
  static constexpr size_t kMaxHosts = 64;

  void Watch(Simulation& simulation, uint32_t node, const std::string& host, nic::Adapter& adapter);
  void WatchInterrupts(uint32_t node, const std::string& host,
                       const std::vector<pci::Function*>& functions);
  // What was counted since the last call, on all ranks, which call it together.
  std::vector<Activity> Take(Ranks& ranks);

 private:
  struct Host {
    uint32_t node;
    std::string name;
    std::array<uint64_t, 256> packets{};
    std::map<std::string, uint64_t, std::less<>> commands;
    std::map<uint32_t, uint64_t> interrupts;  // By vector.
  };

  std::deque<Host> hosts_;
  std::vector<Subscription> subscriptions_;
  std::vector<FaultHook> hooks_;
};

}  // namespace weft::scenarios
