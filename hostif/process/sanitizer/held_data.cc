#include "hostif/process/sanitizer/held_data.h"

#include "hostif/process/finding_kinds.h"

namespace weft::process::sanitizer {
namespace {

using std::chrono::milliseconds;

constexpr size_t kMaxBuffers = 1 << 16;
constexpr uint64_t kMaxBytes = 64 << 20;
// A program that spins, or sleeps between its looks, for so long is taken to poll the memory.
constexpr milliseconds kMaxProcessorTime{50};
constexpr milliseconds kMaxTime{1500};
constexpr milliseconds kLookPeriod{10};
constexpr milliseconds kWorthRemark{5};

}  // namespace

void HeldData::Add(const AddressSpace& space, LocatedReport request) {
  const Range range = request.report.request.range;
  Deliver(space, range);
  if (buffers_.size() < kMaxBuffers)
    buffers_.try_emplace({&space, range.start}, Held{.request = std::move(request)});
}

HeldData::Buffers::iterator HeldData::FirstOverlapping(const AddressSpace& space, Range range) {
  const auto overlaps = [&](Buffers::iterator buffer) {
    return buffer != buffers_.end() && buffer->first.first == &space &&
           buffer->second.range().Overlaps(range);
  };
  const auto after = buffers_.upper_bound({&space, range.start});
  if (after != buffers_.begin() && overlaps(std::prev(after))) return std::prev(after);
  return overlaps(after) ? after : buffers_.end();
}

bool HeldData::Take(Pin& pin, uint64_t offset, ByteView bytes) {
  const Range range{pin.start() + offset, bytes.size()};
  const auto buffer = FirstOverlapping(pin.space(), range);
  if (buffer == buffers_.end() || !buffer->second.range().Contains(range) || bytes_ > kMaxBytes) {
    // The program may take this write as the sign that those before it have landed.
    for (const Key& key : std::vector(filled_)) {
      if (key.first == &pin.space()) Deliver(buffers_.find(key));
    }
    Deliver(pin.space(), range);
    return false;
  }
  Held& held = buffer->second;
  if (held.writes.empty()) {
    filled_.push_back(buffer->first);
    held.since = kernel_.time_of_day();
    held.processor_time = kernel_.processor_time(pin.space().pid);
    if (kernel_.virtual_clock)
      look_.NoLaterThan(kernel_.simulation.now() + Milliseconds(kLookPeriod.count()));
  }
  held.writes.push_back({&pin, offset, {bytes.begin(), bytes.end()}});
  bytes_ += bytes.size();
  return true;
}

HeldData::Buffers::iterator HeldData::Deliver(Buffers::iterator buffer) {
  Held& held = buffer->second;
  for (const Write& write : held.writes) {
    // The process may have ended.
    static_cast<void>(write.pin->Write(write.offset, write.bytes));
    bytes_ -= write.bytes.size();
  }
  const std::chrono::nanoseconds time = kernel_.time_of_day() - held.since;
  if (std::erase(filled_, buffer->first) != 0 && time > (longest_ ? longest_->first : kWorthRemark))
    longest_.emplace(time, std::move(held.request));
  return buffers_.erase(buffer);
}

void HeldData::Deliver(const AddressSpace& space, Range range) {
  for (Buffers::iterator buffer; (buffer = FirstOverlapping(space, range)) != buffers_.end();)
    Deliver(buffer);
}

void HeldData::DeliverOverdue() {
  if (filled_.empty()) return;
  if (kernel_.virtual_clock) look_.After(Milliseconds(kLookPeriod.count()));
  const std::chrono::nanoseconds now = kernel_.time_of_day();
  if (now < next_look_) return;
  next_look_ = now + kLookPeriod;
  for (const Key& key : std::vector(filled_)) {
    const auto buffer = buffers_.find(key);
    if (now - buffer->second.since < kMaxTime &&
        kernel_.processor_time(key.first->pid) - buffer->second.processor_time <
            kMaxProcessorTime) {
      continue;
    }
    Deliver(buffer);
    kernel_.announce();
  }
}

void HeldData::RemarkOnLongest() {
  if (!longest_) return;
  const auto& [time, request] = *longest_;
  kernel_.simulation.findings().RecordWithStacks(
      kDataHeldBack, request.device, 0, {},
      fmt::format(
          "had the data of {} {} ms before its buffer got it, since the sanitizer waits for "
          "the poll of the completion. Until then the buffer showed its old bytes.",
          NameOf(request.report.request.work), std::chrono::ceil<milliseconds>(time).count()),
      [this] { return std::vector{kernel_.stacks->Describe("posted", longest_->second.posted)}; });
}

}  // namespace weft::process::sanitizer
