// The supervisor's end of its socket to the simulator. Nothing here ever waits.
#pragma once

#include <poll.h>

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "hostif/process/supervisor/trap.h"

namespace weft::process::supervisor {

class Simulator {
 public:
  using Replied = std::function<void(const protocol::Order& reply, os::Descriptor given)>;

  // `obey` gets each order that is not a reply.
  Simulator(int socket, std::function<void(const protocol::Order&)> obey)
      : socket_(socket), obey_(std::move(obey)) {}

  // The scheduler sleeps on that, and so is told of each request there.
  void MapClockPage(const std::string& path);

  bool alive() const { return socket_.valid(); }
  // Once the simulator has died, each reply is EIO.
  void Ask(const Trap& trap, protocol::Request request, Replied replied);
  // The simulator hears of the call first, and then Linux makes it.
  void AskAndContinue(const Trap& trap, const protocol::Request& request);
  void Tell(const protocol::Request& request);

  pollfd wait() const;
  // For when poll() has found that ready.
  void Serve();
  // Faults in some of the memory that calls have pinned. False if there is no more.
  bool FaultInSome();

 private:
  struct Asked {
    pid_t thread;
    Replied replied;
    std::vector<protocol::Order> pinned;
    protocol::Order reply;
  };

  void Send();
  void Take(const protocol::Order& order, os::Descriptor given);

  os::Descriptor socket_;
  std::function<void(const protocol::Order&)> obey_;
  std::deque<protocol::Request> unsent_;
  std::map<uint64_t, Asked> asked_;
  uint64_t last_id_ = 0;
  std::deque<Asked> faulting_;
  os::Mapping clock_page_;
};

}  // namespace weft::process::supervisor
