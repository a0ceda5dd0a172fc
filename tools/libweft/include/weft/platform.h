// Devices as modules of your own SystemC platform, with TLM-2.0 sockets.
#pragma once

#include <weft/fabric.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <systemc>
#include <tlm>

namespace weft::api {

// The address of a register on Sockets::registers.
constexpr uint64_t AddressOf(Space space, uint64_t offset) {
  return uint64_t{static_cast<uint8_t>(space)} << 56 | offset;
}

// Of one PCI function. What you do not need may stay unbound.
class Sockets : public sc_core::sc_module {
 public:
  // Config space and the BARs. It never waits, and takes no byte enables and no streaming.
  tlm::tlm_target_socket<32, tlm::tlm_base_protocol_types, 1, sc_core::SC_ZERO_OR_MORE_BOUND>
      registers{"registers"};
  // To the host's memory, by bus address: b_transport, or DMI where that is granted. The device
  // times its own transactions, so the target must not wait, and its delay is ignored.
  tlm::tlm_initiator_socket<32, tlm::tlm_base_protocol_types, 1, sc_core::SC_ZERO_OR_MORE_BOUND>
      dma{"dma"};
  // The vector of each interrupt, once the writes before it have landed. A subscriber may use
  // `registers`, but must not wait.
  tlm::tlm_analysis_port<uint32_t> interrupts{"interrupts"};

 protected:
  explicit Sockets(const sc_core::sc_module_name& name) : sc_module(name) {}
};

// Made during elaboration, at SystemC's default resolution of 1 ps. Your sc_start() moves its time.
class Platform : public sc_core::sc_module, public Fabric {
 public:
  Platform(const sc_core::sc_module_name& name, const Scenario& scenario);
  ~Platform() override;

  // By a name from devices().
  Sockets& device(std::string_view name);

 private:
  struct Modules;

  std::unique_ptr<Modules> modules_;
};

}  // namespace weft::api
