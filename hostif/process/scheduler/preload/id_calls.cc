// Calls that take or give the id of a process or a thread. Programs see virtual ones.
#include <sys/prctl.h>

#include "hostif/process/scheduler/preload/call.h"

namespace weft::preload {
namespace {

// A user's id is never as high as a virtual one.
template <size_t... Arguments>
long WithRealIds(TrappedCall& call) {
  ((call[Arguments] = call.thread.RealId(call.Int(Arguments))), ...);
  return call.Run();
}

template <size_t... Arguments>
long GivingId(TrappedCall& call) {
  return call.thread.VirtualId(static_cast<pid_t>(WithRealIds<Arguments...>(call)));
}

long SetIdAddress(TrappedCall& call) {
  call.thread.clear_on_exit = call.At<pid_t>(0);
  return call.thread.slot->id;
}

long Control(TrappedCall& call) {
  // The preload has both.
  if (call.Int(0) == PR_SET_TSC || call.Int(0) == PR_SET_SYSCALL_USER_DISPATCH) return -EINVAL;
  return call.Int(0) == PR_SET_PTRACER && call.Int(1) > 0 ? WithRealIds<1>(call) : call.Run();
}

}  // namespace

void AddIdCalls() {
  Handle({SYS_getpid}, [](TrappedCall& call) -> long { return call.thread.slot->process; });
  Handle({SYS_gettid}, [](TrappedCall& call) -> long { return call.thread.slot->id; });
  Handle({SYS_set_tid_address}, SetIdAddress);
  Handle({SYS_prctl}, Control);
  Handle({SYS_getppid, SYS_getpgrp, SYS_setsid}, GivingId<>);
  Handle({SYS_getpgid, SYS_getsid}, GivingId<0>);
  Handle({SYS_sched_setparam, SYS_sched_getparam, SYS_sched_setscheduler, SYS_sched_getscheduler,
          SYS_sched_rr_get_interval, SYS_sched_setattr, SYS_sched_getattr, SYS_prlimit64,
          SYS_pidfd_open, SYS_process_vm_readv, SYS_process_vm_writev, SYS_migrate_pages,
          SYS_move_pages, SYS_get_robust_list},
         WithRealIds<0>);
  Handle({SYS_getpriority, SYS_setpriority, SYS_ioprio_get, SYS_ioprio_set, SYS_perf_event_open},
         WithRealIds<1>);
  Handle({SYS_setpgid, SYS_kcmp}, WithRealIds<0, 1>);
}

}  // namespace weft::preload
