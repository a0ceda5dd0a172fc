// The messages of vfio-user, and DMA through whatever map they leave.
#include <linux/pci_regs.h>
#include <linux/vfio.h>
#include <sys/eventfd.h>

#include <array>
#include <optional>

#include "hostif/os/events.h"
#include "hostif/vfio_user/server.h"
#include "model/core/timer.h"
#include "model/devices/mlx5/nic.h"
#include "model/devices/ntb/bridge.h"
#include "scenarios/diagnosis/diagnosis.h"
#include "tests/fuzz/bus.h"
#include "tests/fuzz/scratch.h"
#include "tests/hostif/vfio_user/client.h"

namespace weft::fuzz {
namespace {

using os::Descriptor;
using vfio_user::Request;

constexpr uint64_t kRamBytes = 4 * Bus::kPageBytes;

// A function that copies memory, as any write to its BAR says, and then interrupts. It can wait
// for the client's data only if it does so later.
class Mover : private pci::Device {
 public:
  struct Order {
    pci::DmaAddress from;
    pci::DmaAddress to;
    uint16_t size;
    uint16_t vector;
    uint32_t later;
  };

  explicit Mover(Simulation& simulation)
      : function(simulation, "mover",
                 {.bars = {pci::Bar{.size = 0x4000, .wide = true}},
                  .msix = {.vectors = 4, .table_offset = 0x2000, .pending_offset = 0x3000}},
                 {}, *this),
        timer_(simulation, [this] { Copy(); }) {}

  pci::Function function;

 private:
  void ReadBar(uint32_t /*bar*/, uint64_t /*offset*/, ByteSpan /*bytes*/) override {}
  void WriteBar(uint32_t /*bar*/, uint64_t /*offset*/, ByteView bytes) override {
    CopyBytes(bytes, BytesOf(order_));
    order_.later != 0 ? timer_.After({}) : Copy();
  }
  void Reset() override {}

  void Copy() {
    std::vector<uint8_t> data(order_.size);
    if (function.dma().Read(order_.from, data)) function.dma().Write(order_.to, data);
    function.dma().Interrupt(order_.vector);
  }

  Order order_{};
  Timer timer_;
};

class Monitor {
 public:
  Monitor(os::EventLoop& loop, std::string path, Input& input)
      : loop_(loop), path_(std::move(path)), input_(input) {
    for (const Descriptor& ram : rams_) (void)!ftruncate(ram.get(), kRamBytes);
    fcntl(rams_[0].get(), F_ADD_SEALS, F_SEAL_SHRINK);
  }

  void Connect() {
    client_.emplace(path_, [this](const auto& done) {
      while (loop_.RunReady()) {
      }
      return done();
    });
    Send(Request::kVersion, vfio_user::BytesOf(vfio_user::Version{}) + "{}");
    Write(pci::kConfigSpace, PCI_COMMAND,
          vfio_user::BytesOf(uint16_t{PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER}));
  }

  void Act() {
    using vfio_user::BytesOf;
    switch (input_.Below(16)) {
      case 0:
      case 1:
      case 2:
        return Copy();
      case 3:
      case 4:
      case 5:
        return Send(Request::kDmaMap,
                    BytesOf(vfio_user::DmaMap{32, 3 - input_.Below(4), input_.Below(4) * 4096ULL,
                                              Page(), Pages()}),
                    std::vector(input_.OneIn(3) ? 0 : 1, input_.Among(rams_).get()));
      case 6:
        return Send(Request::kDmaUnmap, BytesOf(vfio_user::DmaUnmap{
                                            24, input_.OneOf({0U, 0U, 0U, 2U}), Page(), Pages()}));
      case 7:
        return SetIrqs();
      case 8:
        return Send(Request::kRegionRead, BytesOf(Access(input_.Number())));
      case 9:
      case 10: {
        const vfio_user::RegionAccess access = Access(1 << input_.Below(4));
        return Write(access.region, access.offset,
                     BytesOf(input_.Number()).substr(0, access.count));
      }
      case 11:
        return WriteMany();
      case 12:
        return Send(Request(input_.Below(18)),
                    BytesOf(vfio_region_info{.argsz = 32, .index = input_.Below(10)}));
      case 13:
        // Only the second can shrink.
        return (void)!ftruncate(input_.Among(rams_).get(), input_.Below(2 * kRamBytes));
      case 14:
        return (void)eventfd_write(event_.get(), UINT64_MAX - 1);
      default:
        return Connect();
    }
  }

 private:
  uint64_t Page() { return (uint64_t{input_.Below(8)} + input_.OneOf({0, 0, 0, -8})) * 4096; }
  uint64_t Pages() { return (1 + uint64_t{input_.Below(4)}) * 4096; }
  vfio_user::RegionAccess Access(uint32_t count) {
    return {input_.OneOf({0, 0x2000, 0x3000, 0xf00}) + uint64_t{input_.Below(256)},
            input_.OneOf({0U, pci::kConfigSpace, 2U, 4U}), count};
  }

