#include "hostif/vfio_user/dma_port.h"

#include <algorithm>
#include <utility>

namespace weft::vfio_user {
namespace {

using Outcome = Connection::Outcome;

// As on PCI Express, no request crosses a page.
constexpr uint64_t kPageBytes = 4096;
// Few enough to fit the socket's buffer.
constexpr size_t kMaxUnconfirmed = 16;
// Beyond this many, the device is held up.
constexpr size_t kMaxWaiting = 1024;

}  // namespace

DmaPort::DmaPort(pci::Function& function, const MemoryMap& memory,
                 std::function<void(uint32_t)> signal)
    : function_(function), memory_(memory), signal_(std::move(signal)) {}

void DmaPort::Connect(Connection* connection) {
  connection_ = connection;
  waiting_.clear();
  unconfirmed_.clear();
  silent_ = false;
}

DmaPort::Route DmaPort::RouteOf(uint64_t address, bool write) const {
  using enum MemoryMap::Backing;
  const MemoryMap::Backing backing = memory_.BackingAt(address, write);
  if (backing == kFile) return Route::kFile;
  // A client maps only memory. It alone knows what else lies on its bus, behind its IOMMU.
  const bool offered =
      backing == kClient || (backing == kUnmapped && function_.description().peer_to_peer);
  return offered && connection_ != nullptr ? Route::kMessage : Route::kNone;
}

size_t DmaPort::PieceAt(uint64_t address, size_t size) const {
  const uint64_t last = std::min(memory_.WindowAt(address).last, address | (kPageBytes - 1));
  return std::min<uint64_t>(size, last - address + 1);
}

pci::MemoryWindow DmaPort::WindowAt(uint64_t address) const {
  const pci::MemoryWindow window = memory_.WindowAt(address);
  return busy() ? pci::MemoryWindow{.first = window.first, .last = window.last} : window;
}

bool DmaPort::Read(uint64_t address, ByteSpan bytes) {
  if (!busy() && RouteOf(address, /*write=*/false) == Route::kFile) {
    return memory_.Read(address, bytes);
  }
  while (!bytes.empty()) {
    const ByteSpan piece = bytes.first(PieceAt(address, bytes.size()));
    const Route route = RouteOf(address, /*write=*/false);
    if (route == Route::kNone) return false;
    if (route == Route::kMessage && !ReadByMessage(address, piece)) return false;
    if (route == Route::kFile && !memory_.Read(address, piece)) return false;
    // A device sees its own writes.
    for (const Waiting& write : waiting_) {
      CopyBytes(Clip(ByteView(write.data), std::max(address, write.address) - write.address),
                Clip(piece, std::max(address, write.address) - address));
    }
    address += piece.size();
    bytes = bytes.subspan(piece.size());
  }
  return true;
}

bool DmaPort::ReadByMessage(uint64_t address, ByteSpan bytes) {
  // The request must follow the writes that still wait.
  if (!Succeeded(Await([this] { return waiting_.empty() && !silent_; }))) return false;
  read_ = {connection_->Ask(Request::kDmaRead, {address, bytes.size()}, {}), bytes, {}};
  const Outcome outcome = Await([this] { return read_->success.has_value(); });
  const bool success = std::exchange(read_, {})->success.value_or(false);
  return Succeeded(outcome) && success;
}

bool DmaPort::Write(uint64_t address, ByteView bytes) {
  if (!busy() && RouteOf(address, /*write=*/true) == Route::kFile) {
    return memory_.Write(address, bytes);
  }
  while (!bytes.empty()) {
    const ByteView piece = bytes.first(PieceAt(address, bytes.size()));
    if (RouteOf(address, /*write=*/true) == Route::kNone || !MakeRoom()) return false;
    // From here on the device must not store straight into memory.
    if (!busy()) function_.dma().ForgetWindows();
    waiting_.push_back({.address = address, .data = {piece.begin(), piece.end()}});
    SendWaiting();
    address += piece.size();
    bytes = bytes.subspan(piece.size());
  }
  return true;
}

void DmaPort::Interrupt(uint32_t vector) {
  if (!busy()) return signal_(vector);
  // A vector that already waits at the end would be signalled at the same moment.
  for (auto last = waiting_.rbegin(); last != waiting_.rend() && last->vector; ++last) {
    if (last->vector == vector) return;
  }
  waiting_.push_back({.vector = vector});
}

bool DmaPort::MakeRoom() {
  if (waiting_.size() < kMaxWaiting) return true;
  const Outcome outcome = Await([this] { return waiting_.size() < kMaxWaiting; });
  // A register read pushes out no more than the device has in flight.
  return outcome == Outcome::kClientIsWaiting || Succeeded(outcome);
}

void DmaPort::SendWaiting() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const Waiting& next = waiting_.front();
    const auto size = static_cast<uint32_t>(next.data.size());
    if (!next.vector && RouteOf(next.address, /*write=*/true) == Route::kMessage) {
      if (unconfirmed_.size() >= kMaxUnconfirmed) return;
      unconfirmed_.push_back({connection_->Ask(Request::kDmaWrite, {next.address, size}, next.data),
                              next.address, size});
    } else if (!unconfirmed_.empty()) {
      return;
    } else if (next.vector) {
      signal_(*next.vector);
    } else if (!memory_.Write(next.address, next.data)) {
      function_.dma().ReportLostWrite(pci::DmaAddress{next.address}, size);
    }
  }
  if (!busy()) function_.dma().ForgetWindows();
}

void DmaPort::OnReply(const Message& reply) {
  const bool failed = (reply.header.flags & Header::kError) != 0;
  silent_ = false;
  if (read_ && read_->id == reply.header.id) {
    read_->success = !failed && reply.body.size() == sizeof(DmaTransfer) + read_->bytes.size();
    if (*read_->success) CopyBytes(reply.body.subspan(sizeof(DmaTransfer)), read_->bytes);
    return;
  }
  const auto write = std::ranges::find(unconfirmed_, reply.header.id, &Unconfirmed::id);
  if (write == unconfirmed_.end()) return;  // Too late, or to nothing that was asked.
  if (failed) function_.dma().ReportLostWrite(pci::DmaAddress{write->address}, write->size);
  unconfirmed_.erase(write);
  SendWaiting();
}

Outcome DmaPort::Await(const std::function<bool()>& done) {
  const Outcome outcome =
      connection_->Await(done, silent_ ? std::chrono::milliseconds() : timeout_);
  silent_ |= outcome == Outcome::kTimedOut;
  return outcome;
}

bool DmaPort::Succeeded(Outcome outcome) {
  pci::Dma& dma = function_.dma();
  switch (outcome) {
    case Outcome::kDone:
      return true;
    case Outcome::kTimedOut:
      dma.ExplainRefusal("its virtual machine has stopped answering DMA requests");
      break;
    case Outcome::kGone:
      dma.ExplainRefusal("its virtual machine has gone");
      break;
    case Outcome::kClientIsWaiting:
      dma.ExplainRefusal(
          "only its virtual machine can reach that address, and it is waiting for this access. "
          "Share the machine's memory");
      break;
  }
  return false;
}

}  // namespace weft::vfio_user
