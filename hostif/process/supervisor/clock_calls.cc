// Calls that stop only on the virtual clock.
#include "hostif/process/supervisor/supervisor.h"

namespace weft::process::supervisor {
namespace {

void UseTimer(Supervisor& supervisor, const Trap& trap) {
  const bool on_file = trap.number() == SYS_timerfd_settime || trap.number() == SYS_timerfd_gettime;
  supervisor.simulator.Ask(trap,
                           RequestFor(protocol::Call::kTimer, trap,
                                      on_file ? trap.FileAt(trap.Int(0)).id : protocol::FileId{}),
                           [trap](const protocol::Order& reply, os::Descriptor given) {
                             if (given.valid()) return Give(trap, std::move(given), trap[1]);
                             reply.result == protocol::kNotMine ? trap.Continue()
                                                                : trap.Return(reply.result);
                           });
}

}  // namespace

Rules ClockRules() {
  // Through it, Linux would tell a program the real processor.
  Rules rules{{{SYS_rseq}, [](Supervisor& /*s*/, const Trap& trap) { trap.Return(-ENOSYS); }}};
  for (const int number :
       {SYS_alarm, SYS_setitimer, SYS_getitimer, SYS_timer_create, SYS_timer_settime,
        SYS_timer_gettime, SYS_timer_getoverrun, SYS_timer_delete, SYS_timerfd_create,
        SYS_timerfd_settime, SYS_timerfd_gettime}) {
    rules.push_back({{number}, UseTimer});
  }
  return rules;
}

}  // namespace weft::process::supervisor
