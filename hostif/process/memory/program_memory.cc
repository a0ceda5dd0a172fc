#include "hostif/process/memory/program_memory.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "hostif/process/finding_kinds.h"
#include "hostif/process/memory/pin_checks.h"
#include "model/core/units.h"

namespace weft::process {
namespace {

using protocol::Call;

constexpr uint64_t kAlwaysKeptBytes = 2 << 20;

uint64_t PagesTouched(uint64_t start, uint64_t length, uint64_t page_size = kPageBytes) {
  return (start % page_size + length + page_size - 1) / page_size;
}

}  // namespace

Pin::Pin(ProgramMemory& owner, std::shared_ptr<AddressSpace> space, FileId context, uint64_t start,
         uint64_t length, const std::vector<Area>& areas, const std::shared_ptr<void>& mapping)
    : owner_(owner),
      space_(std::move(space)),
      context_(context),
      start_(start),
      length_(length),
      address_(pci::DmaAddress{owner.next_address_ + start % kPageBytes}) {
  for (const Area& area : areas) {
    page_size_ = std::min(page_size_, area.page_size);
    owner_.pages_.Add(
        {.pin = &extents_,
         .offset = area.start - areas.front().start,
         .size = area.end - area.start,
         .place = {.space = space_, .address = area.start, .mapping = mapping},
         .file = area.shared ? std::optional(Position{area.file, area.offset}) : std::nullopt,
         .file_name = area.shared ? area.name : ""});
  }
  const uint64_t pages = PagesTouched(start, length);
  space_->pinned_pages += pages;
  // An address is never used again, and a page is left free, so a stray access hits nothing.
  owner_.next_address_ += (pages + 1) * kPageBytes;
  owner_.pins_[address_] = this;
}

Pin::~Pin() {
  if (region_ && owner_.observer_ != nullptr) owner_.observer_->OnUnpin(*this);
  owner_.pages_.Remove(extents_);
  space_->pinned_pages -= PagesTouched(start_, length_);
  owner_.pins_.erase(address_);
  owner_.recent_ = {};
}

uint64_t Pin::translation_entries() const { return PagesTouched(start_, length_, page_size_); }

template <typename Bytes, typename Transfer>
bool Pin::Access(uint64_t offset, Bytes bytes, Transfer transfer) {
  met_stale_ = false;
  offset += start_ % kPageBytes;
  for (auto next = std::prev(extents_.upper_bound(offset)); !bytes.empty(); ++next) {
    if (next == extents_.end()) return false;
    Extent& extent = next->second;
    last_extent_ = &extent;
    met_stale_ |= extent.stale;
    const uint64_t inside = offset - extent.offset;
    const Bytes part = bytes.first(std::min(bytes.size(), extent.size - inside));
    const auto attempt = [&] {
      return transfer(extent, *extent.place.space, extent.place.address + inside, part);
    };
    if (!attempt() && !(owner_.pages_.Recover(extent) && attempt())) return false;
    offset += part.size();
    bytes = bytes.subspan(part.size());
  }
  return true;
}

bool Pin::Read(uint64_t offset, ByteSpan bytes) {
  RemoteMemory& memory = owner_.remote_memory_;
  return Access(offset, bytes,
                [&](const Extent& extent, AddressSpace& space, uint64_t address, ByteSpan part) {
                  return read_ahead_ && !extent.file ? memory.ReadAhead(space, address, part)
                                                     : memory.Read(space, address, part);
                });
}

// A write that waits cannot report that its process has ended.
bool Pin::Write(uint64_t offset, ByteView bytes) {
  RemoteMemory& memory = owner_.remote_memory_;
  return Access(
      offset, bytes,
      [&](const Extent& /*extent*/, AddressSpace& space, uint64_t address, ByteView part) {
        return write_behind_ && !space.ending ? memory.WriteBehind(space, address, part)
                                              : memory.Write(space, address, part);
      });
}

ProgramMemory::ProgramMemory(Findings& findings, RemoteMemory& remote_memory,
                             ProgramMemoryConfig config)
    : findings_(findings),
      remote_memory_(remote_memory),
      config_(std::move(config)),
      pages_(remote_memory, config_.processes),
      next_address_(config_.first_address) {}

Result<std::unique_ptr<Pin>> ProgramMemory::PinRange(const Syscall& syscall, uint64_t start,
                                                     uint64_t length, bool writable) {
  const uint64_t end = start + length;
  if (end < start || RoundUpToPage(end) < end)
    return Explained(EINVAL, "addr {:#x} and length {} run past the end of memory", start, length);
  std::shared_ptr<AddressSpace> space = SpaceOf(syscall);
  if (!space->memory.valid()) return Shortage(ENFILE);
  const uint64_t pages = PagesTouched(start, length);
  if (const Errno error = CheckLimit(syscall, *space, pages)) return error;
  const uint64_t first = start - start % kPageBytes;
  const auto areas = AreasToPin(syscall, first, RoundUpToPage(end), writable);
  if (!areas.ok()) return areas.error();
  // To fault these in would take all of the machine's memory, and then fail.
  if (pages > static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)))
    return Explained(ENOMEM, "length is {}, which is more than the machine's memory", length);
  syscall.NotePinned(first, pages * kPageBytes, writable);
  return std::make_unique<Pin>(*this, std::move(space), syscall.request().file, start, length,
                               *areas);
}

