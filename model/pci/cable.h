// The seam between a bridge's external PCI Express port and the cable in it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "model/core/payload.h"
#include "model/core/units.h"
#include "model/pci/link.h"

namespace weft::pci {

// One direction of a cable, while its link is up. Transactions arrive in the order of these calls.
class CableLane {
 public:
  virtual ~CableLane() = default;

  // A posted write. Returns when the lane could start on another.
  virtual Time Write(uint64_t address, Payload data) = 0;
  // Delivers all earlier writes first, and is answered at once.
  virtual void Read(uint64_t address, ByteSpan bytes) = 0;
  // The end that sends on this lane has changed its enabled(). It may say so at any time.
  virtual void OnEnabledChanged() = 0;
};

// What a port brings to the training of its link.
struct CablePort {
  bool downstream = false;  // A link has one end of each side.
  // Generation, lanes and the shape of packets. Its latency is that of the port's own logic, which
  // a transaction crosses at both ends.
  LinkConfig link;
  Time training;
};

// What the two ends have agreed on.
struct TrainedLink {
  uint32_t generation;
  uint32_t lanes;
};

// Where a transaction from the cable went, for those who observe it.
struct Landing {
  enum class Target : uint8_t {
    kNowhere,
    kMemory,
    kRegister,
    kScratchpad,
    kDoorbell,
    kLostToFault
  };

  Target target = Target::kNowhere;
  uint64_t address = 0;  // On the receiver's bus, or in its BAR0.
};

class CableEnd {
 public:
  virtual ~CableEnd() = default;

  virtual const std::string& name() const = 0;
  virtual CablePort port() const = 0;
  // Whether its software allows the link to train.
  virtual bool enabled() const = 0;

  virtual void OnPlugged(CableLane& outgoing) = 0;
  // Nothing when the link has gone down.
  virtual void OnLinkChanged(std::optional<TrainedLink> link) = 0;
  virtual Landing OnWrite(uint64_t address, Payload data) = 0;
  virtual Landing OnRead(uint64_t address, ByteSpan bytes) = 0;
};

}  // namespace weft::pci
