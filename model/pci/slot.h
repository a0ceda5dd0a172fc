// The host's side of the seam, in plain C++.
#pragma once

#include <cstdint>
#include <memory>

#include "model/core/field.h"
#include "model/pci/description.h"
#include "model/pci/function.h"
#include "model/pci/host.h"

namespace weft::pci {

// Binds a function's sockets to a host. Every function needs one before time first moves, and it
// can be used from then on: Simulation::RunFor() with no time is enough.
class Slot {
 public:
  Slot(Function& function, Host& host);
  ~Slot();

  const Description& description() const { return function_.description(); }

  // `space` is a BAR's number or kConfigSpace. False if the access lies outside it.
  bool Read(uint32_t space, uint64_t offset, ByteSpan bytes);
  bool Write(uint32_t space, uint64_t offset, ByteView bytes);
  // The slot's reset line.
  void Reset() { function_.Reset(); }
  // The answer to the attention button: the driver has let go, and the card may be pulled out.
  void SwitchOff() { function_.switched_off_fault().Ask(); }
  const Function& function() const { return function_; }
  // Call before memory that Host::WindowAt() described goes away, and after new memory comes.
  void ForgetWindows();

  // What an operating system does for a driver, through config space and the MSI-X table.
  void EnableMemorySpace();
  // And memory space.
  void EnableBusMastering();
  void EnableErrorMessages();
  void ClearErrors();
  void EnableMsi(bool enabled);
  void EnableMsix(bool enabled);
  void MaskVector(uint32_t vector, bool masked);

 private:
  class Sockets;

  void ChangeConfigBits(uint32_t offset, uint16_t bits, bool set);

  Function& function_;
  std::unique_ptr<Sockets> sockets_;
};

}  // namespace weft::pci
