#include "model/devices/ntb/ioat.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "model/pci/causes.h"

namespace weft::ntb::ioat {
namespace {

constexpr uint32_t kOtherPeripheralClass = 0x088000;

pci::Description Describe(Model model, uint8_t number) {
  constexpr uint16_t kFirstOfBroadwell = 0x6f20;
  constexpr uint16_t kAllOfSkylake = 0x2021;
  const bool skylake = model == Model::kSkylake;
  return {.vendor = kIntel,
          .device = static_cast<uint16_t>(skylake ? kAllOfSkylake : kFirstOfBroadwell + number),
          .revision = static_cast<uint8_t>(skylake ? 4 : 1),
          .class_code = kOtherPeripheralClass,
          .subsystem_vendor = kIntel,
          .bars = {{{.size = Mmio::kBytes, .wide = true}}},
          .msix = {.vectors = 1,
                   .table_offset = Mmio::kMsixTable,
                   .pending_offset = Mmio::kMsixPending},
          .function_number = number,
          .peer_to_peer = true,
          .integrated = true};
}

// The source is read in runs, and written on in slices that never cross a page.
constexpr uint32_t kRunBytes = 64 << 10;
constexpr uint32_t kSliceBytes = 4 << 10;

}  // namespace

Channel::Channel(Engine& engine, RegisterBank& mmio)
    : engine_(engine), mmio_(mmio), timer_(engine.simulation_, [this] { Step(); }) {}

RegisterSpec Channel::Spec(std::string name, uint32_t offset, Access access, uint64_t reset) {
  return {std::move(name), ChannelMmio::kBase + offset, access, kReadOnly, reset};
}

void Channel::BeginChain() {
  Reset();
  address_ = *chainaddr_;
  SetState(State::kIdle);
}

void Channel::Reset() {
  timer_.Cancel();
  current_.reset();
  read_ahead_ = {};
  finished_ = 0;
  dmacount_.Set(0);
  chansts_.Set(kStatusAtReset);
}

void Channel::SetState(State state) {
  chansts_.Set(*chansts_ - *chansts_ % sizeof(Descriptor) + static_cast<uint64_t>(state));
}

void Channel::RunCommands() {
  const uint8_t command = *chancmd_;
  chancmd_.Set(0);
  if ((command & ChanCmd::kReset) != 0) return Reset();
  if (state() == State::kHalted) return;
  if ((command & (ChanCmd::kSuspend | ChanCmd::kAbort)) != 0) {
    timer_.Cancel();
    SetState((command & ChanCmd::kAbort) != 0 ? State::kHalted : State::kSuspended);
  } else if ((command & ChanCmd::kResume) != 0 && state() == State::kSuspended) {
    SetState(State::kIdle);
    ProcessDescriptors();
  }
}

// A busy channel has fetched its next descriptor ahead of time. An idle one waits for it.
void Channel::ProcessDescriptors() {
  if (state() != State::kIdle || finished_ == *dmacount_) return;
  SetState(State::kActive);
  timer_.At(engine_.function_.link().ReadFromHost(sizeof(Descriptor)));
}

void Channel::Step() {
  if (!current_) return Fetch();
  const bool null = (current_->control & Descriptor::kNull) != 0;
  null || copied_ == current_->size ? Finish() : CopySlice();
}

void Channel::Fetch() {
  if (address_ % sizeof(Descriptor) != 0) {
    return Halt(event::kMisaligned);
  }
  std::array<uint8_t, sizeof(Descriptor)> bytes{};
  if (!engine_.function_.dma().Read(pci::DmaAddress{address_}, bytes)) {
    return Halt(event::kUnreadable);
  }
  const auto descriptor = std::bit_cast<Descriptor>(bytes);
  engine_.function_.Log(Topic::kDescriptor,
                        "at {:#x}: size={} source={:#x} destination={:#x} control={:#x} next={:#x}",
                        address_, descriptor.size, descriptor.source, descriptor.destination,
                        descriptor.control, descriptor.next);

  if (descriptor.control >> Descriptor::kOperationShift != 0) {
    return Halt(event::kNotACopy);
  }
  if (descriptor.size == 0 || descriptor.size > 1U << kLogMostBytes) {
    return Halt(event::kBadSize);
  }
  current_ = descriptor;
  copied_ = 0;
  timer_.After(engine_.timing_.per_descriptor);
}

void Channel::CopySlice() {
  if (read_ahead_.size() == 0) {
    std::optional<Payload> run = engine_.Read(pci::DmaAddress{current_->source + copied_},
                                              std::min(current_->size - copied_, kRunBytes));
    if (!run) return Halt(event::kBadSource);
    read_ahead_ = *std::move(run);
  }
  const uint64_t destination = current_->destination + copied_;
  const Payload slice = read_ahead_.Slice(0, kSliceBytes - destination % kSliceBytes);
  const std::optional<Time> room = engine_.Write(pci::DmaAddress{destination}, slice);
  if (!room) return Halt(event::kBadDestination);
  read_ahead_ = read_ahead_.Slice(slice.size());
  copied_ += slice.size();
  timer_.At(
      std::max(*room, engine_.simulation_.now() + engine_.timing_.copy_rate.TimeFor(slice.size())));
}

void Channel::Finish() {
  const Descriptor descriptor = *std::exchange(current_, std::nullopt);
  chansts_.Set(std::exchange(address_, descriptor.next));
  SetState(++finished_ == *dmacount_ ? State::kIdle : State::kActive);
  Report((descriptor.control & Descriptor::kWriteCompletion) != 0,
         (descriptor.control & Descriptor::kInterrupt) != 0);
  if (state() == State::kActive) Fetch();
}

void Channel::Halt(const event::Halt& halt) {
  engine_.simulation_.findings().Record(
      kBadDescriptor, engine_.function_.name(), static_cast<uint64_t>(halt.error),
      Subject{.address = static_cast<uint64_t>(address_)},
      "halted its channel: the descriptor at {:#x} {}.", address_, halt.why);
  chanerr_.SetBits(static_cast<uint32_t>(halt.error));
  SetState(State::kHalted);
  Report((*chanctrl_ & ChanCtrl::kErrorCompletion) != 0,
         (*chanctrl_ & ChanCtrl::kErrorInterrupt) != 0);
}

void Channel::Report(bool completion, bool interrupt) {
  pci::Dma& dma = engine_.function_.dma();
  if (completion) {
    dma.Write(pci::DmaAddress{*chancmp_}, std::bit_cast<std::array<uint8_t, 8>>(*chansts_));
  }
  if (interrupt && (*engine_.intrctrl_ & Mmio::kMasterInterruptEnable) != 0) dma.Interrupt(0);
}

Engine::Engine(Simulation& simulation, std::string name, const BridgeConfig& config, uint8_t number)
    : simulation_(simulation),
      timing_(config.timing),
      function_(simulation, std::move(name), Describe(config.model, number), timing_.uncore(),
                *this) {}

void Engine::ReadBar(uint32_t /*bar*/, uint64_t offset, ByteSpan bytes) {
  function_.dma().Flush();
  mmio_.Read(offset, bytes);
}

void Engine::WriteBar(uint32_t /*bar*/, uint64_t offset, ByteView bytes) {
  if (mmio_.Write(Writer::kHost, offset, bytes)) return;
  simulation_.findings().Record(pci::kBadRegisterAccess, function_.name(), 0,
                                "has no writable register at {:#x}.", offset);
}

void Engine::Reset() {
  mmio_.Reset();
  channel_.Reset();
}

std::optional<Payload> Engine::Read(pci::DmaAddress address, uint32_t size) {
  for (Bridge* bridge : bridges_) {
    if (const std::optional<WindowAddress> at = bridge->Decode(address)) {
      ByteSpan bytes;
      Payload data = Payload::Allocate(size, &bytes);
      bridge->ReadAt(*at, bytes);
      return data;
    }
  }
  return function_.dma().Snapshot(address, size);
}

std::optional<Time> Engine::Write(pci::DmaAddress address, Payload data) {
  for (Bridge* bridge : bridges_) {
    if (const std::optional<WindowAddress> at = bridge->Decode(address)) {
      return bridge->WriteFromEngine(*at, std::move(data));
    }
  }
  if (!function_.dma().WritePayload(address, std::move(data))) return std::nullopt;
  return function_.link().upstream_free();
}

}  // namespace weft::ntb::ioat
