// The fast link inside a host: a switch that never blocks, with a port for each card's processor.
#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "hostif/traffic/flows/flow.h"
#include "model/core/fifo.h"
#include "model/core/timer.h"

namespace weft::traffic {

// It moves no real data. The transfers of one port take turns, a block each.
class Interconnect {
 public:
  struct Ticket {
    uint32_t number = 0;
    Time start;  // It may be just past.
  };

  // `arrived` is called for each transfer that has ended.
  Interconnect(Simulation& simulation, const InterconnectConfig& config,
               std::function<void(Ticket)> arrived)
      : simulation_(simulation), config_(config), arrived_(std::move(arrived)) {}

  void Send(const Ticket& ticket, uint32_t from, uint32_t to, uint64_t bytes);

 private:
  struct Transfer {
    Ticket ticket;
    uint32_t to = 0;
    uint64_t bytes_left = 0;
  };
  struct Port {
    explicit Port(Interconnect& owner);

    Fifo<Transfer> sending;
    Time free_at;
    Timer egress_free;
    Time ingress_free;
    DelayLine<Ticket> arriving;
  };

  Port& PortOf(uint32_t card) { return ports_.try_emplace(card, *this).first->second; }
  void SendBlock(Port& port, const Time& from);

  Simulation& simulation_;
  InterconnectConfig config_;
  std::function<void(Ticket)> arrived_;
  std::map<uint32_t, Port> ports_;
};

}  // namespace weft::traffic