Result<std::unique_ptr<Pin>> ProgramMemory::PinFile(const Syscall& syscall, int descriptor,
                                                    uint64_t offset, uint64_t length) {
  const std::string name = syscall.NameOfFileAt(descriptor);
  if (name.empty()) return Explained(EBADF, "fd {} is not open", descriptor);
  const Descriptor file = name.starts_with("/memfd:") && !name.starts_with("/memfd:uverbs")
                              ? syscall.OpenFileAt(descriptor, O_RDWR)
                              : Descriptor();
  struct stat status{};
  if (fstat(file.get(), &status) != 0)
    return Explained(EINVAL, "fd {} is no dma-buf. On a process host, a memfd stands for one",
                     descriptor);
  const auto size = static_cast<uint64_t>(status.st_size);
  if (length == 0 || offset > size || length > size - offset)
    return Explained(EINVAL, "the {} bytes at offset {} do not lie within the buffer's {}", length,
                     offset, size);
  const uint64_t first = offset - offset % kPageBytes;
  const auto mapping =
      std::make_shared<os::Mapping>(file.get(), first, RoundUpToPage(offset + length) - first);
  if (!mapping->valid()) return Explained(EINVAL, "the buffer cannot be mapped for writing");
  const auto start = reinterpret_cast<uintptr_t>(mapping->bytes().data());
  const Area area{.start = start,
                  .end = start + mapping->bytes().size(),
                  .shared = true,
                  .offset = first,
                  .file = IdOf(file.get())};
  return std::make_unique<Pin>(*this, pages_.SpaceOf(getpid()), syscall.request().file,
                               start + (offset - first), length, std::vector{area}, mapping);
}

Result<std::unique_ptr<PagedRange>> ProgramMemory::WatchRange(const Syscall& syscall,
                                                              uint64_t start, uint64_t length) {
  if (start % kPageBytes + length == 0 || start > PagedRange::kLastAddress ||
      length > PagedRange::kLastAddress - start)
    return Explained(EINVAL,
                     "length is {}, so the range at {:#x} is empty or runs past the end of memory",
                     length, start);
  std::shared_ptr<AddressSpace> space = SpaceOf(syscall);
  if (!space->memory.valid()) return Shortage(ENFILE);
  const uint64_t first = start - start % kPageBytes;
  const uint64_t end = RoundUpToPage(start + length);
  config_.processes.watch(space->pid, first, end - first);
  return std::make_unique<PagedRange>(paged_, std::move(space), first, end);
}