  // The answers to the device's reads and writes are sent before it asks.
  void Copy() {
    using vfio_user::Header;
    const Mover::Order order{pci::DmaAddress{Page() + input_.Below(4096)},
                             pci::DmaAddress{Page() + input_.Below(4096)},
                             static_cast<uint16_t>(input_.Below(9000)),
                             static_cast<uint16_t>(input_.Below(5)), input_.Below(2)};
    Write(0, 0, vfio_user::BytesOf(order));
    for (uint32_t left = input_.Below(3); left > 0; --left) {
      const std::string body = vfio_user::BytesOf(vfio_user::DmaTransfer{}) +
                               std::string(input_.OneIn(4) ? 0 : order.size, 'x');
      Header header{++answers_, input_.OneOf({Request::kDmaRead, Request::kDmaWrite}),
                    static_cast<uint32_t>(sizeof header + body.size()),
                    Header::kReply | (input_.OneIn(4) ? Header::kError : 0), 0};
      input_.MaybeDamage(8, BytesOf(header));
      client_->Send(vfio_user::BytesOf(header) + body);
    }
  }

  void SetIrqs() {
    const uint32_t count = input_.Below(5);
    const uint32_t data = count == 0 ? VFIO_IRQ_SET_DATA_NONE : VFIO_IRQ_SET_DATA_EVENTFD;
    Send(Request::kSetIrqs,
         vfio_user::BytesOf(vfio_user::IrqSet{20, VFIO_IRQ_SET_ACTION_TRIGGER | data,
                                              input_.OneOf({2U, 1U, 3U}), input_.Below(2), count}),
         std::vector(count, event_.get()));
  }

  void Write(uint32_t region, uint64_t offset, const std::string& data) {
    const vfio_user::RegionAccess access{offset, region, static_cast<uint32_t>(data.size())};
    Send(Request::kRegionWrite, vfio_user::BytesOf(access) + data);
  }

  void WriteMany() {
    const uint64_t count = input_.Below(4);
    std::string body = vfio_user::BytesOf(count);
    for (uint64_t i = 0; i < count; ++i) {
      body += vfio_user::BytesOf(Access(1 << input_.Below(4)), input_.Number());
    }
    Send(Request::kRegionWriteMulti, body);
  }

  void Send(Request request, std::string body, std::vector<int> files = {}) {
    const auto damage = [this](uint32_t one_in, std::string& text) {
      input_.MaybeDamage(one_in, {reinterpret_cast<uint8_t*>(text.data()), text.size()});
    };
    damage(4, body);
    if (input_.OneIn(32)) body.resize(input_.Below(input_.OneOf({64, 70'000})));
    std::string message = vfio_user::Framed(request, body);
    damage(32, message);
    if (input_.OneIn(16)) {
      files.resize(input_.OneOf({0, 1, 2, 17}), input_.OneOf({event_.get(), rams_[1].get()}));
    }
    const size_t first = input_.OneIn(16) ? input_.Below(message.size()) : message.size();
    client_->Send(message.substr(0, first), files);
    if (first < message.size()) {
      loop_.RunReady();
      client_->Send(message.substr(first), input_.OneIn(4) ? files : std::vector<int>());
    }
    if (!input_.OneIn(4)) client_->Receive();
  }

  os::EventLoop& loop_;
  std::string path_;
  Input& input_;
  std::array<Descriptor, 2> rams_{Descriptor(memfd_create("sealed", MFD_ALLOW_SEALING)),
                                  Descriptor(memfd_create("plain", 0))};
  Descriptor event_{eventfd(0, EFD_NONBLOCK)};
  std::optional<vfio_user::Client> client_;
  uint16_t answers_ = 0;
};

void Serve(Simulation& simulation, pci::Function& function, Input& input) {
  os::EventLoop loop;
  vfio_user::Server server(loop.io(), function);
  server.set_dma_timeout(std::chrono::milliseconds(1));
  const std::string path = Scratch() + "/vfio";
  Require(server.Listen(path).ok(), "the server listens");
  simulation.RunFor({});
  const size_t descriptors = OpenDescriptors();
  {
    Monitor monitor(loop, path, input);
    for (monitor.Connect(); input.NextStep(); RunInstants(simulation, input.OneOf({10, 0, 1}))) {
      monitor.Act();
    }
  }
  while (loop.RunReady()) {
  }
  RunInstants(simulation, 100);
  Require(!server.connected(), "the server sees its client go");
  Require(OpenDescriptors() == descriptors, "a client leaves no descriptor behind");
}

}  // namespace

extern "C" int FuzzVfioUser(const uint8_t* data, size_t size) {
  Input input(data, size);
  Simulation simulation;
  const scenarios::Diagnosis diagnosis(simulation);
  const Subscription observer = input.OneIn(4) ? Observe(simulation) : nullptr;
  if (!input.OneIn(4)) {
    Mover mover(simulation);
    Serve(simulation, mover.function, input);
  } else if (input.OneIn(2)) {
    const auto bridge = ntb::Bridge::Make(simulation, "bridge", {.msix = false});
    Serve(simulation, bridge->function(), input);
  } else {
    mlx5::Nic nic(simulation, "nic", {});
    Serve(simulation, nic.function(), input);
  }
  return 0;
}

}  // namespace weft::fuzz
