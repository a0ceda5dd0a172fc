// Hooks for locks that make no system call. The seed may delay a thread at a mutex. A thread that
// wants a spin lock sleeps until that is free, since its holder may be parked whenever it looks.
#include <pthread.h>

#include "hostif/process/scheduler/preload/futex_calls.h"

namespace weft::preload {

WEFT_HOOK(int, pthread_mutex_lock, (pthread_mutex_t * mutex)) {
  if (Thread* thread = Scheduled()) thread->clock.PassLock();
  return WEFT_REAL(pthread_mutex_lock)(mutex);
}

WEFT_HOOK(int, pthread_mutex_unlock, (pthread_mutex_t * mutex)) {
  const int error = WEFT_REAL(pthread_mutex_unlock)(mutex);
  if (Thread* thread = Scheduled()) thread->clock.PassLock();
  return error;
}

WEFT_HOOK(int, pthread_spin_lock, (pthread_spinlock_t * lock)) {
  Thread* thread = Scheduled();
  if (thread == nullptr) return WEFT_REAL(pthread_spin_lock)(lock);
  while (WEFT_REAL(pthread_spin_trylock)(lock) != 0) {
    uint32_t& waiters = thread->clock.host().spin_lock_waiters;
    ++waiters;
    thread->clock.Block({.wake_on = kFutex,
                         .futex = reinterpret_cast<uintptr_t>(lock),
                         .bitset = FUTEX_BITSET_MATCH_ANY,
                         .shared = true});
    --waiters;
  }
  return 0;
}

WEFT_HOOK(int, pthread_spin_unlock, (pthread_spinlock_t * lock)) {
  const int error = WEFT_REAL(pthread_spin_unlock)(lock);
  Thread* thread = Scheduled();
  if (thread != nullptr && thread->clock.host().spin_lock_waiters != 0)
    WakeFutex(*thread, lock, 1, /*shared=*/true);
  return error;
}

}  // namespace weft::preload
