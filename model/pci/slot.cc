#include "model/pci/slot.h"

#include <linux/pci_regs.h>

#include <array>

#include "model/pci/module.h"

namespace weft::pci {

class Slot::Sockets : public sc_core::sc_module, public BlockingTransport, public Sideband {
 public:
  Sockets(const sc_core::sc_module_name& name, Module& device, Host& host)
      : sc_module(name), host_(host) {
    registers_.bind(*this);
    memory_.bind(*this);
    registers_.bind(device.registers);
    device.dma.bind(memory_);
    device.interrupts.bind(*this);
  }

  bool Access(tlm::tlm_command command, uint32_t space, uint64_t offset, ByteView bytes) {
    if (space > kConfigSpace || offset >> kSpaceShift != 0) return false;
    return Transact(registers_, command, uint64_t{space} << kSpaceShift | offset, bytes);
  }

  void ForgetWindows() {
    // Before elaboration the socket is unbound, and the device knows no window.
    if (memory_.size() != 0) memory_->invalidate_direct_mem_ptr(0, UINT64_MAX);
  }

 private:
  void b_transport(tlm::tlm_generic_payload& transaction, sc_core::sc_time& /*delay*/) override {
    const DmaAddress address{transaction.get_address()};
    const ByteSpan bytes(transaction.get_data_ptr(), transaction.get_data_length());
    const bool done =
        transaction.is_read() ? host_.Read(address, bytes) : host_.Write(address, bytes);
    transaction.set_response_status(done ? tlm::TLM_OK_RESPONSE : tlm::TLM_ADDRESS_ERROR_RESPONSE);
  }

  bool get_direct_mem_ptr(tlm::tlm_generic_payload& transaction, tlm::tlm_dmi& dmi) override {
    const MemoryWindow window = host_.WindowAt(DmaAddress{transaction.get_address()});
    dmi.set_start_address(window.first);
    dmi.set_end_address(window.last);
    dmi.set_dmi_ptr(window.data);
    dmi.set_granted_access(window.writable ? tlm::tlm_dmi::DMI_ACCESS_READ_WRITE
                                           : tlm::tlm_dmi::DMI_ACCESS_READ);
    if (window.unwatched) dmi.allow_none();
    return window.kind != MemoryWindow::Kind::kIndirect;
  }

  void Interrupt(uint32_t vector) override { host_.Interrupt(vector); }
  void OnWritten(DmaAddress address, uint32_t size) override { host_.OnWritten(address, size); }
  void OnErrorMessage(Severity severity) override { host_.OnErrorMessage(severity); }
  bool OnSlotEvent(SlotEvent event) override { return host_.OnSlotEvent(event); }

  tlm::tlm_initiator_socket<> registers_{"registers"};
  tlm::tlm_target_socket<> memory_{"memory"};
  Host& host_;
};

Slot::Slot(Function& function, Host& host)
    : function_(function),
      sockets_(std::make_unique<Sockets>(sc_core::sc_gen_unique_name("slot"), function.module(),
                                         host)) {}

Slot::~Slot() = default;

bool Slot::Read(uint32_t space, uint64_t offset, ByteSpan bytes) {
  return sockets_->Access(tlm::TLM_READ_COMMAND, space, offset, bytes);
}

bool Slot::Write(uint32_t space, uint64_t offset, ByteView bytes) {
  return sockets_->Access(tlm::TLM_WRITE_COMMAND, space, offset, bytes);
}

void Slot::ForgetWindows() { sockets_->ForgetWindows(); }

void Slot::ChangeConfigBits(uint32_t offset, uint16_t bits, bool set) {
  uint16_t word = 0;
  const ByteSpan bytes(reinterpret_cast<uint8_t*>(&word), sizeof word);
  Read(kConfigSpace, offset, bytes);
  word = set ? word | bits : word & ~bits;
  Write(kConfigSpace, offset, bytes);
}

void Slot::EnableMemorySpace() { ChangeConfigBits(PCI_COMMAND, PCI_COMMAND_MEMORY, true); }

void Slot::EnableBusMastering() {
  ChangeConfigBits(PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER, true);
}

void Slot::EnableErrorMessages() {
  ChangeConfigBits(
      ConfigSpace::kExpressCapability + PCI_EXP_DEVCTL,
      PCI_EXP_DEVCTL_CERE | PCI_EXP_DEVCTL_NFERE | PCI_EXP_DEVCTL_FERE | PCI_EXP_DEVCTL_URRE, true);
}

void Slot::ClearErrors() {
  const std::array<uint8_t, 4> ones{0xff, 0xff, 0xff, 0xff};
  for (const uint32_t status : {PCI_ERR_UNCOR_STATUS, PCI_ERR_COR_STATUS})
    Write(kConfigSpace, description().advanced_errors + status, ones);
  Write(kConfigSpace, ConfigSpace::kExpressCapability + PCI_EXP_DEVSTA, ByteView(ones).first(2));
}

void Slot::EnableMsi(bool enabled) {
  ChangeConfigBits(ConfigSpace::kMsiCapability + PCI_MSI_FLAGS, PCI_MSI_FLAGS_ENABLE, enabled);
}

void Slot::EnableMsix(bool enabled) {
  ChangeConfigBits(ConfigSpace::kMsixCapability + PCI_MSIX_FLAGS, PCI_MSIX_FLAGS_ENABLE, enabled);
}

void Slot::MaskVector(uint32_t vector, bool masked) {
  const MsixLayout& msix = description().msix;
  if (vector >= msix.vectors) return;
  Write(msix.bar, msix.table_offset + MsixTable::ControlByte(vector),
        std::array<uint8_t, 4>{static_cast<uint8_t>(masked ? PCI_MSIX_ENTRY_CTRL_MASKBIT : 0)});
}

}  // namespace weft::pci
