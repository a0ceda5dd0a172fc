// What threads wait for, and what wakes them.
#include <algorithm>
#include <utility>

#include "hostif/process/scheduler/scheduler.h"

namespace weft::process::scheduler {
namespace {

using State = Thread::State;

// Two mappings of a file agree only in this much of an address. A waiter that is woken in error
// looks at its word, and waits again.
constexpr uint64_t kPageOffset = 4095;

}  // namespace

// A wait that goes on keeps its place among timers and in its futex's queue.
void Scheduler::BeginWait(Thread& thread) {
  const Wait wait = thread.slot.wait;
  if (thread.looking && !wait.again && !thread.process.tracer)
    NoteUnrepeatable(thread.host(), Unrepeatable::kInput, thread.real);
  CatchUp(thread);
  if (!wait.again && events_.active()) {
    const ThreadSlot& slot = thread.slot;
    events_.Add(hosts_[thread.host()].hooks.name, "thread {} waits{}, output digest {:x}",
                thread.id,
                slot.call_number >= 0 ? fmt::format(" in system call {}", slot.call_number) : "",
                slot.output_digest);
  }
  thread.wait = wait;
  if (!wait.again) thread.ticket = ++tickets_;
  if (wait.until == kNever || wait.idle || thread.process.tracer) {
    thread.deadline->Cancel();
    if (wait.idle && (wait.wake_on & kMemory) != 0) idle_looks_[{wait.until, thread.id}] = &thread;
  } else if (wait.until > now() &&
             (!thread.deadline->armed() || thread.deadline->when().value() != wait.until)) {
    thread.deadline->At(Picoseconds(wait.until));
  }
  // Those whom its turn has woken go first.
  EndTurn(thread, State::kWaiting);
  if (thread.state == State::kWaiting &&
      (thread.process.tracer ? !wait.repeats : wait.until <= now()))
    MakeReady(thread);
}

void Scheduler::Wake(Thread& thread, Picos when, WakeReason reason) {
  if (thread.state != State::kWaiting && thread.state != State::kReady) return;
  if (thread.woken != WakeReason::kFutex) thread.woken = reason;
  if (thread.state == State::kReady) return;
  when = std::max(when, thread.time);
  when <= now() || thread.process.tracer ? MakeReady(thread)
                                         : thread.deadline->NoLaterThan(Picoseconds(when));
}

void Scheduler::WakeAll(const Host& host, uint8_t wake_on, const Thread* except) {
  for (Thread* thread : host.threads) {
    if (thread != except && thread->state == State::kWaiting &&
        (thread->wait.wake_on & wake_on) != 0)
      Wake(*thread, now() + std::min(thread->wait.latency, kSecond));
  }
}

// The first thread that does not block the signal takes it.
void Scheduler::WakeForSignal(const Process& process) {
  for (Thread* thread : process.threads) {
    if (thread->state == State::kWaiting && (thread->wait.repeats || thread->wait.wake_on != 0))
      Wake(*thread, now());
  }
}

int64_t Scheduler::WakeFutex(const Thread& waker, uint64_t address, int64_t count, uint32_t bitset,
                             bool shared) {
  std::vector<Thread*> waiters;
  const auto collect = [&](const Host& host) {
    for (Thread* thread : host.threads) {
      const Wait& wait = thread->wait;
      const bool waits = thread->state == State::kWaiting || thread->state == State::kReady;
      if (!waits || (wait.wake_on & kFutex) == 0 || thread->woken == WakeReason::kFutex ||
          thread->answer || (wait.bitset & bitset) == 0) {
        continue;
      }
      if (thread->process.address_space == waker.process.address_space) {
        if (wait.futex == address) waiters.push_back(thread);
      } else if (shared && wait.shared && ((wait.futex ^ address) & kPageOffset) == 0) {
        Wake(*thread, waker.slot.time, WakeReason::kFutex);
      }
    }
  };
  shared ? void(std::ranges::for_each(hosts_, collect)) : collect(hosts_[waker.host()]);
  std::ranges::sort(waiters, {}, &Thread::ticket);
  waiters.resize(std::clamp<int64_t>(count, 0, std::ssize(waiters)));
  for (Thread* thread : waiters) Wake(*thread, waker.slot.time, WakeReason::kFutex);
  return std::ssize(waiters);
}

std::optional<Time> Scheduler::NextIdleLook() const {
  if (idle_looks_.empty()) return std::nullopt;
  return Picoseconds(idle_looks_.begin()->first.first);
}

bool Scheduler::HearsOutside() const {
  const auto listens = [](const Thread* thread) {
    return thread->state == State::kWaiting && (thread->wait.wake_on & kOutside) != 0;
  };
  return uses_network_ || has_unscheduled() || std::ranges::any_of(hosts_, [&](const Host& host) {
           return std::ranges::any_of(host.threads, listens);
         });
}

void Scheduler::LookOutside(const Time& wall_time, bool fully) {
  if (has_unscheduled()) {
    page_.now = now();
    ServeUnscheduled();
    WakeTracers();
  }
  if ((fully || has_unscheduled()) && CollectEnded() && !has_unscheduled())
    NoteUnrepeatable(0, Unrepeatable::kSignal);
  for (Host& host : hosts_) {
    if (has_unscheduled()) PollDoorbells(host, /*one_post=*/false);
    if (has_unscheduled() || uses_network_) host.hooks.poll_files(/*sockets_closed=*/fully);
    for (Thread* thread : host.threads) {
      if (thread->state != State::kWaiting || thread->woken || !thread->process.runnable())
        continue;
      const Wait& wait = thread->wait;
      if (has_unscheduled() && (wait.wake_on & kSharedFiles) != 0) {
        Wake(*thread, now());
      } else if (wait.repeats && thread->time <= now() &&
                 (fully || (wait.wake_on & kOutside) != 0)) {
        thread->slot.looked_at = wall_time.value();
        Wake(*thread, now(), WakeReason::kOutside);
      }
    }
  }
  memory_.EndTurn();
}

}  // namespace weft::process::scheduler
