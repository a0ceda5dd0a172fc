#include "model/pci/module.h"

#include "model/pci/function.h"

namespace weft::pci {

bool BlockingTransport::Transact(tlm::tlm_initiator_socket<>& socket, tlm::tlm_command command,
                                 uint64_t address, ByteView bytes) {
  tlm::tlm_generic_payload transaction;
  transaction.set_command(command);
  transaction.set_address(address);
  transaction.set_data_ptr(const_cast<uint8_t*>(bytes.data()));
  transaction.set_data_length(static_cast<unsigned>(bytes.size()));
  transaction.set_streaming_width(static_cast<unsigned>(bytes.size()));
  sc_core::sc_time delay;
  socket->b_transport(transaction, delay);
  return transaction.is_response_ok();
}

Module::Module(const sc_core::sc_module_name& name, Function& function)
    : sc_module(name), function_(function) {
  registers.bind(*static_cast<BlockingTransport*>(this));
  dma.bind(*static_cast<BlockingTransport*>(this));
}

void Module::b_transport(tlm::tlm_generic_payload& transaction, sc_core::sc_time& delay) {
  const auto space = static_cast<uint32_t>(transaction.get_address() >> kSpaceShift);
  const uint64_t offset = transaction.get_address() & ((uint64_t{1} << kSpaceShift) - 1);
  const ByteSpan bytes(transaction.get_data_ptr(), transaction.get_data_length());
  const bool done = transaction.is_read() ? function_.Read(space, offset, bytes)
                                          : function_.Write(space, offset, bytes);
  if (transaction.is_read()) delay += 2 * function_.link().config().latency;
  transaction.set_response_status(done ? tlm::TLM_OK_RESPONSE : tlm::TLM_ADDRESS_ERROR_RESPONSE);
}

void Module::invalidate_direct_mem_ptr(sc_dt::uint64 /*first*/, sc_dt::uint64 /*last*/) {
  function_.dma().ForgetWindows();
}

MemoryWindow Module::WindowAt(DmaAddress address) {
  tlm::tlm_generic_payload transaction;
  transaction.set_read();
  transaction.set_address(static_cast<uint64_t>(address));
  tlm::tlm_dmi dmi;
  const bool granted = dma->get_direct_mem_ptr(transaction, dmi);
  MemoryWindow window{.first = dmi.get_start_address(), .last = dmi.get_end_address()};
  if (granted) {
    window.data = dmi.get_dmi_ptr();
    window.kind = window.data != nullptr ? MemoryWindow::Kind::kDirect : MemoryWindow::Kind::kBlank;
    window.unwatched = dmi.is_none_allowed();
    window.writable = dmi.is_write_allowed() || window.unwatched;
  }
  return window;
}

bool Module::Read(DmaAddress address, ByteSpan bytes) {
  return Transact(dma, tlm::TLM_READ_COMMAND, static_cast<uint64_t>(address), bytes);
}

bool Module::Write(DmaAddress address, ByteView bytes) {
  return Transact(dma, tlm::TLM_WRITE_COMMAND, static_cast<uint64_t>(address), bytes);
}

}  // namespace weft::pci
