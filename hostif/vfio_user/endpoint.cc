#include "hostif/vfio_user/endpoint.h"

#include <fmt/core.h>
#include <linux/vfio.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace weft::vfio_user {
namespace {

static_assert(pci::kConfigSpace == VFIO_PCI_CONFIG_REGION_INDEX);

// Takes a structure off the front of `bytes`.
template <typename T>
std::optional<T> Take(ByteView& bytes) {
  if (bytes.size() < sizeof(T)) return std::nullopt;
  T value;
  memcpy(&value, bytes.data(), sizeof value);
  bytes = bytes.subspan(sizeof value);
  return value;
}

// The answer is `value`, and room for `more` bytes.
template <typename T>
Answer AnswerWith(const T& value, size_t more = 0) {
  Answer answer{.body = std::vector<uint8_t>(sizeof value + more)};
  memcpy(answer.body.data(), &value, sizeof value);
  return answer;
}

Answer Refusal(int error) { return {.error = error}; }

Answer DescribeDevice() {
  return AnswerWith(DeviceInfo{.argsz = sizeof(DeviceInfo),
                               .flags = VFIO_DEVICE_FLAGS_PCI | VFIO_DEVICE_FLAGS_RESET,
                               .regions = VFIO_PCI_NUM_REGIONS,
                               .irqs = VFIO_PCI_NUM_IRQS});
}

// A write to anything else could block, or raise a signal.
bool IsEventFd(const os::Descriptor& descriptor) {
  char target[32];
  const std::string link = fmt::format("/proc/self/fd/{}", descriptor.get());
  const ssize_t size = readlink(link.c_str(), target, sizeof target);
  return size > 0 && std::string_view(target, size) == "anon_inode:[eventfd]";
}

}  // namespace

Endpoint::Endpoint(pci::Function& function)
    : vectors_(std::max(function.description().msix.vectors, 1U)),
      slot_(function, *this),
      dma_port_(function, memory_, [this](uint32_t vector) { Signal(vector); }) {}

Answer Endpoint::Handle(Message& message) {
  if (negotiated_ == (message.header.request == Request::kVersion)) return Refusal(EINVAL);
  if (message.header.request != Request::kRegionWrite &&
      message.header.request != Request::kRegionWriteMulti) {
    combiner_.Flush();
  }
  switch (message.header.request) {
    case Request::kVersion:
      return Negotiate(message.body);
    case Request::kDmaMap:
      return MapDma(message);
    case Request::kDmaUnmap:
      return UnmapDma(message.body);
    case Request::kGetDeviceInfo:
      return DescribeDevice();
    case Request::kGetRegionInfo:
      return DescribeRegion(message.body);
    case Request::kGetIrqInfo:
      return DescribeIrq(message.body);
    case Request::kSetIrqs:
      return SetIrqs(message);
    case Request::kRegionRead:
      return ReadRegion(message.body);
    case Request::kRegionWrite:
      return WriteRegion(message.body);
    case Request::kRegionWriteMulti:
      return WriteRegions(message.body);
    case Request::kReset:
      return Reset();
    case Request::kDmaRead:
    case Request::kDmaWrite:
      break;
  }
  return Refusal(ENOTSUP);
}

void Endpoint::Disconnect() {
  if (!std::exchange(negotiated_, false)) return;
  Reset();
  slot_.ForgetWindows();
  memory_.Clear();
}

Answer Endpoint::Negotiate(ByteView body) {
  const auto version = Take<Version>(body);
  if (!version || version->major != 0) return Refusal(ENOTSUP);
  negotiated_ = true;
  // The client's capabilities limit what a server may ask of it, and this one asks for a page at
  // most.
  const std::string capabilities =
      fmt::format(R"({{"capabilities":{{"max_msg_fds":{},"max_data_xfer_size":{},)"
                  R"("write_multiple":true}}}})",
                  kMaxDescriptors, kMaxDataBytes);
  Answer answer = AnswerWith(Version{.major = 0, .minor = 0}, capabilities.size() + 1);
  std::ranges::copy(capabilities, &answer.body[sizeof(Version)]);
  return answer;
}

Answer Endpoint::MapDma(Message& message) {
  const auto request = Take<DmaMap>(message.body);
  if (!request || message.descriptors.size() > 1) return Refusal(EINVAL);
  message.descriptors.resize(1);
  const int error = memory_.Add(*request, std::move(message.descriptors[0]));
  slot_.ForgetWindows();
  return {.error = error};
}

Answer Endpoint::UnmapDma(ByteView body) {
  const auto request = Take<DmaUnmap>(body);
  if (!request) return Refusal(EINVAL);
  slot_.ForgetWindows();
  if (request->flags == VFIO_DMA_UNMAP_FLAG_ALL) {
    memory_.Clear();
  } else if (request->flags != 0) {
    return Refusal(ENOTSUP);
  } else if (const int error = memory_.Remove(request->address, request->size); error != 0) {
    return Refusal(error);
  }
  return AnswerWith(*request);
}

// No region can be mapped: one that could would stop QEMU from posting writes to any.
Answer Endpoint::DescribeRegion(ByteView body) const {
  const auto request = Take<vfio_region_info>(body);
  if (!request || request->index >= VFIO_PCI_NUM_REGIONS) return Refusal(EINVAL);
  vfio_region_info info{.argsz = sizeof info, .index = request->index};
  if (info.index < pci::kBars) info.size = slot_.description().bars[info.index].size;
  if (info.index == pci::kConfigSpace) info.size = pci::kConfigSpaceBytes;
  if (info.size != 0) info.flags = VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE;
  return AnswerWith(info);
}

