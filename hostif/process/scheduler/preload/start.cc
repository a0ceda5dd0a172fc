// Puts a new program on the virtual clock. This runs before any other library's constructor, even
// the C library's.
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <cstring>

#include "hostif/process/scheduler/preload/call.h"
#include "hostif/process/scheduler/preload/machine.h"
#include "hostif/process/scheduler/preload/traps.h"

namespace weft::preload {
namespace {

uint64_t AuxiliaryValue(char** environment, uint64_t type) {
  while (*environment != nullptr) ++environment;
  for (auto* entry = reinterpret_cast<Elf64_auxv_t*>(environment + 1); entry->a_type != AT_NULL;
       ++entry) {
    if (entry->a_type == type) return entry->a_un.a_val;
  }
  return 0;
}

// The dynamic loader has made the stack's canary and the pointers' guard from the kernel's random
// bytes. The loader's frames may hold the canary.
void ReplaceRandomBytes(Thread& thread, uint64_t* bytes, char** stack_top) {
  thread.FillRandom(bytes, 2 * sizeof *bytes);
  const uint64_t canary = bytes[0] & ~uint64_t{0xff};
  uint64_t former = 0;
  __asm__ volatile("mov %%fs:0x28, %0; mov %1, %%fs:0x28" : "=&r"(former) : "r"(canary));
  // Only one library can start first, and before glibc 2.34 libpthread does. The C library has then
  // started too, and has used the guard.
  if (environ == nullptr) __asm__ volatile("mov %0, %%fs:0x30" : : "r"(bytes[1]));
  for (auto* word = static_cast<uint64_t*>(__builtin_frame_address(0));
       word < static_cast<void*>(stack_top); ++word) {
    if (*word == former) *word = canary;
  }
}

// The loader has noted the first thread's real id, at the address that it gave to Linux.
void ReplaceId(Thread& thread) {
  Raw(SYS_prctl, PR_GET_TID_ADDRESS, &thread.clear_on_exit);
  if (thread.clear_on_exit != nullptr) *thread.clear_on_exit = thread.slot->id;
  Raw(SYS_set_tid_address, nullptr);
}

// What the loader has left there differs from run to run, and programs send uninitialised padding.
[[gnu::naked, gnu::noinline]] void ClearUnusedStack() {
  __asm__(
      "mov $0x8000, %ecx; mov %rsp, %rdi; sub %rcx, %rdi; xor %eax, %eax; rep stosb;"
      "xor %edx, %edx; xor %esi, %esi; xor %r8d, %r8d; xor %r9d, %r9d; xor %r10d, %r10d; ret");
}

[[gnu::noinline]] bool Join(char** arguments, char** environment) {
  if (Host() == nullptr) return false;
  const Temporary file(Raw(SYS_open, protocol::kClockPagePath, O_RDWR | O_CLOEXEC));
  const long page =
      Raw(SYS_mmap, 0, sizeof(SharedClockPage), PROT_READ | PROT_WRITE, MAP_SHARED, file.get());
  Thread* thread = page < 0 ? nullptr : Thread::Allocate();
  // Under Yama, only an ancestor may attach otherwise.
  if (const auto* shared = Pointer<SharedClockPage>(page); thread != nullptr && shared->debugged)
    Raw(SYS_prctl, PR_SET_PTRACER, shared->simulator);
  const int64_t index = thread != nullptr ? CallSimulator(Call::kJoin, -1) : -ENOMEM;
  if (index < 0) return false;

  for (const auto add :
       {AddDescriptorCalls, AddFutexCalls, AddIdCalls, AddLockCalls, AddMachineCalls, AddPathCalls,
        AddPollCalls, AddProcessCalls, AddSignalCalls, AddTimeCalls, AddTransferCalls}) {
    add();
  }
  clock_page = Pointer<SharedClockPage>(page);
  thread->slot = &clock_page->slots[index];
  thread->Install();
  SetTraps(*thread);
  thread->slot->probe = Probe::kAllowed;
  ReplaceId(*thread);
  ReplaceRandomBytes(*thread, Pointer<uint64_t>(AuxiliaryValue(environment, AT_RANDOM)), arguments);
  const uint64_t vdso = AuxiliaryValue(environment, AT_SYSINFO_EHDR);
  if (vdso != 0 && !ReplaceVdso(vdso)) thread->NoteUnrepeatable(Unrepeatable::kOwnVdso);
  return true;
}

[[gnu::constructor]] void Start(int /*count*/, char** arguments, char** environment) {
  if (Join(arguments, environment)) ClearUnusedStack();
}

}  // namespace
}  // namespace weft::preload