Errno ProgramMemory::CheckLimit(const Syscall& syscall, const AddressSpace& space,
                                uint64_t pages) const {
  // That is where the supervisor keeps it.
  rlimit own{.rlim_cur = RLIM_INFINITY};
  prlimit(space.pid, RLIMIT_LOCKS, nullptr, &own);
  const uint64_t host_limit = config_.locked_memory_limit.value_or(RLIM_INFINITY);
  uint64_t limit = std::min<uint64_t>(own.rlim_cur, host_limit);
  const auto fits = [&] { return limit != 0 && space.pinned_pages + pages <= limit / kPageBytes; };
  if (!fits() && config_.may_lock_any(syscall)) limit = host_limit;
  if (limit != 0 && (pages == 0 || pages > UINT32_MAX))
    return Explained(EINVAL, "length is {}, and must be from 1 byte to 16 TiB", pages * kPageBytes);
  if (fits()) return 0;
  findings_.Record(kMemlockLimit, config_.host, 0,
                   "refused to pin {} for {}, which has {} pinned and a locked-memory limit of {}. "
                   "Raise the limit (ulimit -l), or register less at a time.",
                   ToString(Bytes(pages * kPageBytes)), CommandOf(space.pid),
                   ToString(Bytes(space.pinned_pages * kPageBytes)), ToString(Bytes(limit)));
  return limit == 0 ? Reported(EPERM) : Reported(ENOMEM);
}

bool ProgramMemory::PrepareFor(const Syscall& syscall) {
  const protocol::Request& request = syscall.request();
  const std::shared_ptr<AddressSpace> space =
      request.call == Call::kEnding ? pages_.SpaceOf(static_cast<pid_t>(request.target))
                                    : SpaceOf(syscall);
  pages_.SetTentative(request.tentative);
  switch (request.call) {
    case Call::kUnmapping:
      return pages_.Unmap(*space, request.address, request.size);
    case Call::kDiscarding:
      return pages_.DiscardPrivate(*space, request.address, request.size);
    case Call::kRemoving:
      return RemoveFromFiles(syscall);
    case Call::kTruncating:
      return pages_.RemoveFromFile({request.file, request.address}, request.size);
    case Call::kMoving:
      return pages_.Touches(*space, request.address, request.size);
    case Call::kSucceeded:
    case Call::kFailed:
      pages_.Conclude(/*succeeded=*/request.call == Call::kSucceeded);
      pages_.Move(*space, request.address, request.size, request.target);
      return true;
    default:
      PrepareForEnd(*space, /*keeps_descriptors=*/request.call == Call::kExecuting);
      return true;
  }
}

// Linux stops at the first area that is not shared for writing.
bool ProgramMemory::RemoveFromFiles(const Syscall& syscall) {
  const uint64_t start = syscall.request().address;
  const uint64_t end = start + syscall.request().size;
  bool any = false;
  for (const Area& area : ReadAreas(syscall.proc_directory(), "maps", start, end)) {
    if (!area.shared) break;
    const uint64_t first = std::max(start, area.start);
    any |= pages_.RemoveFromFile({area.file, area.offset + (first - area.start)},
                                 std::min(end, area.end) - first);
  }
  return any;
}

// Most contexts end with their process, and then no page need be kept. But one may be on its way
// through a socket, where it cannot be seen, so little memory is kept in any case.
void ProgramMemory::PrepareForEnd(AddressSpace& space, bool keeps_descriptors) {
  if (keeps_descriptors) space.reachable_by_id = false;
  const bool little = space.pinned_pages * kPageBytes <= kAlwaysKeptBytes;
  std::map<FileId, bool> contexts;
  std::set<const Extents*> outliving;
  for (const auto& [address, pin] : pins_) {
    const auto in_space = [&](const auto& entry) {
      return entry.second.place.space.get() == &space;
    };
    if (std::ranges::none_of(pin->extents_, in_space)) continue;
    const auto [context, fresh] = contexts.try_emplace(pin->context_);
    if (fresh)
      context->second =
          keeps_descriptors || little || pages_.OpenElsewhere(pin->context_, space.pid);
    if (context->second) outliving.insert(&pin->extents_);
  }
  pages_.PrepareForEnd(space, [&](const Extents& pin) { return outliving.contains(&pin); });
}

Pin* ProgramMemory::PinAt(pci::DmaAddress address, uint64_t size) {
  const auto holds = [&](const Pin* pin) {
    if (pin == nullptr || address < pin->address_) return false;
    const uint64_t offset = format_as(address) - format_as(pin->address_);
    return offset <= pin->length_ && size <= pin->length_ - offset;
  };
  if (const auto known = std::ranges::find_if(recent_, holds); known != recent_.end())
    return *known;
  const auto after = pins_.upper_bound(address);
  if (after == pins_.begin() || !holds(std::prev(after)->second)) return nullptr;
  std::shift_right(recent_.begin(), recent_.end(), 1);
  return recent_.front() = std::prev(after)->second;
}

