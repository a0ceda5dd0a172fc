#include "hostif/process/sanitizer/sanitizer.h"

#include <fcntl.h>

#include <atomic>
#include <type_traits>

#include "hostif/process/uverbs/context.h"

namespace weft::process::sanitizer {
namespace {

constexpr size_t kMaxLoggedWrites = 1 << 14;
constexpr size_t kMaxFreed = 1 << 16;
constexpr Range kAllMemory{0, uint64_t{1} << 57};

// A caller that is killed during its call has no memory to read the argument from.
template <typename T, typename Handler>
int64_t WithArgument(const Syscall& syscall, Handler handle) {
  T argument{};
  if (!syscall.Read(syscall.request().address, MutableBytesOf(argument))) return -EFAULT;
  if constexpr (std::is_void_v<decltype(handle(argument))>) {
    handle(argument);
    return 0;
  } else {
    return handle(argument);
  }
}

template <typename T>
int64_t Respond(const Syscall& syscall, const T& response, int64_t result) {
  return syscall.Write(syscall.request().address, BytesOf(response)) ? result : -EFAULT;
}

}  // namespace

Sanitizer::Sanitizer(Kernel& kernel, const MappingChanges& changes)
    : kernel_(kernel), changes_(changes) {
  kernel.memory.SetObserver(this);
}

Errno Sanitizer::CreateCounters(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (!file.valid()) return errno;
  if (const Errno error = posix_fallocate(file.get(), 0, sizeof(Counters))) return error;
  counters_ = os::Mapping(file.get(), 0, sizeof(Counters));
  return counters_.valid() ? 0 : errno;
}

void Sanitizer::Publish(uint64_t Counters::* counter, uint64_t value) {
  if (!counters_.valid()) return;
  const std::atomic_ref shared(reinterpret_cast<Counters*>(counters_.bytes().data())->*counter);
  if (shared.load(std::memory_order_relaxed) != value) shared.store(value);
}

void Sanitizer::Poll() {
  held_.DeliverOverdue();
  Publish(&Counters::writes, writes_made_);
}

void Sanitizer::PublishMappingChanges() { Publish(&Counters::mapping_changes, changes_.count()); }

int64_t Sanitizer::Answer(const Syscall& syscall) {
  const std::shared_ptr<const AddressSpace> space = kernel_.memory.SpaceOf(syscall);
  const auto context = kernel_.files.Find<uverbs::Context>(syscall.request().file);
  const auto located = [&](const Report& report) {
    return LocatedReport(kernel_, syscall.pid(),
                         context != nullptr ? context->device().identity().place : kernel_.name,
                         report);
  };
  switch (static_cast<Message>(syscall.request().size)) {
    case Message::kSignalsAll:
      return WithArgument<uint32_t>(syscall, [&](uint32_t handle) {
        const auto* qp = context ? context->Peek<uverbs::Qp>(handle) : nullptr;
        return qp != nullptr && qp->signal_all ? 1 : 0;
      });
    case Message::kReport:
      return WithArgument<Report>(
          syscall, [&](const Report& report) { RecordMistake(kernel_, located(report)); });
    case Message::kFailed:
      return WithArgument<Posted>(syscall, [&](const Posted& request) {
        AddFailedRequest(kernel_, located({.request = request}));
      });
    case Message::kWrites:
      return WithArgument<uint64_t>(
          syscall, [&](uint64_t since) { return Respond(syscall, ListWrites(*space, since), 0); });
    case Message::kMappingChange:
      return WithArgument<uint64_t>(
          syscall, [&](uint64_t number) { return NextMappingChange(syscall, *space, number); });
    case Message::kFreed:
      return WithArgument<Report>(syscall, [&](const Report& report) {
        pruner_.Prune(freed_, [](const auto& entry) { return entry.second.space.expired(); });
        if (freed_.size() == kMaxFreed) freed_.clear();
        freed_.insert_or_assign({space.get(), report.request.range.start},
                                Freed{space, located(report)});
      });
    case Message::kAllocated:
      return WithArgument<Range>(syscall,
                                 [&](Range block) { freed_.erase({space.get(), block.start}); });
    case Message::kHoldBack:
      return WithArgument<Posted>(syscall, [&](const Posted& request) {
        held_.Add(*space, located({.request = request}));
      });
    case Message::kDeliver:
      return WithArgument<Range>(syscall, [&](Range range) { held_.Deliver(*space, range); });
  }
  return -EINVAL;
}

Writes Sanitizer::ListWrites(const AddressSpace& space, uint64_t since) const {
  Writes list{.since = since};
  list.complete = list.since >= last_forgotten_;
  for (auto write = writes_.rbegin(); write != writes_.rend() && write->number > list.since;
       ++write) {
    if (write->space != &space) continue;
    list.complete &= list.count < Writes::kMax;
    if (!list.complete) break;
    list.ranges[list.count++] = write->range;
  }
  return list;
}

int64_t Sanitizer::NextMappingChange(const Syscall& syscall, const AddressSpace& space,
                                     uint64_t number) const {
  // Any of its pages may have gone in the changes that are forgotten.
  if (number < changes_.complete_since())
    return Respond(syscall, MappingChange{.number = changes_.oldest(), .range = kAllMemory}, 1);
  for (number = std::max(number, changes_.oldest()); number < changes_.count(); ++number) {
    const MappingChanges::Change& change = changes_[number];
    if (change.space.lock().get() != &space) continue;
    MappingChange next{number + 1, change.unmapped, {change.start, change.length}};
    for (const uint64_t address :
         kernel_.stacks->ReturnAddressesOf(syscall.pid(), change.backtrace)) {
      if (next.stack.depth < Stack::kMaxDepth)
        next.stack.return_addresses[next.stack.depth++] = address;
    }
    return Respond(syscall, next, 1);
  }
  return Respond(syscall, number, 0);
}

void Sanitizer::CheckNotFreed(const Pin& pin, Range used, bool written) const {
  const auto after = freed_.lower_bound({&pin.space(), used.end()});
  if (after == freed_.begin()) return;
  const Freed& freed = std::prev(after)->second;
  if (freed.report.report.request.range.Overlaps(used) && freed.space.lock().get() == &pin.space())
    RecordUseOfFreed(kernel_, freed.report, used, written);
}

void Sanitizer::OnRead(Pin& pin, uint64_t offset, uint64_t size) {
  const Range range{pin.start() + offset, size};
  CheckNotFreed(pin, range, /*written=*/false);
  held_.Deliver(pin.space(), range);
}

bool Sanitizer::OnWrite(Pin& pin, uint64_t offset, ByteView bytes) {
  const Range range{pin.start() + offset, bytes.size()};
  CheckNotFreed(pin, range, /*written=*/true);
  ++writes_made_;
  LoggedWrite* last =
      writes_.empty() || writes_.back().space != &pin.space() ? nullptr : &writes_.back();
  if (last != nullptr && (last->range.end() == range.start || last->range.Contains(range))) {
    last->range.length = std::max(last->range.end(), range.end()) - last->range.start;
    last->number = writes_made_;
  } else {
    writes_.push_back({&pin.space(), range, writes_made_});
  }
  if (writes_.size() > kMaxLoggedWrites) {
    last_forgotten_ = writes_.front().number;
    writes_.pop_front();
  }
  return held_.Take(pin, offset, bytes);
}

void Sanitizer::OnUnpin(Pin& pin) { held_.Deliver(pin.space(), {pin.start(), pin.length()}); }

}  // namespace weft::process::sanitizer
