#include "hostif/process/scheduler/preload/traps.h"

#include "hostif/process/scheduler/preload/machine.h"
#include "hostif/process/scheduler/preload/signals.h"
#include "hostif/process/scheduler/preload/spin.h"

// The tables tell an unwinder where in the ucontext_t each register of the interrupted code lies.
// Each is a DWARF expression: the stack pointer plus an offset, in two bytes of LEB128.
__asm__(R"(
  .macro saved_register number, place
    .cfi_escape 0x10, \number, 3, 0x77, (40 + 8 * \place) & 0x7f | 0x80, (40 + 8 * \place) >> 7
  .endm
  .text
  .cfi_startproc simple
  .cfi_signal_frame
  .cfi_escape 0x0f, 4, 0x77, 160 & 0x7f | 0x80, 160 >> 7, 0x06
  saved_register 8, 0;  saved_register 9, 1;  saved_register 10, 2; saved_register 11, 3
  saved_register 12, 4; saved_register 13, 5; saved_register 14, 6; saved_register 15, 7
  saved_register 5, 8;  saved_register 4, 9;  saved_register 6, 10; saved_register 3, 11
  saved_register 1, 12; saved_register 0, 13; saved_register 2, 14; saved_register 7, 15
  saved_register 16, 16
  nop
  .globl __restore_rt
  .hidden __restore_rt
  .type __restore_rt, @function
__restore_rt:
  movq $15, %rax
  syscall
  .size __restore_rt, . - __restore_rt
  .cfi_endproc
)");

namespace weft::preload {
namespace {

constexpr int kUserDispatch = 2;  // SYS_USER_DISPATCH

bool EmulateTscRead(Thread& thread, mcontext_t& machine) {
  greg_t* registers = machine.gregs;
  const auto* code = Pointer<const uint8_t>(registers[REG_RIP]);
  const bool rdtsc = code[0] == 0x0f && code[1] == 0x31;
  const bool rdtscp = code[0] == 0x0f && code[1] == 0x01 && code[2] == 0xf9;
  if (!rdtsc && !rdtscp) return false;
  const Picos now = thread.clock.Read();
  const uint64_t count =
      (kUptimeSeconds * (kSecond / kMicrosecond) + now / kMicrosecond) * kTscMegahertz +
      now % kMicrosecond * kTscMegahertz / kMicrosecond;
  registers[REG_RAX] = static_cast<uint32_t>(count);
  registers[REG_RDX] = static_cast<uint32_t>(count >> 32);
  if (rdtscp) registers[REG_RCX] = ProcessorOf(thread);
  registers[REG_RIP] += rdtsc ? 2 : 3;
  return true;
}

// False if the signal is the program's own.
bool Dispatch(Thread& thread, int signal, const siginfo_t& details, ucontext_t& context) {
  mcontext_t& machine = context.uc_mcontext;
  if (signal == SIGTRAP && details.si_code == TRAP_TRACE) return OnStep(thread, machine), true;
  if (signal == kProbeSignal && details.si_code == SI_TKILL &&
      details.si_pid == clock_page->simulator) {
    return OnProbe(thread, machine), true;
  }
  EndTrace(thread, machine);
  if (signal == SIGSYS && details.si_code == kUserDispatch)
    return OnSystemCall(thread, context), true;
  if (signal != SIGSEGV || details.si_code != SI_KERNEL) return false;
  if (!PassSpinSite(thread, machine) &&
      (thread.slot == nullptr || !EmulateTscRead(thread, machine)))
    return false;
  BeginTrace(thread, machine, thread.clock.TakeWantedTrace());
  return true;
}

void OnTrap(int signal, siginfo_t* details, void* opaque) {
  auto& context = *static_cast<ucontext_t*>(opaque);
  Thread& thread = OwnThread();
  thread.in_trap = true;
  const bool handled = Dispatch(thread, signal, *details, context);
  thread.in_trap = false;
  if (!handled) PassToProgram(thread, signal, *details, context);
}

}  // namespace

void SetTraps(Thread& thread) {
  const stack_t stack = thread.signal_stack();
  Raw(SYS_sigaltstack, &stack, nullptr);
  const SignalAction own{.handler = OnTrap,
                         .flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER | kHasRestorer,
                         .restorer = ReturnFromSignal,
                         .mask = SignalsToBlock()};
  // An exec keeps the mask, and what is ignored.
  for (int signal = 1; signal < NSIG; ++signal) {
    Raw(SYS_rt_sigaction, signal, (Only(signal) & kReservedSignals) != 0 ? &own : nullptr,
        &thread.process->actions[signal], sizeof(SignalSet));
  }
  Raw(SYS_rt_sigprocmask, SIG_UNBLOCK, &kReservedSignals, nullptr, sizeof(SignalSet));
}

}  // namespace weft::preload
