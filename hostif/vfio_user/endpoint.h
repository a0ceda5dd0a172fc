// Carries out a client's requests on a PCI function, and is that function's host.
#pragma once

#include <cstdint>
#include <vector>

#include "hostif/os/descriptor.h"
#include "hostif/vfio_user/connection.h"
#include "hostif/vfio_user/dma_port.h"
#include "hostif/vfio_user/memory_map.h"
#include "hostif/vfio_user/write_combiner.h"
#include "model/pci/host.h"
#include "model/pci/slot.h"

namespace weft::vfio_user {

struct Answer {
  int error = 0;  // An errno.
  std::vector<uint8_t> body;
};

// Hears what the protocol has no message for, and so can play the root port above a function.
class Upstream {
 public:
  virtual ~Upstream() = default;
  virtual void OnErrorMessage(pci::Severity severity) = 0;
  virtual void OnSlotEvent(pci::SlotEvent event) = 0;
};

class Endpoint : private pci::Host {
 public:
  explicit Endpoint(pci::Function& function);

  Answer Handle(Message& message);
  // The client has gone: as if its machine had lost power.
  void Disconnect();
  // Its owner flushes it once writes have stopped coming.
  WriteCombiner& combiner() { return combiner_; }
  // Its owner gives it the connection, and the client's replies.
  DmaPort& dma_port() { return dma_port_; }

  pci::Slot& slot() { return slot_; }
  void SetUpstream(Upstream* upstream) { upstream_ = upstream; }
  // While it is set, config space reads as if the function were in its slot. A
  // client can then make a device for a function that is not there.
  void ShowIdentity(bool shown) { identity_shown_ = shown; }

 private:
  Answer Negotiate(ByteView body);
  Answer MapDma(Message& message);
  Answer UnmapDma(ByteView body);
  Answer DescribeRegion(ByteView body) const;
  Answer DescribeIrq(ByteView body) const;
  Answer SetIrqs(Message& message);
  Answer ReadRegion(ByteView body);
  Answer WriteRegion(ByteView body);
  Answer WriteRegions(ByteView body);
  Answer Reset();

  // Which kind of interrupt the function has, in VFIO's numbering.
  uint32_t VectorsIndex() const;
  uint32_t IrqCount(uint32_t index) const;
  void DisableMsix();
  void Signal(uint32_t vector);

  pci::MemoryWindow WindowAt(pci::DmaAddress address) override;
  bool Read(pci::DmaAddress address, ByteSpan bytes) override;
  bool Write(pci::DmaAddress address, ByteView bytes) override;
  void Interrupt(uint32_t vector) override;
  void OnErrorMessage(pci::Severity severity) override;
  bool OnSlotEvent(pci::SlotEvent event) override;

  MemoryMap memory_;
  // An eventfd for each vector in use.
  std::vector<os::Descriptor> vectors_;
  bool negotiated_ = false;
  bool identity_shown_ = false;
  Upstream* upstream_ = nullptr;
  pci::Slot slot_;
  WriteCombiner combiner_{slot_};
  DmaPort dma_port_;
};

}  // namespace weft::vfio_user
