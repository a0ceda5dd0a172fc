#include <weft/platform.h>

#include <deque>
#include <utility>
#include <vector>

#include "model/pci/module.h"
#include "tools/libweft/parts.h"

namespace weft::api {
namespace {

static_assert(AddressOf(Space::kConfig, 0) == uint64_t{pci::kConfigSpace} << pci::kSpaceShift);

// Stands between a function's own sockets, which trust Weft's hosts, and a stranger's platform.
class Adapter final : public Sockets, private pci::BlockingTransport, private pci::Sideband {
 public:
#if SC_VERSION_MAJOR < 3
  SC_HAS_PROCESS(Adapter);
#endif

  Adapter(const sc_core::sc_module_name& name, pci::Module& device) : Sockets(name) {
    registers.bind(*static_cast<BlockingTransport*>(this));
    dma.bind(*static_cast<BlockingTransport*>(this));
    to_device_.bind(*static_cast<BlockingTransport*>(this));
    to_device_.bind(device.registers);
    from_device_.bind(memory_);
    device.dma.bind(from_device_);
    device.interrupts.bind(*static_cast<Sideband*>(this));
    SC_METHOD(Announce);
    sensitive << raised_;
    dont_initialize();
  }

 private:
  class Memory final : public pci::BlockingTransport {
   public:
    explicit Memory(Sockets& outside) : outside_(outside) {}

    void b_transport(tlm::tlm_generic_payload& transaction, sc_core::sc_time& delay) override {
      if (outside_.dma.size() != 0) outside_.dma->b_transport(transaction, delay);
    }
    // A grant that the device could not use as it uses its own hosts' counts as none.
    bool get_direct_mem_ptr(tlm::tlm_generic_payload& transaction, tlm::tlm_dmi& dmi) override {
      const uint64_t address = transaction.get_address();
      const bool granted =
          outside_.dma.size() != 0 && outside_.dma->get_direct_mem_ptr(transaction, dmi);
      if (dmi.get_start_address() > address || dmi.get_end_address() < address) dmi.init();
      return granted && dmi.get_dmi_ptr() != nullptr && dmi.is_read_write_allowed();
    }

   private:
    Sockets& outside_;
  };

  void b_transport(tlm::tlm_generic_payload& transaction, sc_core::sc_time& delay) override {
    if (transaction.get_byte_enable_ptr() != nullptr) {
      transaction.set_response_status(tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
    } else if (const unsigned width = transaction.get_streaming_width();
               width != 0 && width < transaction.get_data_length()) {
      transaction.set_response_status(tlm::TLM_BURST_ERROR_RESPONSE);
    } else if (transaction.get_command() == tlm::TLM_IGNORE_COMMAND) {
      transaction.set_response_status(tlm::TLM_OK_RESPONSE);
    } else {
      to_device_->b_transport(transaction, delay);
    }
  }

  void invalidate_direct_mem_ptr(sc_dt::uint64 first, sc_dt::uint64 last) override {
    if (from_device_.size() != 0) from_device_->invalidate_direct_mem_ptr(first, last);
  }

  // A delta cycle later, so that a handler's accesses do not enter the device from inside itself.
  void Interrupt(uint32_t vector) override {
    pending_.push_back(vector);
    raised_.notify(sc_core::SC_ZERO_TIME);
  }
  void Announce() {
    for (const uint32_t vector : std::exchange(pending_, {})) interrupts.write(vector);
  }

  Memory memory_{*this};
  tlm::tlm_initiator_socket<> to_device_{"to_device"};
  tlm::tlm_target_socket<> from_device_{"from_device"};
  std::vector<uint32_t> pending_;
  sc_core::sc_event raised_;
};

const sc_core::sc_module_name& DuringElaboration(const sc_core::sc_module_name& name) {
  if (sc_core::sc_get_status() <= sc_core::SC_BEFORE_END_OF_ELABORATION) return name;
  throw Error("a Platform is made before sc_start(), and while no Bench exists");
}

const Scenario& AtOnePicosecond(const Scenario& scenario) {
  if (sc_core::sc_time(1, sc_core::SC_NS).value() == 1000) return scenario;
  throw Error("the models need SystemC's default time resolution of 1 ps, and this platform has " +
              sc_core::sc_get_time_resolution().to_string());
}

}  // namespace

struct Platform::Modules {
  std::deque<Adapter> adapters;
};

Platform::Platform(const sc_core::sc_module_name& name, const Scenario& scenario)
    : sc_module(DuringElaboration(name)),
      Fabric(AtOnePicosecond(scenario), /*owns_kernel=*/false),
      modules_(std::make_unique<Modules>()) {
  for (const auto& [host, function] : parts().devices())
    modules_->adapters.emplace_back(sc_core::sc_gen_unique_name("device"), function->module());
  parts().world().Start();
}

Platform::~Platform() = default;

Sockets& Platform::device(std::string_view name) {
  return modules_->adapters[parts().IndexOf(name)];
}

}  // namespace weft::api
