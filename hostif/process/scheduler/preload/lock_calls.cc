// Calls that wait for a file's lock, a System V semaphore or a message queue. A process outside the
// fabric may use these too.
#include <sys/file.h>
#include <sys/msg.h>
#include <sys/sem.h>

#include "hostif/process/scheduler/preload/call.h"

namespace weft::preload {
namespace {

// The call's arguments have been changed so that it fails with `busy` where it would wait.
long Retry(TrappedCall& call, bool waits, long busy, bool restarts, Picos deadline = kNever) {
  call.thread.clock.DelayPoint();
  Waiter waiter(call, {.until = deadline, .wake_on = kSharedFiles | kOutside}, restarts);
  long result = 0;
  while ((result = call.Run()) == busy) {
    if (!waits) return call.thread.clock.Yield(), result;
    if (const long end = waiter.Next()) return end == -ETIMEDOUT ? busy : end;
  }
  call.thread.clock.NoteEffects(kUsedSharedFiles | kProgress);
  return result;
}

template <size_t Argument, int Flag, int Busy, bool Restarts>
long RetryWithFlag(TrappedCall& call) {
  const bool waits = (call[Argument] & Flag) == 0;
  call[Argument] |= Flag;
  return Retry(call, waits, -Busy, Restarts);
}

long ControlFile(TrappedCall& call) {
  Thread& thread = call.thread;
  const int command = call.Int(1);
  const bool waits = command == F_SETLKW || command == F_OFD_SETLKW;
  if (waits) call[1] = command == F_SETLKW ? F_SETLK : F_OFD_SETLK;
  if (call.Int(1) == F_SETLK || call.Int(1) == F_OFD_SETLK)
    return Retry(call, waits, -EAGAIN, /*restarts=*/true);

  f_owner_ex owner{};
  if (command == F_SETOWN) call[2] = thread.RealId(call.Int(2));
  if (command == F_SETOWN_EX && IsMapped(call.At<void>(2))) {
    owner = {call.At<f_owner_ex>(2)->type, thread.RealId(call.At<f_owner_ex>(2)->pid)};
    call[2] = reinterpret_cast<uintptr_t>(&owner);
  }
  const long result = call.Run();
  if (result == 0 && (command == F_GETLK || command == F_GETOWN_EX)) {
    pid_t& id = command == F_GETLK ? call.At<struct flock>(2)->l_pid : call.At<f_owner_ex>(2)->pid;
    id = thread.VirtualId(id);
  }
  return result;
}

long ChangeSemaphores(TrappedCall& call) {
  static constexpr timespec kAtOnce{};
  const auto* span = call.number == SYS_semtimedop ? call.At<const timespec>(3) : nullptr;
  if (const long error = span != nullptr ? CheckTime(span) : 0) return error;
  if (!IsMapped(call.At<void>(1))) return -EFAULT;
  const bool waits = (call.At<sembuf>(1)->sem_flg & IPC_NOWAIT) == 0;
  call.number = SYS_semtimedop;
  call[3] = reinterpret_cast<uintptr_t>(&kAtOnce);
  return Retry(call, waits, -EAGAIN, /*restarts=*/false, DeadlineAfter(call, span));
}

long UseQueue(TrappedCall& call) {
  static constexpr timespec kLongAgo{};
  const auto* end = call.At<const timespec>(4);
  if (const long error = end != nullptr ? CheckTime(end) : 0) return error;
  call[4] = reinterpret_cast<uintptr_t>(&kLongAgo);
  return Retry(call, /*waits=*/true, -ETIMEDOUT, /*restarts=*/true,
               end != nullptr ? ToPicos(*end, kRealtimeSeconds) : kNever);
}

long ControlObject(TrappedCall& call) {
  call.thread.clock.NoteEffects(kUsedSharedFiles);
  return call.Run();
}

}  // namespace

void AddLockCalls() {
  Handle({SYS_flock}, RetryWithFlag<1, LOCK_NB, EWOULDBLOCK, true>);
  Handle({SYS_fcntl}, ControlFile);
  Handle({SYS_msgsnd}, RetryWithFlag<3, IPC_NOWAIT, EAGAIN, false>);
  Handle({SYS_msgrcv}, RetryWithFlag<4, IPC_NOWAIT, ENOMSG, false>);
  Handle({SYS_semop, SYS_semtimedop}, ChangeSemaphores);
  Handle({SYS_semctl, SYS_msgctl}, ControlObject);
  Handle({SYS_mq_timedsend, SYS_mq_timedreceive}, UseQueue);
}

}  // namespace weft::preload
