#include "hostif/process/sanitizer/sanitizer.h"

#include <fcntl.h>

#include <atomic>

#include "hostif/process/uverbs/context.h"

namespace weft::process::sanitizer {
namespace {

constexpr size_t kMaxLoggedWrites = 1 << 14;
constexpr size_t kMaxFreed = 1 << 16;
constexpr Range kAllMemory{0, uint64_t{1} << 57};

template <typename T>
T ArgumentOf(const Syscall& syscall) {
  T argument{};
  return syscall.Read(syscall.request().address, MutableBytesOf(argument)) ? argument : T{};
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
    case Message::kSignalsAll: {
      const auto* qp = context ? context->Peek<uverbs::Qp>(ArgumentOf<uint32_t>(syscall)) : nullptr;
      return qp != nullptr && qp->signal_all ? 1 : 0;
    }
    case Message::kReport:
      RecordMistake(kernel_, located(ArgumentOf<Report>(syscall)));
      return 0;
    case Message::kFailed:
      AddFailedRequest(kernel_, located({.request = ArgumentOf<Posted>(syscall)}));
      return 0;
    case Message::kWrites:
      return ListWrites(syscall, *space);
    case Message::kMappingChange:
      return NextMappingChange(syscall, *space);
    case Message::kFreed: {
      pruner_.Prune(freed_, [](const auto& entry) { return entry.second.space.expired(); });
      if (freed_.size() == kMaxFreed) freed_.clear();
      const auto report = ArgumentOf<Report>(syscall);
      freed_.insert_or_assign({space.get(), report.request.range.start},
                              Freed{space, located(report)});
      return 0;
    }
    case Message::kAllocated:
      freed_.erase({space.get(), ArgumentOf<Range>(syscall).start});
      return 0;
    case Message::kHoldBack:
      held_.Add(*space, located({.request = ArgumentOf<Posted>(syscall)}));
      return 0;
    case Message::kDeliver:
      held_.Deliver(*space, ArgumentOf<Range>(syscall));
      return 0;
  }
  return -EINVAL;
}

int64_t Sanitizer::ListWrites(const Syscall& syscall, const AddressSpace& space) const {
  Writes list{.since = ArgumentOf<uint64_t>(syscall)};
  list.complete = list.since >= last_forgotten_;
  for (auto write = writes_.rbegin(); write != writes_.rend() && write->number > list.since;
       ++write) {
    if (write->space != &space) continue;
    list.complete &= list.count < Writes::kMax;
    if (!list.complete) break;
    list.ranges[list.count++] = write->range;
  }
  return Respond(syscall, list, 0);
}

int64_t Sanitizer::NextMappingChange(const Syscall& syscall, const AddressSpace& space) const {
  auto number = ArgumentOf<uint64_t>(syscall);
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
