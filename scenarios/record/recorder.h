// Looks on at a running fabric, for the page and the trace. It changes nothing that happens.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "fabric/network.h"
#include "model/core/simulation.h"
#include "model/nic/adapter.h"
#include "scenarios/record/gauges.h"
#include "scenarios/report/history.h"

namespace weft::scenarios {

// Made when the hosts are ready. The simulation must not run once it has gone.
class Recorder {
 public:
  Recorder(Simulation& simulation, fabric::Network& network, Gauges::Sources sources, bool traces);
  ~Recorder();

  void Watch(uint32_t host, nic::Adapter& adapter);
  // Between slices of time, for what happens with no packet and no request.
  void Look(uint64_t strikes_of_faults);

  struct Record {
    History history;
    std::string trace;
    // What the trace leaves out, as a sentence, if anything.
    std::string omission;
  };
  // Once. What happens later is not seen.
  Record Finish();

 private:
  class Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace weft::scenarios
