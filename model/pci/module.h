// The host seam in TLM-2.0: a function's sockets. Slow to compile; most code wants slot.h instead.
#pragma once

#include <cstdint>
#include <systemc>
#include <tlm>

#include "model/pci/host.h"

namespace weft::pci {

class Function;

// On the target socket, the top byte of an address selects the space and the rest is the offset.
inline constexpr int kSpaceShift = 56;

// What a device tells its host beside its transactions.
class Sideband : public virtual sc_core::sc_interface {
 public:
  virtual void Interrupt(uint32_t vector) = 0;
  // A write through a direct memory pointer has landed.
  virtual void OnWritten(DmaAddress /*address*/, uint32_t /*size*/) {}
  virtual void OnErrorMessage(Severity /*severity*/) {}
  virtual bool OnSlotEvent(SlotEvent /*event*/) { return false; }
};

// Both sides of the seam use blocking transport and direct memory access, and nothing else.
class BlockingTransport : public tlm::tlm_fw_transport_if<>, public tlm::tlm_bw_transport_if<> {
 public:
  tlm::tlm_sync_enum nb_transport_fw(tlm::tlm_generic_payload& transaction,
                                     tlm::tlm_phase& /*phase*/, sc_core::sc_time& delay) override {
    b_transport(transaction, delay);
    return tlm::TLM_COMPLETED;
  }
  tlm::tlm_sync_enum nb_transport_bw(tlm::tlm_generic_payload& /*transaction*/,
                                     tlm::tlm_phase& /*phase*/,
                                     sc_core::sc_time& /*delay*/) override {
    return tlm::TLM_COMPLETED;
  }
  bool get_direct_mem_ptr(tlm::tlm_generic_payload& /*transaction*/,
                          tlm::tlm_dmi& /*dmi*/) override {
    return false;
  }
  void invalidate_direct_mem_ptr(sc_dt::uint64 /*first*/, sc_dt::uint64 /*last*/) override {}
  unsigned int transport_dbg(tlm::tlm_generic_payload& /*transaction*/) override { return 0; }

 protected:
  static bool Transact(tlm::tlm_initiator_socket<>& socket, tlm::tlm_command command,
                       uint64_t address, ByteView bytes);
};

// The function times its own transactions, so a target must not wait. Direct access that is granted
// with a null pointer means blank memory, and if it allows nothing, that nobody watches it.
class Module : public sc_core::sc_module, private BlockingTransport, private Host {
 public:
  tlm::tlm_target_socket<> registers{"registers"};
  tlm::tlm_initiator_socket<> dma{"dma"};
  sc_core::sc_port<Sideband> interrupts{"interrupts"};

  Module(const sc_core::sc_module_name& name, Function& function);

  // The host, as seen through the sockets.
  Host& bus() { return *this; }

 private:
  void b_transport(tlm::tlm_generic_payload& transaction, sc_core::sc_time& delay) override;
  void invalidate_direct_mem_ptr(sc_dt::uint64 first, sc_dt::uint64 last) override;

  MemoryWindow WindowAt(DmaAddress address) override;
  bool Read(DmaAddress address, ByteSpan bytes) override;
  bool Write(DmaAddress address, ByteView bytes) override;
  void Interrupt(uint32_t vector) override { interrupts->Interrupt(vector); }
  void OnWritten(DmaAddress address, uint32_t size) override {
    interrupts->OnWritten(address, size);
  }
  void OnErrorMessage(Severity severity) override { interrupts->OnErrorMessage(severity); }
  // A fault can come before elaboration has bound the port.
  bool OnSlotEvent(SlotEvent event) override {
    return interrupts.size() != 0 && interrupts->OnSlotEvent(event);
  }

  Function& function_;
};

}  // namespace weft::pci
