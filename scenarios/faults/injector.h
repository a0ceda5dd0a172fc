// Plays faults against a running network and its devices.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "fabric/network.h"
#include "model/core/simulation.h"
#include "scenarios/faults/script.h"

namespace weft::nic {
class Adapter;
}  // namespace weft::nic

namespace weft::ntb {
struct Uncore;
}  // namespace weft::ntb

namespace weft::faults {

// This one is what the user asked for, so it fails no strict run.
inline constexpr FindingKind kInjectedFault{"injected-fault", "A scripted fault fired.",
                                            "None: it was asked for."};
inline constexpr FindingKind kFaultNeverFired{
    "fault-never-fired", "A scripted fault met nothing to strike, so the run did not test it.",
    "Loosen its trigger, or make the run longer."};

inline constexpr std::array kFindingKinds{kInjectedFault, kFaultNeverFired};

struct Outcome {
  std::string text;
  uint64_t fired = 0;
};

// To be destroyed before the network and the devices.
class Injector {
 public:
  Injector(Simulation& simulation, fabric::Network& network);
  Injector(const Injector&) = delete;
  Injector& operator=(const Injector&) = delete;
  ~Injector();

  // Every host's device, before the first Add(). A simulated host gives all its commands before the
  // hosts are ready, so faults that name no time count those too.
  void Attach(uint32_t host, nic::Adapter& nic, bool simulated = false);
  void Attach(uint32_t host, ntb::Uncore& uncore);

  // `text` is how findings and the report show the fault. Its times count from Start(), or from now
  // if that is past.
  void Add(Script script, std::string text);
  // All hosts are ready.
  void Start();
  // Ends every fault, and undoes what can be undone: links come back. The outcomes remain.
  void Clear();
  // At the end of a run: records a finding for each fault that never fired, unless it was cleared.
  void ReportUnfired();

  // In the order of Add().
  std::vector<Outcome> outcomes() const;
  // Of all faults together. It costs nothing, however many there have been.
  uint64_t strikes() const;

 private:
  class State;

  std::unique_ptr<State> state_;
};

}  // namespace weft::faults