std::vector<PinnedRange> ProgramMemory::PinsOf(pid_t process) const {
  std::vector<PinnedRange> ranges;
  for (const auto& [address, pin] : pins_) {
    if (pin->space_->pid == process) ranges.push_back({pin->start_, pin->length_, pin->region_});
  }
  return ranges;
}

void ProgramMemory::DelayWrites(Simulation& simulation, std::function<WriteDelay(size_t)> choose) {
  late_writes_.emplace(simulation, std::move(choose), std::bind_front(&ProgramMemory::Land, this));
}

// On PCIe, a read does not pass a write.
bool ProgramMemory::Read(pci::DmaAddress address, ByteSpan bytes) {
  LandWrites();
  if (PagedMemory::Claims(address)) {
    ++reads_;
    return paged_.Read(address, bytes);
  }
  Pin* pin = PinAt(address, bytes.size());
  if (pin == nullptr) return false;
  ++reads_;
  const uint64_t offset = format_as(address) - format_as(pin->address_);
  if (pin->region_ && observer_ != nullptr) observer_->OnRead(*pin, offset, bytes.size());
  const bool copied = pin->Read(offset, bytes);
  if (!copied) std::ranges::fill(bytes, 0);
  if (pin->region_) accesses_.Emit(false, pin->start_ + offset, bytes);
  return Conclude(*pin, offset, bytes.size(), copied);
}

// A write that may fail cannot wait, since the device must hear of that.
bool ProgramMemory::Write(pci::DmaAddress address, ByteView bytes) {
  if (late_writes_ && PinAt(address, bytes.size()) != nullptr)
    return late_writes_->Write(address, bytes);
  LandWrites();
  return Land(address, bytes);
}

bool ProgramMemory::Land(pci::DmaAddress address, ByteView bytes) {
  written_ = true;
  config_.announce();
  if (PagedMemory::Claims(address)) return paged_.Write(address, bytes);
  Pin* pin = PinAt(address, bytes.size());
  if (pin == nullptr) return false;
  const uint64_t offset = format_as(address) - format_as(pin->address_);
  accesses_.Emit(true, pin->start_ + offset, bytes);
  if (pin->region_ && observer_ != nullptr && observer_->OnWrite(*pin, offset, bytes)) return true;
  return Conclude(*pin, offset, bytes.size(), pin->Write(offset, bytes));
}

bool ProgramMemory::Conclude(Pin& pin, uint64_t offset, uint64_t size, bool copied) {
  if (copied && !pin.met_stale_) return true;
  const uint64_t address = pin.start_ + offset;
  if (copied) {
    findings_.Record(
        kStaleRegistration, config_.host, 0, Subject{.address = address},
        "used {} registered bytes at {:#x}, whose pages {} has since unmapped, remapped or "
        "discarded. A key means the old pages, which the program no longer sees. "
        "Deregister memory before it is freed.",
        size, address, CommandOf(pin.space_->pid));
    return true;
  }
  // Linux stops a dying program's queues before it frees their memory. Here the memory goes first,
  // so the queues are stopped now, and the device is not told of any failure.
  AddressSpace& space = *pin.last_extent_->place.space;
  if (space.Ended()) {
    const auto [held, fresh] = space.contexts_held_at_end.try_emplace(pin.context_);
    if (fresh) held->second = pages_.OpenElsewhere(pin.context_, space.pid);
    if (!held->second) {
      for (const auto& [bus_address, other] : pins_) {
        if (other->context_ == pin.context_ && other->on_lost_)
          std::exchange(other->on_lost_, {})();
      }
      return true;
    }
  }
  findings_.Record(
      kNeedsVm, config_.host, 0, Subject{.address = address},
      "cannot reach {} registered bytes at {:#x}, where Linux would have kept the pages. "
      "Their process has crashed, their file was truncated, or they are shared and were "
      "made read-only. If that matters, run the program with --vm.",
      size, address);
  return false;
}

}  // namespace weft::process
