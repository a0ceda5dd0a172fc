#include "hostif/process/scheduler/preload/thread_clock.h"

#include <algorithm>
#include <utility>

#include "hostif/process/scheduler/preload/thread.h"

namespace weft::preload {
namespace {

// A loop that waits gives up its turn for one part in so many of its wait so far. A write wakes it
// on time, but it may overshoot a deadline by that much.
constexpr Picos kReadingShare = 32;
constexpr Picos kPollingShare = 16;
constexpr Picos kClocklessShare = 2;
constexpr Picos kSpinningShare = 256;
// The bounds of that, for a loop that reads a clock and for one that does not.
constexpr Picos kMinLead = 100 * kNanosecond;
constexpr Picos kMinWait = 4 * kMicrosecond;
constexpr Picos kMaxWait = kMillisecond;

// In a long wait, polls and readings cost more, so that fewer are needed.
constexpr Picos kPollsAtCost = 1 << 10;
constexpr Picos kReadingsAtCost = 1 << 16;
constexpr Picos kLongestStep = kMicrosecond;
// A loop that has read a clock for so long waits for a deadline, and takes longer steps yet.
constexpr Picos kLongWait = 16 * kSecond;

// So many empty polls or readings in a row make a loop.
constexpr uint32_t kPollsInLoop = 4;
constexpr uint32_t kReadingsInLoop = 32;
// Or time would stand still for a loop that waits for a file to appear, or for its processor time.
constexpr uint32_t kFreeCalls = 10'000;
constexpr Picos kCallCost = 10 * kMicrosecond;
// The seed may delay a thread at so many locks in a row. Later ones leave a spin unchanged.
constexpr uint32_t kLocksWithDelays = 64;

}  // namespace

void ThreadClock::Start(Thread& thread) {
  *this = {};
  thread_ = &thread;
  slot_ = thread.slot;
  host_ = &clock_page->hosts[Host()->host];
  Enter();
  Progress();
}

void ThreadClock::Enter() {
  thread_->trace.kind = TraceKind::kNone;
  slot_->calls.store(slot_->calls.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  // Time that has passed in a system call was not spent in a loop.
  const Picos passed = std::max(slot_->time, clock_page->now) - slot_->time;
  slot_->time += passed;
  idle_since_ += passed;
  if (device_events_ == host_->device_events) return;
  spin_.laps_owed += host_->device_events - std::exchange(device_events_, host_->device_events);
  idle_since_ = slot_->time;
  empty_polls_ = readings_ = 0;
  polls_are_pure_ = polls_traced_ = false;
}

void ThreadClock::Progress() {
  idle_since_ = slot_->time;
  prepaid_ = 0;
  empty_polls_ = readings_ = locks_ = 0;
  polls_are_pure_ = polls_traced_ = false;
  spin_.site = 0;
  slot_->effects |= kProgress;
}

void ThreadClock::Charge(Picos cost) {
  cost += std::exchange(poll_debt_, 0);
  slot_->time += cost;
  processor_time_ += cost;
}

Picos ThreadClock::StepCost(Picos cost, Picos steps_at_cost) const {
  return std::max({cost, kNanosecond, std::min(idle_for() / steps_at_cost, kLongestStep)});
}

Picos ThreadClock::Now() {
  Enter();
  Charge(0);
  return slot_->time = std::max(slot_->time, host_->last_reading);
}

Picos ThreadClock::Read() {
  Enter();
  // A polling loop with a deadline. The simulator goes first, so that writes are seen on time.
  const bool polling = empty_polls_ >= kPollsInLoop;
  if (polling && poll_debt_ != 0) {
    const Picos most = idle_for() > kLongWait ? kLongWait / kSpinningShare : kMaxWait;
    AwaitWrite(std::max(poll_debt_, std::clamp(idle_for() / kPollingShare, 2 * kMinLead, most)),
               costs().poll);
  }
  Now();
  Charge(idle_for() > kLongWait ? std::min(idle_for() / kReadingsAtCost, kMaxWait)
                                : StepCost(costs().read_clock, kReadingsAtCost));

  // A thread that runs ahead makes the clock jump for the others that read it.
  const bool shared = std::exchange(host_->reader, slot_->id) != slot_->id;
  const Picos lead = std::clamp(polling || shared ? 0 : idle_for() / kReadingShare, kMinLead,
                                idle_for() > kLongWait ? kSecond : kMaxWait);
  if (slot_->time > std::min(clock_page->now + lead, host_->next_deadline)) {
    const Picos written_before = host_->written_at;
    Park();
    if (!polling && host_->written_at != written_before)
      slot_->time = std::max(slot_->time, host_->written_at + costs().notice_write);
  }
  if (!polling && ++readings_ == kReadingsInLoop << std::min(vain_traces_, 16U))
    wanted_trace_ = TraceKind::kClockReads;
  if (slot_->unscheduled) return slot_->time;
  return host_->last_reading = std::max(host_->last_reading, slot_->time);
}

Picos ThreadClock::ReadProcessorTime() {
  Enter();
  return processor_time_ += kCallCost;
}

void ThreadClock::Spend(Picos cost) {
  DelayPoint(kDataPathSteps);
  Charge(cost - std::min(cost, prepaid_));
  Progress();
  slot_->polls = false;
  free_calls_ = spin_.laps_owed = 0;
  if (slot_->time > clock_page->now + kMinWait) Park();
}

// The device must find the last doorbell before this one replaces it.
void ThreadClock::BeforePost(Picos cost) {
  DelayPoint(kDataPathSteps);
  if ((slot_->effects & kPosted) != 0) Park();
  Charge(cost);
}

void ThreadClock::AfterPost() {
  Progress();
  free_calls_ = spin_.laps_owed = 0;
  slot_->posted_at = slot_->time;
  slot_->effects |= kPosted;
  DelayPoint(kDataPathSteps);
}

void ThreadClock::Sync() {
  Now();
  if ((slot_->effects & kPosted) != 0) Park();
  Park();
}

void ThreadClock::EnterCall() {
  Enter();
  Charge(++free_calls_ > kFreeCalls && free_calls_ % (kMaxWait / kCallCost) == 0 ? kMaxWait : 0);
  if (slot_->time > clock_page->horizon || (slot_->effects & kPosted) != 0) Park();
  slot_->called_at = slot_->time;
}

void ThreadClock::NoteEffects(uint8_t effects) {
  if ((effects & kProgress) != 0) Progress();
  slot_->effects |= effects;
}

void ThreadClock::PollEmpty() {
  // The trace must see laps that are all alike.
  if (thread_->trace.kind == TraceKind::kPolls) return;
  Enter();
  ++empty_polls_;
  prepaid_ = 0;
  slot_->polls = true;
  if (polls_are_pure_) return AwaitWrite(idle_for() / kSpinningShare, costs().poll, /*idle=*/true);
  poll_debt_ += StepCost(costs().poll, kPollsAtCost);
  if (poll_debt_ < std::clamp(idle_for() / kClocklessShare, kMinWait, kMaxWait)) return;
  AwaitWrite(poll_debt_, costs().poll);
  if (idle_for() / kSpinningShare > kMaxWait && !std::exchange(polls_traced_, true))
    wanted_trace_ = TraceKind::kPolls;
}

void ThreadClock::Yield() {
  Enter();
  ++empty_polls_;
  free_calls_ = 0;
  // A system call is slow to simulate, so a loop of them takes longer steps than polls do.
  const Picos step = std::clamp(idle_for() / kReadingShare, kNanosecond, kCallCost);
  AwaitWrite(poll_debt_ + std::max(step, costs().poll), costs().poll);
  // For a loop that goes on to read a clock.
  poll_debt_ = 1;
}

void ThreadClock::PassSpin(const SpinSite& site, bool goes_on, uint64_t digest) {
  Enter();
  const bool same_loop = goes_on && spin_.site == site.address;
  if (same_loop && ++spin_.passes % site.passes != 0) return;
  if (!same_loop || (!site.counts && spin_.digest != digest)) {
    const uint64_t laps_owed = spin_.laps_owed;
    Spend(costs().poll);
    spin_ = {.site = goes_on ? site.address : 0, .digest = digest, .laps_owed = laps_owed};
    return;
  }
  if (spin_.laps_owed != 0) {
    --spin_.laps_owed;
    return;
  }
  const Picos span = std::max(idle_for() / kSpinningShare, kMinWait);
  const Picos written_before = host_->written_at;
  AwaitWrite(span, costs().notice_write, /*idle=*/span > kMaxWait);
  if (host_->written_at != written_before)
    slot_->time = std::max(slot_->time, host_->written_at + costs().notice_write);
  prepaid_ = costs().poll;
}

void ThreadClock::Preempt() {
  const Picos written_before = host_->written_at;
  slot_->effects |= kProgress;
  AwaitWrite(kMaxWait, costs().notice_write);
  if (host_->written_at != written_before)
    slot_->time = std::max(slot_->time, host_->written_at + costs().notice_write);
}

WakeReason ThreadClock::Block(const Wait& wait) {
  // A look that finds nothing may come at any moment, and must not put off the next wake.
  if (!wait.again) {
    Now();
    Progress();
  }
  const Picos before = slot_->time;
  // A loop may nap between its polls.
  slot_->polls &= wait.wake_on == 0;
  const WakeReason reason = Ask(wait);
  if (slot_->time != before) free_calls_ = 0;
  return reason;
}

void ThreadClock::CatchUp(Picos time) {
  slot_->time = std::max(slot_->time, time);
  Park();
}

void ThreadClock::DelayPoint(uint32_t steps) {
  Enter();
  if (!TakeSteps(slot_->steps_until_delay, steps)) return;
  if (const Picos delay = thread_->Ask(Request::kDelay))
    Block({.until = Now() + delay, .exact = true});
}

void ThreadClock::PassLock() {
  if (slot_->steps_until_delay == 0 || locks_ == kLocksWithDelays) return;
  ++locks_;
  DelayPoint(kDataPathSteps);
}

void ThreadClock::Park() { Ask({.until = slot_->time}); }

void ThreadClock::AwaitWrite(Picos span, Picos latency, bool idle) {
  poll_debt_ = 0;
  const Picos start = slot_->time;
  const Picos written_before = host_->written_at;
  Ask({.until = SaturatingSum(start, span), .wake_on = kMemory, .idle = idle, .latency = latency});
  processor_time_ += slot_->time - start;
  prepaid_ = host_->written_at != written_before
                 ? slot_->time - std::clamp(host_->written_at, start, slot_->time)
                 : 0;
}

WakeReason ThreadClock::Ask(const Wait& wait) {
  slot_->wait = wait;
  const auto reason = static_cast<WakeReason>(thread_->Ask(Request::kWait));
  slot_->time = std::max(slot_->time, clock_page->now);
  return reason;
}

}  // namespace weft::preload
