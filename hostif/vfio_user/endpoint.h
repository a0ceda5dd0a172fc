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

  MemoryMap memory_;
  // An eventfd for each vector in use.
  std::vector<os::Descriptor> vectors_;
  bool negotiated_ = false;
  pci::Slot slot_;
  WriteCombiner combiner_{slot_};
  DmaPort dma_port_;
};

}  // namespace weft::vfio_user
