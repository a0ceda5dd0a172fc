#include "hostif/drivers/ntrdma/dma_channel.h"

#include <algorithm>

#include "model/devices/ntb/ioat_layout.h"

namespace weft::ntrdma {
namespace {

namespace ioat = ntb::ioat;
using ioat::ChannelMmio;
using ioat::Descriptor;

constexpr uint32_t kChannel = ChannelMmio::kBase;
constexpr uint32_t kMaxBytes = 1 << ioat::kLogMostBytes;

}  // namespace

DmaChannel::DmaChannel(Hardware& hardware)
    : hardware_(hardware),
      ring_(hardware.memory(), kDescriptors * sizeof(Descriptor)),
      completion_(hardware.memory(), sizeof(uint64_t)) {}

void DmaChannel::Restart() {
  hardware_.SetEngineRegister(kChannel + ChannelMmio::kChanCmd, ioat::ChanCmd::kReset);
  hardware_.SetEngineRegister(kChannel + ChannelMmio::kChanErr, UINT32_MAX);
  hardware_.SetEngineRegister<uint16_t>(
      kChannel + ChannelMmio::kChanCtrl,
      ioat::ChanCtrl::kErrorCompletion | ioat::ChanCtrl::kErrorInterrupt);
  hardware_.SetEngineRegister(kChannel + ChannelMmio::kChanCmp, completion_.address());
  hardware_.SetEngineRegister(kChannel + ChannelMmio::kChainAddr, ring_.address());
  hardware_.SetEngineRegister(ioat::Mmio::kIntrCtrl, ioat::Mmio::kMasterInterruptEnable);
  hardware_.FlushEngine();
  added_ = 0;
  completion_.As<uint64_t>() = AddressOf(kDescriptors - 1);
}

bool DmaChannel::halted() const {
  return completion_.As<uint64_t>() % sizeof(Descriptor) ==
         static_cast<uint64_t>(ioat::State::kHalted);
}

uint64_t DmaChannel::AddressOf(uint32_t descriptor) const {
  return ring_.address() + descriptor % kDescriptors * sizeof(Descriptor);
}

uint32_t DmaChannel::DescriptorsFor(uint32_t size) { return (size + kMaxBytes - 1) / kMaxBytes; }

uint32_t DmaChannel::room() const {
  const uint64_t last_finished =
      (completion_.As<uint64_t>() - ring_.address()) / sizeof(Descriptor);
  return (last_finished - added_) % kDescriptors;
}

void DmaChannel::Add(uint64_t source, uint64_t destination, uint32_t size) {
  for (uint32_t done = 0; done < size; done += kMaxBytes, ++added_) {
    ring_.As<Descriptor>(AddressOf(added_) - ring_.address()) = {
        .size = std::min(size - done, kMaxBytes),
        .source = source + done,
        .destination = destination + done,
        .next = AddressOf(added_ + 1)};
  }
}

void DmaChannel::Issue() {
  const auto last = static_cast<uint16_t>(added_ - 1);
  ring_.As<Descriptor>(AddressOf(last) - ring_.address()).control = Descriptor::kWriteCompletion;
  hardware_.SetEngineRegister(kChannel + ChannelMmio::kDmaCount, added_);
}

}  // namespace weft::ntrdma
