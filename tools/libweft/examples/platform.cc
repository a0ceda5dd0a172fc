// An EFA in a TLM-2.0 platform that has its own processor and memory, and grants no DMI.
//
//   c++ platform.cc $(pkg-config --cflags --libs weft-systemc)
#include <tlm_utils/simple_initiator_socket.h>
#include <tlm_utils/simple_target_socket.h>
#include <weft/platform.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <systemc>

using weft::api::AddressOf;
using weft::api::Space;

struct Memory : sc_core::sc_module {
  tlm_utils::simple_target_socket<Memory> socket{"socket"};
  std::array<uint8_t, 0x4000> bytes{};

  explicit Memory(const sc_core::sc_module_name& name) : sc_module(name) {
    socket.register_b_transport(this, &Memory::Transport);
  }

  void Transport(tlm::tlm_generic_payload& access, sc_core::sc_time& /*delay*/) {
    const uint64_t at = access.get_address();
    const unsigned size = access.get_data_length();
    if (at > bytes.size() || size > bytes.size() - at)
      return access.set_response_status(tlm::TLM_ADDRESS_ERROR_RESPONSE);
    access.is_read() ? std::memcpy(access.get_data_ptr(), &bytes[at], size)
                     : std::memcpy(&bytes[at], access.get_data_ptr(), size);
    access.set_response_status(tlm::TLM_OK_RESPONSE);
  }
};

// Sets up the admin queue, gives one command, and sleeps until its interrupt.
struct Processor : sc_core::sc_module, tlm::tlm_analysis_if<uint32_t> {
  tlm_utils::simple_initiator_socket<Processor> socket{"socket"};
  Memory& memory;
  sc_core::sc_event interrupt;

#if SC_VERSION_MAJOR < 3
  SC_HAS_PROCESS(Processor);
#endif
  Processor(const sc_core::sc_module_name& name, Memory& own) : sc_module(name), memory(own) {
    SC_THREAD(Run);
  }

  void write(const uint32_t& /*vector*/) override { interrupt.notify(); }

  uint32_t Access(tlm::tlm_command command, Space space, uint64_t offset, uint32_t value = 0) {
    tlm::tlm_generic_payload access;
    access.set_command(command);
    access.set_address(AddressOf(space, offset));
    access.set_data_ptr(reinterpret_cast<uint8_t*>(&value));
    access.set_data_length(sizeof value);
    access.set_streaming_width(sizeof value);
    sc_core::sc_time delay;
    socket->b_transport(access, delay);
    wait(delay);
    return value;
  }
  uint32_t Read(Space space, uint64_t at) { return Access(tlm::TLM_READ_COMMAND, space, at); }
  void Write(Space space, uint64_t at, uint32_t value) {
    Access(tlm::TLM_WRITE_COMMAND, space, at, value);
  }

  // What a kernel does for a driver: bus mastering, and MSI-X with vector 0 unmasked.
  void Enable() {
    Write(Space::kConfig, 0x04, 0x6);
    uint8_t at = Read(Space::kConfig, 0x34);
    while ((Read(Space::kConfig, at) & 0xff) != 0x11) at = Read(Space::kConfig, at) >> 8;
    Write(Space::kConfig, at, 1U << 31);
    Write(Space::kBar0, Read(Space::kConfig, at + 4) + 12, 0);
  }

  void Run() {
    constexpr uint32_t kCommands = 0x1000, kAnswers = 0x2000, kShape = 64 << 16 | 32;
    constexpr uint8_t kAllocPd = 14;
    std::cout << "found " << std::hex << Read(Space::kConfig, 0) << std::dec << '\n';
    Enable();
    Write(Space::kBar0, 0x10, kCommands);  // AQ_BASE_LO
    Write(Space::kBar0, 0x18, kShape);     // AQ_CAPS: 32 entries of 64 bytes
    Write(Space::kBar0, 0x20, kAnswers);   // ACQ_BASE_LO
    Write(Space::kBar0, 0x28, kShape);     // ACQ_CAPS
    Write(Space::kBar0, 0x4c, 0);          // INTR_MASK
    memory.bytes[kCommands + 2] = kAllocPd;
    memory.bytes[kCommands + 3] = 1;  // The phase.
    Write(Space::kBar0, 0x2c, 1);     // AQ_PROD_DB
    wait(interrupt);
    std::cout << "ALLOC_PD: status " << +memory.bytes[kAnswers + 2] << ", phase "
              << +memory.bytes[kAnswers + 3] << ", at " << sc_core::sc_time_stamp() << '\n';
  }
};

int sc_main(int /*count*/, char** /*words*/) {
  Memory memory("memory");
  Processor processor("processor", memory);
  weft::api::Platform weft("weft", weft::api::Model::kEfa);
  weft::api::Sockets& efa = weft.device("a/efa_0");
  processor.socket.bind(efa.registers);
  efa.dma.bind(memory.socket);
  efa.interrupts.bind(processor);

  sc_core::sc_start(10, sc_core::SC_MS);
  for (const auto& finding : weft.findings())
    std::cout << finding.kind << ": " << finding.where << ' ' << finding.text << '\n';
  return weft.findings().empty() ? 0 : 1;
}
