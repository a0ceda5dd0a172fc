#include "model/pci/dma.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "model/pci/cache_line.h"
#include "model/pci/causes.h"

namespace weft::pci {
namespace {

constexpr uint32_t kInterruptMessageBytes = 4;

// How much of `size` bytes at `address` lies in `window`.
size_t Within(const MemoryWindow& window, uint64_t address, size_t size) {
  return std::min<uint64_t>(size - 1, window.last - address) + 1;
}

// Lays `data`, on its way to `data_address`, over `bytes` that were read from `address`.
void Overlay(uint64_t data_address, const Payload& data, uint64_t address, ByteSpan bytes) {
  if (data_address - address < bytes.size()) {
    data.CopyTo(bytes.subspan(data_address - address));
  } else if (address - data_address < data.size()) {
    data.Slice(static_cast<uint32_t>(address - data_address)).CopyTo(bytes);
  }
}

}  // namespace

Dma::Dma(Simulation& simulation, const std::string& name, const ConfigSpace& config, Link& link,
         Host& bus)
    : simulation_(simulation),
      name_(name),
      config_(config),
      link_(link),
      bus_(bus),
      posted_(simulation, [this](Posted write) { Land(std::move(write)); }),
      run_linger_(simulation, [this] { FlushRun(); }) {}

void Dma::Reset() {
  posted_.Clear();
  run_ = {};
  refused_writers_.clear();
}

void Dma::Flush() {
  if (in_host_) return;
  posted_.Flush();
  FlushRun();
}

bool Dma::Refuse(const DmaAccess& access, std::string_view reason, std::string_view fault) {
  simulation_.Log(Topic::kDma, name_, "refused at {:#x}: {}", access.address, reason);
  simulation_.findings().Record(
      kDmaRefused, name_, access.write ? 1 : 0,
      Subject{.address = static_cast<uint64_t>(access.address), .fault = std::string(fault)},
      "cannot {} {} bytes at {:#x}: {}.", access.write ? "write" : "read", access.size,
      access.address, reason);
  return false;
}

bool Dma::RefuseForHost(const DmaAccess& access) {
  if (!host_reason_.empty()) return Refuse(access, std::exchange(host_reason_, {}));
  return Refuse(access, access.write ? "no writable memory is mapped there for this device"
                                     : "no memory is mapped there for this device");
}

void Dma::ReportLostWrite(DmaAddress address, uint32_t size) {
  RefuseForHost({address, size, /*write=*/true, /*payload=*/true});
}

template <typename Access>
bool Dma::InHost(Access access) {
  const bool outer = std::exchange(in_host_, true);
  const bool done = access();
  in_host_ = outer;
  return done;
}

bool Dma::Permitted(const DmaAccess& access) {
  simulation_.Log(Topic::kDma, name_, "{} {} bytes at {:#x}{}", access.write ? "write" : "read",
                  access.size, access.address, access.payload ? ", payload" : "");
  if (!config_.bus_master()) return Refuse(access, "bus mastering is off");
  if (!config_.in_d0()) return Refuse(access, "it is in D3hot");
  const uint64_t highest = UINT64_MAX >> (64 - link_.config().dma_bits);
  const auto address = static_cast<uint64_t>(access.address);
  if (address > highest || access.size - 1 > highest - address) {
    return Refuse(access, "the address is wider than the device's dma_bits");
  }
  if (const std::optional<Hit> hit = refusal_fault_.Ask(access))
    return Refuse(access, "the host refused it, as ACS or an IOMMU would", hit->fault);
  return true;
}

const MemoryWindow& Dma::WindowAt(uint64_t address) {
  for (size_t i = 0; i < std::min(known_windows_, windows_.size()); ++i) {
    if (windows_[i].first <= address && address <= windows_[i].last) return windows_[i];
  }
  const MemoryWindow window = bus_.WindowAt(DmaAddress{address});
  return windows_[known_windows_++ % windows_.size()] = window;
}

bool Dma::Fetch(uint64_t address, ByteSpan bytes, bool payload) {
  while (!bytes.empty()) {
    const MemoryWindow& window = WindowAt(address);
    const ByteSpan part = bytes.first(Within(window, address, bytes.size()));
    if (window.kind == MemoryWindow::Kind::kDirect) {
      // A queue's entries do not change while the device owns them, but message data may.
      const ByteView memory(window.data + (address - window.first), part.size());
      payload ? CopyByLine(address, memory, part) : CopyBytes(memory, part);
    } else if (window.kind == MemoryWindow::Kind::kBlank) {
      std::ranges::fill(part, 0);
    } else if (!InHost([&] { return bus_.Read(DmaAddress{address}, part); })) {
      return false;
    }
    address += part.size();
    bytes = bytes.subspan(part.size());
  }
  std::atomic_thread_fence(std::memory_order_acquire);
  return true;
}

bool Dma::Read(DmaAddress address, ByteSpan bytes, bool payload) {
  if (bytes.empty()) return true;
  const DmaAccess access{address, static_cast<uint32_t>(bytes.size()), /*write=*/false, payload};
  const auto start = static_cast<uint64_t>(address);
  if (!Permitted(access)) return false;
  if (!Fetch(start, bytes, payload)) return RefuseForHost(access);
  Overlay(run_.address, run_.data, start, bytes);
  for (size_t i = 0; i < posted_.size(); ++i)
    Overlay(posted_[i].address, posted_[i].data, start, bytes);
  return true;
}

std::optional<Payload> Dma::Snapshot(DmaAddress address, uint32_t size) {
  if (size == 0) return Payload();
  const auto start = static_cast<uint64_t>(address);
  const MemoryWindow& window = WindowAt(start);
  if (window.kind == MemoryWindow::Kind::kBlank && Within(window, start, size) == size) {
    if (!Permitted({address, size, /*write=*/false, /*payload=*/true})) return std::nullopt;
    return Payload::Blank(size);
  }
  ByteSpan contents;
  Payload snapshot = Payload::Allocate(size, &contents);
  if (!ReadPayload(address, contents)) return std::nullopt;
  return snapshot;
}

bool Dma::Post(const DmaAccess& access, Posted write) {
  if (access.size == 0) return true;
  if (!Permitted(access)) return false;
  posted_.Push(link_.WriteToHost(access.size), std::move(write));
  return true;
}

bool Dma::WritePayload(DmaAddress address, Payload data, WriterId writer) {
  const DmaAccess access{address, data.size(), /*write=*/true, /*payload=*/true};
  const auto start = static_cast<uint64_t>(address);
  if (const MemoryWindow& window = WindowAt(start);
      window.unwatched && access.size != 0 && Within(window, start, access.size) == access.size) {
    if (!Permitted(access)) return false;
    link_.WriteToHost(access.size);
    return true;
  }
  return Post(access, {Posted::Kind::kData, writer, start, std::move(data)});
}

bool Dma::Write(DmaAddress address, ByteView bytes) {
  return Post({address, static_cast<uint32_t>(bytes.size()), /*write=*/true, /*payload=*/false},
              {Posted::Kind::kData, {}, static_cast<uint64_t>(address), Payload::Copy(bytes)});
}

bool Dma::WriteEntry(DmaAddress address, ByteView entry, WriterId writer,
                     std::optional<uint8_t> owner_byte) {
  const auto size = static_cast<uint32_t>(entry.size());
  return Post({address, size, /*write=*/true, /*payload=*/false},
              {Posted::Kind::kEntry, writer, static_cast<uint64_t>(address), Payload::Copy(entry),
               owner_byte ? *owner_byte : size - 1});
}

void Dma::Interrupt(uint32_t vector) {
  posted_.Push(link_.WriteToHost(kInterruptMessageBytes),
               {Posted::Kind::kInterrupt, {}, vector, {}});
}

void Dma::Land(Posted write) {
  const bool indirect_data = write.kind == Posted::Kind::kData &&
                             WindowAt(write.address).kind == MemoryWindow::Kind::kIndirect;
  if (indirect_data && write.address == run_.address + run_.data.size() &&
      write.writer == run_.writer && run_.data.Extend(write.data)) {
    if (run_.data.continues()) {
      run_linger_.After(Nanoseconds(kRunLingerNanoseconds));
    } else {
      FlushRun();
    }
    return;
  }
  FlushRun();
  if (write.kind == Posted::Kind::kInterrupt) {
    deliver_(static_cast<uint32_t>(write.address));
  } else if (write.kind == Posted::Kind::kEntry) {
    LandEntry(write);
  } else if (indirect_data && write.data.continues()) {
    run_ = std::move(write);
    run_linger_.After(Nanoseconds(kRunLingerNanoseconds));
  } else {
    StoreOrRefuse(write);
  }
}

void Dma::LandEntry(const Posted& write) {
  Payload entry = write.data;
  if (std::erase(refused_writers_, write.writer) != 0) {
    ByteSpan amended;
    entry = Payload::Allocate(write.data.size(), &amended);
    write.data.CopyTo(amended);
    late_refusal_(write.writer, amended);
  }
  const uint32_t owner = write.owner_byte;
  const bool stored = Store(write.address, entry.Slice(0, owner)) &&
                      Store(write.address + owner + 1, entry.Slice(owner + 1));
  std::atomic_thread_fence(std::memory_order_release);
  if (!stored || !Store(write.address + owner, entry.Slice(owner, 1))) {
    ReportLostWrite(DmaAddress{write.address}, entry.size());
  }
}

void Dma::FlushRun() {
  if (run_.data.size() == 0) return;
  run_linger_.Cancel();
  StoreOrRefuse(std::exchange(run_, {}));
}

void Dma::StoreOrRefuse(const Posted& write) {
  if (Store(write.address, write.data)) return;
  ReportLostWrite(DmaAddress{write.address}, write.data.size());
  if (write.writer == WriterId{} || std::ranges::count(refused_writers_, write.writer) != 0) return;
  refused_writers_.push_back(write.writer);
  late_refusal_(write.writer, {});
}

bool Dma::Store(uint64_t address, const Payload& data) {
  for (uint32_t done = 0; done < data.size();) {
    const DmaAddress at{address + done};
    const MemoryWindow window = WindowAt(address + done);
    const auto size = static_cast<uint32_t>(Within(window, address + done, data.size() - done));
    const Payload part = data.Slice(done, size);
    if (!window.writable) return false;
    if (window.kind == MemoryWindow::Kind::kIndirect) {
      const std::vector<uint8_t> zeros(part.blank() ? size : 0);
      const ByteView bytes = part.blank() ? ByteView(zeros) : part.bytes();
      if (!InHost([&] { return bus_.Write(at, bytes); })) return false;
    } else {
      if (window.data != nullptr) {
        const ByteSpan memory(window.data + (address + done - window.first), size);
        part.blank() ? part.CopyTo(memory) : CopyByLine(address + done, part.bytes(), memory);
      }
      bus_.OnWritten(at, size);
    }
    done += size;
  }
  return true;
}

}  // namespace weft::pci
