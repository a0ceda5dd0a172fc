// Stand-ins for the vDSO's functions, by which every runtime reads the time with no system call.
#include <elf.h>
#include <sys/time.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <span>

#include "hostif/process/scheduler/preload/machine.h"
#include "hostif/process/scheduler/preload/spin.h"

namespace weft::preload {
namespace {

long GetTime(clockid_t clock, timespec* time) {
  Thread* thread = Scheduled();
  if (thread == nullptr) return Raw(SYS_clock_gettime, clock, time);
  const long result = ReadClock(*thread, clock, time);
  BeginWantedTrace(*thread);
  return result;
}

long GetTimeOfDay(timeval* time, struct timezone* zone) {
  timespec now{};
  GetTime(CLOCK_REALTIME, &now);
  if (time != nullptr) *time = {now.tv_sec, now.tv_nsec / 1000};
  if (zone != nullptr) *zone = {};
  return 0;
}

time_t GetSeconds(time_t* seconds) {
  timespec now{};
  GetTime(CLOCK_REALTIME, &now);
  if (seconds != nullptr) *seconds = now.tv_sec;
  return now.tv_sec;
}

long GetProcessor(uint32_t* processor, uint32_t* node) {
  const Thread* thread = Scheduled();
  if (thread == nullptr) return Raw(SYS_getcpu, processor, node);
  if (processor != nullptr) *processor = ProcessorOf(*thread);
  if (node != nullptr) *node = 0;
  return 0;
}

// A runtime first asks how to set it up, and on a refusal keeps to the system call. But glibc has
// asked before this library starts.
long GetRandom(void* bytes, size_t size, unsigned flags, void* /*state*/, size_t state_size) {
  if (state_size == SIZE_MAX) return -ENOSYS;
  const long result = Raw(SYS_getrandom, bytes, size, flags);
  Thread* thread = Scheduled();
  if (thread != nullptr && result > 0) thread->FillRandom(bytes, result);
  return result;
}

bool Redirect(uint64_t entry, const void* function) {
  // MOVABS to RAX, and JMP there.
  uint8_t jump[12] = {0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0};
  memcpy(&jump[2], static_cast<const void*>(&function), sizeof function);
  return PatchCode(entry, jump, sizeof jump);
}

}  // namespace

// The whole file is mapped, and is linked at address zero.
bool ReplaceVdso(uint64_t address) {
  const struct {
    const char* name;
    const void* function;
  } replacements[] = {{"__vdso_clock_gettime", reinterpret_cast<const void*>(GetTime)},
                      {"__vdso_gettimeofday", reinterpret_cast<const void*>(GetTimeOfDay)},
                      {"__vdso_time", reinterpret_cast<const void*>(GetSeconds)},
                      {"__vdso_getcpu", reinterpret_cast<const void*>(GetProcessor)},
                      {"__vdso_getrandom", reinterpret_cast<const void*>(GetRandom)}};
  const auto& header = *Pointer<const Elf64_Ehdr>(address);
  const std::span sections(Pointer<const Elf64_Shdr>(address + header.e_shoff), header.e_shnum);
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_DYNSYM) continue;
    const auto* names = Pointer<const char>(address + sections[section.sh_link].sh_offset);
    for (const Elf64_Sym& symbol : std::span(Pointer<const Elf64_Sym>(address + section.sh_offset),
                                             section.sh_size / sizeof(Elf64_Sym))) {
      for (const auto& [name, function] : replacements) {
        if (strncmp(names + symbol.st_name, name, SIZE_MAX) == 0 &&
            !Redirect(address + symbol.st_value, function)) {
          return false;
        }
      }
    }
  }
  return true;
}

}  // namespace weft::preload
