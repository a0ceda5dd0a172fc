#include "hostif/process/scheduler/preload/call.h"

#include "hostif/process/scheduler/preload/signals.h"
#include "hostif/process/scheduler/preload/traps.h"

namespace weft::preload {
namespace {

constexpr size_t kNumbers = 512;
CallHandler handlers[kNumbers];

}  // namespace

void Handle(std::initializer_list<int> numbers, CallHandler handler) {
  for (const int number : numbers) handlers[number] = handler;
}

long RunPlain(TrappedCall& call) {
  const long result = call.Run();
  call.thread.clock.NoteEffects(kUsedFiles);
  return result;
}

void OnSystemCall(Thread& thread, ucontext_t& context) {
  constexpr greg_t kInstructionBytes = 2;
  greg_t* registers = context.uc_mcontext.gregs;
  TrappedCall call{.thread = thread, .context = context, .number = registers[REG_RAX]};
  ThreadSlot& slot = *thread.slot;
  for (size_t i = 0; const int name : {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9}) {
    slot.call_arguments[i] = call[i] = registers[name];
    ++i;
  }
  slot.call_number = call.number;
  thread.clock.EnterCall();
  const CallHandler handler =
      static_cast<size_t>(call.number) < kNumbers ? handlers[call.number] : nullptr;
  const long result = handler != nullptr ? handler(call) : RunPlain(call);
  if (result == kRestart) {
    registers[REG_RIP] -= kInstructionBytes;
  } else {
    registers[REG_RAX] = result;
  }
  if (thread.slot != nullptr) thread.slot->call_number = -1;
}

// Linux reads the set before it looks at what to do with it.
bool IsMapped(const void* address) {
  return address != nullptr &&
         Raw(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(SignalSet)) != -EFAULT;
}

long CheckTime(const timespec* time) {
  if (!IsMapped(time)) return -EFAULT;
  return IsValid(*time) ? 0 : -EINVAL;
}

Waiter::~Waiter() {
  ThreadClock& clock = call_.thread.clock;
  if (reason_ == WakeReason::kOutside) clock.CatchUp(call_.thread.slot->looked_at);
  if (!wait_.again) return;
  clock.NoteEffects(kProgress);
  clock.DelayPoint();
}

long Waiter::UseMask(const SignalSet* mask) {
  if (mask == nullptr) return 0;
  if (!IsMapped(mask)) return -EFAULT;
  mask_ = *mask & ~kReservedSignals;
  return 0;
}

long Waiter::Next() {
  Thread& thread = call_.thread;
  if (const Interruption signal = PendingInterruption(thread, mask_);
      signal != Interruption::kNone) {
    if (mask_ != call_.mask()) {
      thread.to_restore = {call_.context.uc_mcontext.gregs[REG_RSP], call_.mask()};
      call_.mask() = mask_;
    }
    return signal == Interruption::kNoHandler || (signal == Interruption::kRestarts && restarts_)
               ? kRestart
               : -EINTR;
  }
  if (left() == 0) return -ETIMEDOUT;
  reason_ = thread.clock.Block(wait_);
  wait_.again = true;
  return 0;
}

Picos Waiter::left() const {
  const Picos now = call_.thread.slot->time;
  return wait_.until > now ? wait_.until - now : 0;
}

}  // namespace weft::preload
