// One fault in a run: when it is open, what it has counted, and how often it has fired.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "model/core/message.h"
#include "model/core/random.h"
#include "model/core/timer.h"
#include "scenarios/faults/script.h"

namespace weft::faults {

class RunningFault {
 public:
  // Takes a fault's number and its occasion to OnFired() at the coordinator. All faults share one,
  // since a simulation has few types of message.
  using Firings = MessageType<size_t, std::string>;

  // `number` counts from 1.
  RunningFault(Targets& targets, const Firings& firings, Script script, std::string text,
               size_t number);

  // Its times count from now.
  void Start();
  // For good.
  void Stop();

  // Each adds what this fault does to what others do, and says whether it did anything to it.
  // `place` is the port that the packet leaves.
  bool OnPacket(const net::Frame& frame, fabric::Endpoint place, net::PacketFault& verdict);
  bool OnCommand(uint32_t host, std::string_view name, nic::CommandFault& verdict);

  // `occasion` says what set it off, in words. Only the first is used.
  void OnFired(const std::string& occasion);
  void ReportIfUnfired();

  const Script& script() const { return script_; }
  const std::string& text() const { return text_; }
  // At the coordinator.
  uint64_t fired() const { return fired_; }

 private:
  // An effect with its timers. It begins from a timer, since a trigger fires inside a device.
  struct Episode {
    Episode(RunningFault& fault, uint32_t host);

    std::string occasion;
    Effect effect;
    Timer begin;
    Timer end;
  };

  // Each place where packets or commands pass has its own, unless the fault numbers them.
  struct Tally {
    Random random;
    uint64_t matches = 0;  // Since it last opened.
    uint32_t burst_left = 0;
    bool described = false;
  };

  void Open();
  Tally& TallyAt(fabric::Endpoint place);
  bool Matches(const PacketTrigger& trigger, const net::Frame& frame,
               std::optional<uint32_t> sender) const;
  // Counts a match, and says whether it fires the fault.
  bool Selects(const Selection& selection, Tally& tally);
  void StartEffect(std::optional<uint32_t> host, std::optional<net::QpNumber> qp,
                   std::string occasion);
  void Fire(std::string occasion) const { firings_.Report(number_, std::move(occasion)); }
  std::string WhyUnfired(uint64_t matches, bool had_effects) const;
  std::optional<uint32_t> HostAt(const net::IpAddress& ip, const net::MacAddress& mac,
                                 const net::Frame& frame) const;

  Targets& targets_;
  const Firings& firings_;
  const size_t number_;
  const Script script_;
  const std::string text_;
  const std::string name_;
  Random random_;
  std::optional<Time> started_;
  bool stopped_ = false;
  bool open_ = false;
  uint64_t openings_ = 0;
  std::map<std::pair<fabric::NodeId, uint32_t>, Tally> tallies_;
  uint64_t all_matches_ = 0;
  uint64_t fired_ = 0;
  Timer open_timer_;
  Timer close_timer_;
  std::map<uint32_t, Episode> episodes_;  // By host.
};

}  // namespace weft::faults
