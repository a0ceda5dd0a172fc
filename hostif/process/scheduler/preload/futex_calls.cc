// Futexes. The scheduler keeps the queues, so Linux never sees one.
#include "hostif/process/scheduler/preload/futex_calls.h"

#include <climits>

#include "hostif/process/scheduler/preload/call.h"

namespace weft::preload {
namespace {

// Since Linux 5.16 and 6.7. Programs do without them on older kernels.
constexpr int kFutexWaitv = 449;
constexpr int kFutexWake = 454;
constexpr int kFutexWait = 455;
constexpr int kFutexRequeue = 456;

bool IsShared(const TrappedCall& call) { return (call.Int(1) & FUTEX_PRIVATE_FLAG) == 0; }

// Zero, or a negated errno.
long CheckWord(const uint32_t* word) {
  const auto address = reinterpret_cast<uintptr_t>(word);
  if (address % sizeof *word != 0) return -EINVAL;
  return IsMapped(Pointer<void>(address & ~uintptr_t{7})) ? 0 : -EFAULT;
}

long FindDeadline(TrappedCall& call, int command, Picos& deadline) {
  const auto* time = call.At<const timespec>(3);
  if (time == nullptr) return 0;
  if (const long error = CheckTime(time)) return error;
  const bool realtime = (call[1] & FUTEX_CLOCK_REALTIME) != 0 || command == FUTEX_LOCK_PI;
  deadline = command == FUTEX_WAIT ? DeadlineAfter(call, time)
                                   : ToPicos(*time, realtime ? kRealtimeSeconds : kUptimeSeconds);
  return 0;
}

long WaitWhile(TrappedCall& call, uint32_t value, uint32_t bitset, Picos deadline) {
  if (*call.At<uint32_t>(0) != value) return -EAGAIN;
  Waiter waiter(call,
                {.until = deadline,
                 .wake_on = kFutex,
                 .futex = call[0],
                 .bitset = bitset,
                 .shared = IsShared(call)},
                /*restarts=*/deadline == kNever);
  if (waiter.left() == 0) call.thread.clock.Yield();
  long end = 0;
  // A thread that takes no turns can miss its wake-up.
  const auto missed = [&] {
    return call.thread.slot->unscheduled && *call.At<uint32_t>(0) != value;
  };
  while (end == 0 && waiter.reason() != WakeReason::kFutex && !missed()) end = waiter.Next();
  return end;
}

// The word holds its owner's id. No priority is inherited, since each thread has its own core.
long LockWithOwner(TrappedCall& call, bool waits, Picos deadline) {
  uint32_t& word = *call.At<uint32_t>(0);
  const auto own = static_cast<uint32_t>(call.thread.slot->id);
  while ((word & FUTEX_TID_MASK) != 0) {
    if ((word & FUTEX_TID_MASK) == own) return -EDEADLK;
    if (!waits) return -EAGAIN;
    const long end = WaitWhile(call, word |= FUTEX_WAITERS, FUTEX_BITSET_MATCH_ANY, deadline);
    if (end != 0) return end == -ETIMEDOUT ? end : kRestart;
  }
  word |= own;
  return 0;
}

long UnlockWithOwner(TrappedCall& call) {
  uint32_t& word = *call.At<uint32_t>(0);
  if ((word & FUTEX_TID_MASK) != static_cast<uint32_t>(call.thread.slot->id)) return -EPERM;
  word = 0;
  WakeFutex(call.thread, &word, INT_MAX, IsShared(call));
  return 0;
}

long Futex(TrappedCall& call) {
  Thread& thread = call.thread;
  const auto* word = call.At<const uint32_t>(0);
  const int command = call.Int(1) & FUTEX_CMD_MASK;
  const bool has_bitset = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
  const uint32_t bitset = has_bitset ? call[5] : FUTEX_BITSET_MATCH_ANY;
  if (bitset == 0) return -EINVAL;
  thread.clock.DelayPoint();
  if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET)
    return WakeFutex(thread, word, call.Int(2), IsShared(call), bitset);
  if (const long error = CheckWord(word)) return error;
  Picos deadline = kNever;
  switch (command) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
      if (const long error = FindDeadline(call, command, deadline)) return error;
      return WaitWhile(call, call[2], bitset, deadline);
    // A waiter must allow for a wake-up without cause, so these wake all. Linux changes the word.
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
    case FUTEX_WAKE_OP:
      if (const long result = call.Run(); result < 0) return result;
      if (command == FUTEX_WAKE_OP) WakeFutex(thread, call.At<void>(4), INT_MAX, IsShared(call));
      return WakeFutex(thread, word, INT_MAX, IsShared(call));
    case FUTEX_LOCK_PI:
    case FUTEX_LOCK_PI2:
      if (const long error = FindDeadline(call, command, deadline)) return error;
      return LockWithOwner(call, /*waits=*/true, deadline);
    case FUTEX_TRYLOCK_PI:
      return LockWithOwner(call, /*waits=*/false, deadline);
    case FUTEX_UNLOCK_PI:
      return UnlockWithOwner(call);
    default:
      return -ENOSYS;
  }
}

}  // namespace

long WakeFutex(Thread& thread, const volatile void* word, int count, bool shared, uint32_t bitset) {
  const long woken = thread.Ask(Request::kWakeFutex, reinterpret_cast<uintptr_t>(word),
                                count < 1 ? 1 : count, bitset, shared ? 1 : 0);
  // They go first, or a thread that takes a lock again at once would keep it for ever.
  if (woken != 0) thread.clock.Block({.until = thread.clock.Now()});
  return woken;
}

// Linux would do this, but it knows the owner by its real id.
void ReleaseRobustLocks(Thread& thread) {
  robust_list_head* head = nullptr;
  size_t size = 0;
  Raw(SYS_get_robust_list, 0, &head, &size);
  if (!IsMapped(head)) return;
  const auto next_of = [](const robust_list* entry) {
    return Pointer<robust_list>(reinterpret_cast<uintptr_t>(entry->next) & ~uintptr_t{1});
  };
  const robust_list* next = next_of(&head->list);
  for (int left = ROBUST_LIST_LIMIT; left != 0 && next != &head->list && IsMapped(next); --left) {
    auto* word = Pointer<uint32_t>(reinterpret_cast<uintptr_t>(next) + head->futex_offset);
    next = next_of(next);
    if (CheckWord(word) != 0 || (*word & FUTEX_TID_MASK) != static_cast<uint32_t>(thread.slot->id))
      continue;
    *word = (*word & FUTEX_WAITERS) | FUTEX_OWNER_DIED;
    WakeFutex(thread, word, 1, /*shared=*/true);
  }
}

void AddFutexCalls() {
  Handle({SYS_futex}, Futex);
  Handle({kFutexWaitv, kFutexWake, kFutexWait, kFutexRequeue},
         [](TrappedCall& /*call*/) -> long { return -ENOSYS; });
}

}  // namespace weft::preload
