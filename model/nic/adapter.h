// A network adapter as the fabric, faults and reports see it, whatever its make.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/core/counters.h"
#include "model/core/fault_point.h"
#include "model/core/findings.h"
#include "model/net/packet_fault.h"
#include "model/net/port.h"
#include "model/nic/events.h"
#include "model/nic/lost_time.h"
#include "model/pci/function.h"

namespace weft::nic {

struct ObjectCount {
  std::string_view kind;  // In the plural: "QPs".
  size_t count;
};

struct QpSurvey {
  bool failed = false;
  // Whether it carries, or is ready to carry, a program's reliable traffic.
  bool connected = false;
  // Changes when the QP's state does, or it takes in data that it had not seen.
  uint64_t progress = 0;
};

// What a QP or a CQ is waiting for, as a finding would put it should the wait never end.
struct Wait {
  const FindingKind* kind;
  std::string text;
  // It has nothing to do, which is no fault of its own.
  bool idle = false;
  // If it waits for an answer. Diagnosis then adds the reason to `text`.
  std::optional<Silence> silence = {};
  Subject subject = {};
  // What it needs of the peer in `subject`.
  enum class Needs : uint8_t { kNothing, kMessage, kReceive } needs = Needs::kNothing;
  // How many requests in a row it has done without a completion.
  uint32_t unsignalled = 0;
};

// How often an adapter has sent something again, by cause.
struct Retries {
  uint64_t not_ready = 0;
  uint64_t lost = 0;
};

// What a fault can do to a command.
struct CommandFault {
  uint8_t fail_with = 0;  // A status as the RoCE NIC codes it. Others take their nearest.
  uint64_t delay_ns = 0;
  bool never_answer = false;
};

// A host binds a pci::Slot to function(), and the fabric plugs a cable into port(). The defaults
// are those of an adapter that has no QPs.
class Adapter {
 public:
  virtual ~Adapter() = default;

  // Its place in findings: "a/mlx5_0".
  virtual const std::string& name() const = 0;
  virtual pci::Function& function() = 0;
  virtual net::Port& port() = 0;

  // For a driver in this process.

  // Calls `listener` when a driver would find the adapter dead: after a fatal error or its removal.
  // Every object is gone by then.
  virtual void OnFailure(std::function<void()> listener) = 0;
  virtual bool failed() const = 0;
  // For a host whose program died and took the QP's memory with it. From now on the QP sends
  // nothing, takes nothing and reports nothing. May be called from inside a DMA.
  virtual void Abandon(net::QpNumber /*qp*/) {}

  // While this is set, a typed command is answered before it returns, and no fault or observer
  // meets it. That stands for set-up which a program would have done beforehand.
  virtual void SetInstantCommands(bool /*instant*/) {}

  // The management sideband, for a host without Ethernet queues: `receive` gets the frames for the
  // adapter's address, or for many, that are not RDMA and that no driver has claimed.
  virtual void ListenOnSideband(std::function<void(net::FramePtr)> receive) = 0;
  virtual void SendFromSideband(net::FramePtr frame) = 0;

  // For observers. These take no simulated time.

  virtual CounterView counters() = 0;
  virtual Retries retries() const { return {}; }
  virtual std::vector<net::QpNumber> qps() const { return {}; }
  virtual std::optional<QpSurvey> Survey(net::QpNumber /*qp*/) const { return {}; }
  // Of the programs' queues. It may read their doorbell records.
  virtual std::vector<Wait> Waits() { return {}; }
  // Of the QP that has lost most, be it destroyed or not.
  virtual LostTime MostLostTime() const { return {}; }
  // The kinds of which any exist.
  virtual std::vector<ObjectCount> objects() const { return {}; }

  // For faults. The function and its DMA engine have more.

  // Asked about each packet as it leaves, or loops back. A rule that acts on this adapter does so
  // from a timer.
  virtual FaultPoint<net::PacketFault, const net::Frame&>& transmit_fault() = 0;
  // Asked with the name of each command.
  virtual FaultPoint<CommandFault, std::string_view>& command_fault() = 0;
  // Flushes the QP, as after an error of its own. False if there is no such QP.
  virtual bool ForceQpError(net::QpNumber /*qp*/) { return false; }
  // The firmware dies, and stays dead until the driver starts it again or resets the function.
  virtual void FailFatally() = 0;
};

}  // namespace weft::nic
