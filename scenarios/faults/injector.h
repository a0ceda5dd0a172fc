// Plays faults against a running network and its devices.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "fabric/network.h"
#include "model/core/simulation.h"
#include "scenarios/faults/running_fault.h"

namespace weft::faults {

// This one is what the user asked for, so it fails no strict run.
inline constexpr FindingKind kInjectedFault{"injected-fault", "A scripted fault fired.",
                                            "None: it was asked for."};
inline constexpr FindingKind kFaultNeverFired{
    "fault-never-fired", "A scripted fault met nothing to act on, so the run did not test it.",
    "Loosen its trigger, or make the run longer."};

inline constexpr std::array kFindingKinds{kInjectedFault, kFaultNeverFired};

// To be destroyed before the network and the devices.
class Injector {
 public:
  Injector(Simulation& simulation, fabric::Network& network)
      : targets_{.simulation = simulation, .network = network} {}

  // The device at each node in turn, before the first Add(), or null on another rank. A simulated
  // host gives all its commands before the hosts are ready, so faults that name no time count those
  // too.
  void Attach(scenarios::Device* device, bool simulated);
  // Before time first moves. Without it, faults of hosts find nothing to act on.
  void Attach(Hosts& hosts) { targets_.hosts = &hosts; }
  const Hosts* hosts() const { return targets_.hosts; }

  // `text` is how findings and the report show the fault. Its times count from Start(), or from now
  // if that is past.
  void Add(Script script, std::string text);
  // All hosts are ready.
  void Start();
  // Ends every fault, and undoes what can be undone: links come back. Their counts remain.
  void Clear();
  // At the end of a run: records a finding for each fault that never fired, unless it was cleared.
  // All ranks call it together.
  void ReportUnfired();

  // In the order of Add().
  const std::deque<RunningFault>& faults() const { return faults_; }
  // How often each fault has fired since the last call, by its index. The others are left out.
  std::map<size_t, uint64_t> TakeFirings() { return std::exchange(targets_.new_firings, {}); }
  bool has_new_firings() const { return !targets_.new_firings.empty(); }

 private:
  void Watch(RunningFault& fault, const PacketTrigger& trigger);
  void Watch(RunningFault& fault, const CommandTrigger& trigger);
  void Watch(RunningFault& /*fault*/, const TimeTrigger& /*trigger*/) {}
  template <typename Verdict, typename Question, typename Ask>
  void Watch(RunningFault& fault, FaultPoint<Verdict, Question>& point, Ask ask);

  Targets targets_;
  RunningFault::Firings firings_{targets_.simulation,
                                 [this](size_t number, const std::string& occasion) {
                                   faults_[number - 1].OnFired(occasion);
                                 }};
  std::deque<RunningFault> faults_;
  size_t cleared_ = 0;  // So many of the first have been stopped.
  // By fault point.
  std::map<const void*, std::vector<RunningFault*>> watchers_;
  std::vector<FaultHook> hooks_;
  bool started_ = false;
};

}  // namespace weft::faults
