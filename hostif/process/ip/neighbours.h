// A host's table of neighbours, which IP and RDMA share. It has the states of RFC 4861.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "hostif/drivers/common/task.h"
#include "hostif/process/ip/discovery.h"
#include "model/core/fifo.h"
#include "model/core/timer.h"

namespace weft::process::ip {

struct Neighbour {
  // With the values of Linux's NUD_ constants.
  enum class State : uint8_t {
    kIncomplete = 0x01,
    kReachable = 0x02,
    kStale = 0x04,
    kDelay = 0x08,
    kProbe = 0x10,
    kFailed = 0x20,
  };

  const Interface* interface = nullptr;
  net::IpAddress address;
  State state = State::kFailed;
  // Nothing while it is incomplete or has failed.
  std::optional<net::MacAddress> mac;
};

// Its timer runs only while a neighbour is being probed, so an idle host has none.
class Neighbours {
 public:
  // Neither may call back into the table.
  struct Handlers {
    std::function<void(const Interface&, const net::MacAddress&, net::FramePtr)> transmit;
    // A frame has waited for a neighbour that does not answer.
    std::function<void(const Interface&, const net::Frame&)> unreachable;
  };

  Neighbours(Simulation& simulation, Handlers handlers);

  // In these four, a destination outside the interface's subnet stands for the gateway.

  // Sends the frame now, or when the neighbour has answered.
  void Send(const Interface& interface, const net::IpAddress& destination, net::FramePtr frame);
  // If the address is not known, this starts to ask for it.
  std::optional<net::MacAddress> Find(const Interface& interface,
                                      const net::IpAddress& destination);
  // The same, but it waits for the answer.
  Task<std::optional<net::MacAddress>> Resolve(const Interface& interface,
                                               net::IpAddress destination, Time timeout);
  // A higher layer knows that its packets arrive, so no probe is needed.
  void Confirm(const Interface& interface, const net::IpAddress& destination);

  void Receive(const Interface& interface, const Discovery& message);
  void Clear();
  std::vector<Neighbour> List() const;
  // A neighbour has answered, is probed again, or has failed.
  TraceSource<Neighbour>& changes() { return changes_; }

 private:
  using State = Neighbour::State;
  struct Entry : Neighbour {
    // The interface's count when this entry was made. It is void once they differ.
    uint64_t carrier_losses = 0;
    Time confirmed;
    // Of the next step, while it is incomplete, delayed or probed.
    std::optional<Time> deadline;
    uint32_t probes = 0;
    Fifo<net::FramePtr> waiting;
    size_t waiting_bytes = 0;

    bool current() const { return carrier_losses == interface->medium.carrier_losses(); }
  };

  Entry* Existing(const Interface& interface, const net::IpAddress& address);
  // Null if the table is full.
  Entry* ExistingOrNew(const Interface& interface, const net::IpAddress& address);
  State StateOf(const Entry& entry) const;
  void Learn(Entry& entry, const Discovery& message);
  void StartProbing(Entry& entry);
  void Probe(Entry& entry);
  void Schedule(Entry& entry, const Time& delay);
  void Step(Entry& entry);
  void OnTimer();

  Simulation& simulation_;
  Handlers handlers_;
  // By the index of the interface, and the address.
  std::map<std::pair<uint32_t, net::IpAddress>, Entry> entries_;
  TraceSource<Neighbour> learned_;
  TraceSource<Neighbour> changes_;
  Timer timer_;
};

}  // namespace weft::process::ip
