#include "hostif/process/scheduler/preload/spin.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "model/core/random.h"

namespace weft::preload {
namespace {

constexpr greg_t kTrapFlag = 0x100;
constexpr greg_t kStatusFlags = 0x8d5;
constexpr uint32_t kFirstSteps = 32;
// HLT, which is privileged. INT3 would be a debugger's.
constexpr uint8_t kFaultingByte = 0xf4;
constexpr size_t kMaxSites = 256;

struct MarkedSite {
  SpinSite site;
  uint8_t code[6];
};
MarkedSite sites[kMaxSites];
size_t site_count;

const uint8_t* CodeAt(const mcontext_t& machine) {
  return Pointer<const uint8_t>(machine.gregs[REG_RIP]);
}

bool InLibrary(const mcontext_t& machine) {
  return CodeAt(machine) >= library_start && CodeAt(machine) < library_end;
}

// Not a system call, nor PUSHF, which would show the trap flag, nor INT3: a debugger would take its
// breakpoint for one of our steps, and pass it on.
bool CanStep(const uint8_t* code) {
  return code[0] != 0x9c && code[0] != 0xcc && (code[0] != 0x0f || code[1] != 0x05);
}

uint64_t DigestOf(const void* start, size_t bytes, uint64_t digest) {
  for (const uint64_t word : std::span(static_cast<const uint64_t*>(start), bytes / sizeof digest))
    digest = Mix(digest + word);
  return digest;
}

uint64_t DigestOfRest(const mcontext_t& machine) {
  return DigestOf(machine.fpregs->_xmm, sizeof machine.fpregs->_xmm,
                  machine.gregs[REG_EFL] & kStatusFlags);
}

void Record(const mcontext_t& machine, Step& step) {
  static_assert(REG_R8 == 0 && REG_RSP == Step::kStackPointer);
  const uint8_t* code = CodeAt(machine);
  step.instruction = machine.gregs[REG_RIP];
  memcpy(step.registers, machine.gregs, sizeof step.registers);
  step.rest = DigestOfRest(machine);
  step.code[0] = code[0];
  step.code[1] = code[0] == 0x0f ? code[1] : 0;
}

// False if the code cannot be changed.
bool Mark(const SpinSite& site) {
  const auto* code = Pointer<const uint8_t>(site.address);
  if (site_count == kMaxSites) return false;
  MarkedSite& marked = sites[site_count];
  marked.site = site;
  memcpy(marked.code, code, JumpBytes(code));
  if (!PatchCode(site.address, &kFaultingByte, 1)) return false;
  ++site_count;
  return true;
}

// For the condition in the low four bits of an opcode.
bool Holds(uint8_t opcode, greg_t flags) {
  const bool carry = (flags & 0x1) != 0;
  const bool parity = (flags & 0x4) != 0;
  const bool zero = (flags & 0x40) != 0;
  const bool sign = (flags & 0x80) != 0;
  const bool overflow = (flags & 0x800) != 0;
  const bool less = sign != overflow;
  const bool conditions[] = {overflow, carry,  zero, carry || zero,
                             sign,     parity, less, less || zero};
  return conditions[opcode >> 1 & 7] != ((opcode & 1) != 0);
}

int32_t DistanceOf(const uint8_t* jump) {
  if (JumpBytes(jump) == 2) return static_cast<int8_t>(jump[1]);
  int32_t distance = 0;
  memcpy(&distance, jump + JumpBytes(jump) - sizeof distance, sizeof distance);
  return distance;
}

// False once the trace is over.
bool Conclude(Thread& thread) {
  Trace& trace = thread.trace;
  const SpinSite& site = thread.slot->spin;
  const auto verdict =
      trace.found_spin
          ? Verdict::kSpin
          : static_cast<Verdict>(thread.Ask(Request::kTraced, uint64_t(trace.kind), trace.steps));
  if (trace.kind == TraceKind::kClockReads) thread.clock.NoteTraced(verdict == Verdict::kSpin);
  if (verdict == Verdict::kTraceMore) trace.limit *= 2;
  if (verdict == Verdict::kPreempt) thread.clock.Preempt();
  if (verdict != Verdict::kSpin) return verdict == Verdict::kTraceMore;
  if (trace.kind == TraceKind::kPolls) return thread.clock.NotePurePolls(), false;
  if (!trace.found_spin && site.steps_before != 0) {
    trace.found_spin = true;
    trace.limit += site.steps_before;
    return true;
  }
  if (Mark(site)) return false;
  thread.NoteUnrepeatable(Unrepeatable::kCountingLoop);
  thread.clock.Preempt();
  return false;
}

}  // namespace

void BeginTrace(Thread& thread, mcontext_t& machine, TraceKind kind) {
  if (kind == TraceKind::kNone || thread.slot->unscheduled || !CanStep(CodeAt(machine))) return;
  thread.trace = {.kind = kind, .limit = kFirstSteps};
  machine.gregs[REG_EFL] |= kTrapFlag;
}

void BeginWantedTrace(Thread& thread) {
  const TraceKind kind = thread.clock.TakeWantedTrace();
  if (kind == TraceKind::kNone || thread.slot->unscheduled) return;
  thread.trace = {.kind = kind, .limit = kFirstSteps};
  __asm__ volatile("lea -128(%%rsp), %%rsp; pushfq; orq %0, (%%rsp); popfq; lea 128(%%rsp), %%rsp"
                   :
                   : "i"(kTrapFlag)
                   : "memory");
}

void EndTrace(Thread& thread, mcontext_t& machine) {
  machine.gregs[REG_EFL] &= ~kTrapFlag;
  thread.trace.kind = TraceKind::kNone;
}

void OnProbe(Thread& thread, mcontext_t& machine) {
  if (thread.slot != nullptr && thread.trace.kind == TraceKind::kNone && !InLibrary(machine))
    BeginTrace(thread, machine, TraceKind::kProbe);
}

// A hook that has any effect ends the trace. The instructions of others are left out.
void OnStep(Thread& thread, mcontext_t& machine) {
  Trace& trace = thread.trace;
  if (trace.kind == TraceKind::kNone || !CanStep(CodeAt(machine))) return EndTrace(thread, machine);
  if (InLibrary(machine)) return;
  if (!trace.found_spin) Record(machine, clock_page->trace[trace.steps]);
  if (++trace.steps == trace.limit && !Conclude(thread)) EndTrace(thread, machine);
}

bool PassSpinSite(Thread& thread, mcontext_t& machine) {
  greg_t* registers = machine.gregs;
  // The newest comes first, since other code may have been loaded at an old address.
  const MarkedSite* marked = sites + site_count;
  do {
    if (marked == sites) return false;
  } while ((--marked)->site.address != static_cast<uint64_t>(registers[REG_RIP]));
  if (*CodeAt(machine) != kFaultingByte) return false;

  const uint8_t* code = marked->code;
  const bool taken = IsJump(code) || Holds(code[code[0] == 0x0f ? 1 : 0], registers[REG_EFL]);
  if (thread.slot != nullptr) {
    thread.clock.PassSpin(marked->site, taken == marked->site.taken,
                          DigestOf(registers, sizeof(Step::registers), DigestOfRest(machine)));
  }
  registers[REG_RIP] += static_cast<int32_t>(JumpBytes(code)) + (taken ? DistanceOf(code) : 0);
  return true;
}

}  // namespace weft::preload
