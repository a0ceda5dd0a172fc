#include "hostif/drivers/mlx5/uverbs/doorbells.h"

#include <array>
#include <atomic>
#include <cstring>

#include "model/devices/mlx5/layout/bar.h"
#include "model/devices/mlx5/layout/wqe.h"

namespace weft::process::mlx5 {
namespace {

namespace model = ::weft::mlx5;

constexpr uint32_t kWordOffset = 4;

// A page has four send registers of two halves each.
constexpr uint32_t kRegisterHalves = 8;

// With no more pages than this, all are read at each doorbell.
constexpr size_t kFewPages = 8;
// A page stays busy until this many reads have found no change.
constexpr uint32_t kBusyReads = 64;
// Reading all pages takes at most one part in this many of the time from the busy queues.
constexpr int kSweepShare = 6;

// A doorbell holds a queue's number, which is never zero for a program's queue.
uint64_t TakeDoorbell(const os::Mapping& uar, uint32_t offset) {
  std::atomic_ref word(*reinterpret_cast<uint64_t*>(&uar.bytes()[offset]));
  return word.load(std::memory_order_relaxed) != 0 ? word.exchange(0) : 0;
}

}  // namespace

Record::Record(Doorbells& doorbells, std::shared_ptr<Page> page, uint32_t offset)
    : doorbells_(doorbells),
      page_(std::move(page)),
      offset_(offset),
      entry_(page_->records.emplace(offset, this)) {}

Record::~Record() {
  Unwatch();
  page_->records.erase(entry_);
}

void Record::Watch(Queue queue, std::function<void(ByteView)> changed) {
  Unwatch();
  queue_ = queue;
  doorbells_.watched_[queue] = this;
  changed_ = std::move(changed);
  seen_ = 0;
  page_->bytes.clear();
}

void Record::Unwatch() {
  if (std::exchange(changed_, nullptr)) doorbells_.watched_.erase(queue_);
}

void Record::Poison() {
  constexpr uint32_t kPoison = UINT32_MAX;
  if (page_->pin->Write(page_->offset + offset_ + kWordOffset, BytesOf(kPoison))) seen_ = kPoison;
  page_->bytes.clear();
}

Result<std::unique_ptr<Record>> Doorbells::PinRecord(const Syscall& syscall, uint64_t address) {
  const auto offset = static_cast<uint32_t>(address % kPageBytes);
  if (offset + Record::kBytes > kPageBytes) return Malformed(EINVAL);
  std::erase_if(pages_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Record::Page>& known = pages_[{syscall.pid(), address - offset}];
  std::shared_ptr<Record::Page> page = known.lock();
  if (page == nullptr) {
    auto pin = memory_.PinRange(syscall, address - offset, kPageBytes, /*writable=*/true);
    if (!pin.ok()) return pin.error();
    known = page = std::make_shared<Record::Page>(std::move(*pin));
  }
  return std::unique_ptr<Record>(new Record(*this, std::move(page), offset));
}

std::unique_ptr<Record> Doorbells::RecordIn(std::shared_ptr<Pin> pin, uint64_t offset) {
  const auto inside = static_cast<uint32_t>(offset % kPageBytes);
  std::erase_if(pages_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Record::Page>& known = pages_[{0, format_as(pin->address()) + offset - inside}];
  std::shared_ptr<Record::Page> page = known.lock();
  if (page == nullptr)
    known = page = std::make_shared<Record::Page>(std::move(pin), offset - inside);
  return std::unique_ptr<Record>(new Record(*this, std::move(page), inside));
}

bool Doorbells::Poll(bool thoroughly) {
  const bool rung = TakeDoorbells();
  sweep_owed_ |= rung;
  if (!sweep_owed_) return false;
  const auto now = std::chrono::steady_clock::now();
  if (thoroughly || pages_.size() <= kFewPages || (now >= next_sweep_ && !virtual_clock_)) {
    Sweep();
    next_sweep_ = now + (std::chrono::steady_clock::now() - now) * kSweepShare;
  } else if (rung) {
    std::erase_if(busy_, [](const std::weak_ptr<Record::Page>& known) {
      const std::shared_ptr<Record::Page> page = known.lock();
      return page == nullptr || (!Read(*page) && --page->busy_reads == 0);
    });
  }
  return rung || !virtual_clock_;
}

bool Doorbells::TakeDoorbells() {
  bool rung = false;
  const auto note = [&](Record::Queue queue) {
    rung = true;
    if (const auto named = watched_.find(queue); named != watched_.end()) {
      MarkBusy(named->second->page_);
    }
  };
  for (const auto& [offset, uar] : uars_) {
    if (const uint64_t word = TakeDoorbell(uar, model::UarLayout::kArmCq)) {
      note({model::UarLayout::kArmCq, Get(BytesOf(word), model::CqDoorbell::kCq)});
    }
    for (uint32_t half = 0; half < kRegisterHalves; ++half) {
      if (const uint64_t word = TakeDoorbell(
              uar, model::UarLayout::kSend + half * model::UarLayout::kSendHalfBytes)) {
        note({model::UarLayout::kSend, Get(BytesOf(word), model::ControlSegment::kQueue)});
      }
    }
  }
  return rung;
}

void Doorbells::MarkBusy(const std::shared_ptr<Record::Page>& page) {
  if (std::exchange(page->busy_reads, kBusyReads) != 0) return;
  std::erase_if(busy_, [](const auto& known) { return known.expired(); });
  busy_.push_back(page);
}

void Doorbells::Sweep() {
  sweep_owed_ = false;
  for (const auto& [place, known] : pages_) {
    const std::shared_ptr<Record::Page> page = known.lock();
    if (page != nullptr && Read(*page)) MarkBusy(page);
  }
}

bool Doorbells::Read(Record::Page& page) {
  std::array<uint8_t, kPageBytes> bytes;
  const uint32_t used = page.records.rbegin()->first + Record::kBytes;
  if (!page.pin->Read(page.offset, ByteSpan(bytes).first(used))) return false;
  if (page.bytes.size() == used && memcmp(page.bytes.data(), bytes.data(), used) == 0) return false;
  page.bytes.assign(bytes.begin(), bytes.begin() + used);
  bool found = false;
  for (const auto& [offset, record] : page.records) {
    const ByteView word = ByteView(bytes).subspan(offset + kWordOffset, sizeof(uint32_t));
    const auto value = FromBytes<uint32_t>(word);
    if (!record->changed_ || std::exchange(record->seen_, value) == value) continue;
    record->changed_(word);
    found = true;
  }
  if (found && page.busy_reads != 0) page.busy_reads = kBusyReads;
  return found;
}

}  // namespace weft::process::mlx5