uint32_t Endpoint::VectorsIndex() const {
  return slot_.description().has_msi() ? VFIO_PCI_MSI_IRQ_INDEX : VFIO_PCI_MSIX_IRQ_INDEX;
}

uint32_t Endpoint::IrqCount(uint32_t index) const {
  if (index == VectorsIndex()) return vectors_.size();
  // Never raised, but QEMU warns about a PCI Express function without it.
  return index == VFIO_PCI_ERR_IRQ_INDEX ? 1 : 0;
}

Answer Endpoint::DescribeIrq(ByteView body) const {
  const auto request = Take<vfio_irq_info>(body);
  if (!request || request->index >= VFIO_PCI_NUM_IRQS) return Refusal(EINVAL);
  return AnswerWith(vfio_irq_info{.argsz = sizeof(vfio_irq_info),
                                  .flags = VFIO_IRQ_INFO_EVENTFD,
                                  .index = request->index,
                                  .count = IrqCount(request->index)});
}

// The client keeps the guest's MSI-X table to itself. Here a vector is unmasked while it has an
// eventfd, so an interrupt that comes before then waits in the pending bits.
Answer Endpoint::SetIrqs(Message& message) {
  const auto request = Take<IrqSet>(message.body);
  if (!request || uint64_t{request->start} + request->count > IrqCount(request->index)) {
    return Refusal(EINVAL);
  }
  if (request->index != VectorsIndex()) return {};
  if (request->flags == (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_NONE) &&
      request->count == 0) {
    DisableMsix();
    return {};
  }
  if (request->flags != (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD)) {
    return Refusal(ENOTSUP);
  }
  std::vector<os::Descriptor>& events = message.descriptors;
  if (!events.empty() && events.size() != request->count) return Refusal(EINVAL);
  if (!std::ranges::all_of(events, IsEventFd)) return Refusal(EINVAL);
  events.resize(request->count);
  slot_.EnableMsix(true);
  for (uint32_t i = 0; i < request->count; ++i) {
    const uint32_t vector = request->start + i;
    vectors_[vector] = std::move(events[i]);
    slot_.MaskVector(vector, !vectors_[vector].valid());
  }
  return {};
}

void Endpoint::DisableMsix() {
  slot_.EnableMsix(false);
  for (uint32_t vector = 0; vector < vectors_.size(); ++vector) {
    slot_.MaskVector(vector, true);
    vectors_[vector] = {};
  }
}

Answer Endpoint::ReadRegion(ByteView body) {
  const auto access = Take<RegionAccess>(body);
  if (!access || access->count > kMaxDataBytes) return Refusal(EINVAL);
  Answer answer = AnswerWith(*access, access->count);
  const ByteSpan data = ByteSpan(answer.body).last(access->count);
  if (identity_shown_ && access->region == pci::kConfigSpace) {
    slot_.function().config().Read(access->offset, data);
    return answer;
  }
  return slot_.Read(access->region, access->offset, data) ? std::move(answer) : Refusal(EINVAL);
}

Answer Endpoint::WriteRegion(ByteView body) {
  const auto access = Take<RegionAccess>(body);
  if (!access || access->count != body.size()) return Refusal(EINVAL);
  return combiner_.Write(access->region, access->offset, body) ? AnswerWith(*access)
                                                               : Refusal(EINVAL);
}

Answer Endpoint::WriteRegions(ByteView body) {
  const auto count = Take<uint64_t>(body);
  if (!count || *count != body.size() / sizeof(SmallWrite)) return Refusal(EINVAL);
  bool all_done = true;
  while (const auto write = Take<SmallWrite>(body)) {
    const RegionAccess& access = write->access;
    all_done &= access.count <= sizeof write->data &&
                combiner_.Write(access.region, access.offset, ByteView(write->data, access.count));
  }
  return all_done ? AnswerWith(*count) : Refusal(EINVAL);
}

Answer Endpoint::Reset() {
  combiner_.Flush();
  dma_port_.DropWaitingWrites();
  slot_.Reset();
  DisableMsix();
  return {};
}

pci::MemoryWindow Endpoint::WindowAt(pci::DmaAddress address) {
  return dma_port_.WindowAt(static_cast<uint64_t>(address));
}

bool Endpoint::Read(pci::DmaAddress address, ByteSpan bytes) {
  return dma_port_.Read(static_cast<uint64_t>(address), bytes);
}

bool Endpoint::Write(pci::DmaAddress address, ByteView bytes) {
  return dma_port_.Write(static_cast<uint64_t>(address), bytes);
}

void Endpoint::Interrupt(uint32_t vector) { dma_port_.Interrupt(vector); }

void Endpoint::OnErrorMessage(pci::Severity severity) {
  if (upstream_ != nullptr) upstream_->OnErrorMessage(severity);
}

bool Endpoint::OnSlotEvent(pci::SlotEvent event) {
  if (upstream_ != nullptr) upstream_->OnSlotEvent(event);
  return upstream_ != nullptr;
}

void Endpoint::Signal(uint32_t vector) {
  // The client decides whether its eventfd blocks when full, and a full one has been signalled.
  const int event = vectors_[vector].get();
  if (os::IsReady(event, POLLOUT)) eventfd_write(event, 1);
}

}  // namespace weft::vfio_user
