// Calls whose answers would show the real machine.
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/times.h>

#include <algorithm>
#include <cstring>

#include "hostif/process/scheduler/preload/call.h"
#include "hostif/process/scheduler/preload/machine.h"

namespace weft::preload {
namespace {

constexpr Picos kTick = 10 * kMillisecond;
static_assert(protocol::kMaxProcessors == 8 * sizeof(ThreadSlot::barred_processors));

uint64_t AllProcessors(const Thread& thread) {
  return ~uint64_t{0} >> (protocol::kMaxProcessors - thread.clock.host().processors);
}

// Of the thread that the first argument names. Slots are taken from the first on.
ThreadSlot* NamedSlot(const TrappedCall& call) {
  if (call.Int(0) == 0) return call.thread.slot;
  if (Raw(SYS_sched_getscheduler, call.thread.RealId(call.Int(0))) < 0) return nullptr;
  for (ThreadSlot& slot : clock_page->slots) {
    if (slot.id == 0) break;
    if (slot.id == call.Int(0)) return &slot;
  }
  return call.thread.slot;
}

long GetAffinity(TrappedCall& call) {
  if (call[1] == 0 || call[1] % sizeof(uint64_t) != 0) return -EINVAL;
  const ThreadSlot* slot = NamedSlot(call);
  if (slot == nullptr) return -ESRCH;
  if (!IsMapped(call.At<uint8_t>(2))) return -EFAULT;
  const uint64_t mask = AllProcessors(call.thread) & ~slot->barred_processors;
  memcpy(call.At<uint8_t>(2), &mask, sizeof mask);
  return sizeof mask;
}

long SetAffinity(TrappedCall& call) {
  if (!IsMapped(call.At<uint8_t>(2))) return -EFAULT;
  ThreadSlot* slot = NamedSlot(call);
  if (slot == nullptr) return -ESRCH;
  uint64_t mask = 0;
  memcpy(&mask, call.At<uint8_t>(2), std::min<size_t>(call[1], sizeof mask));
  if ((mask & AllProcessors(call.thread)) == 0) return -EINVAL;
  slot->barred_processors = ~mask;
  return 0;
}

// Linux checks the arguments of these, and then its answer is replaced.

long GetProcessor(TrappedCall& call) {
  if (const long error = call.Run()) return error;
  if (call[0] != 0) *call.At<uint32_t>(0) = ProcessorOf(call.thread);
  if (call[1] != 0) *call.At<uint32_t>(1) = 0;
  return 0;
}

long GetRandom(TrappedCall& call) {
  const long size = call.Run();
  if (size > 0) call.thread.FillRandom(call.At<void>(0), size);
  return size;
}

long DescribeSystem(TrappedCall& call) {
  if (const long error = call.Run()) return error;
  auto& system = *call.At<struct sysinfo>(0);
  const struct sysinfo real = system;
  memset(&system, 0, sizeof system);
  system.uptime = ToTimespec(call.thread.clock.Now(), kUptimeSeconds).tv_sec;
  system.totalram = system.freeram = real.totalram;
  system.procs = 1;
  system.mem_unit = real.mem_unit;
  return 0;
}

long GetUsage(TrappedCall& call) {
  if (const long error = call.Run()) return error;
  const timespec used =
      ToTimespec(call.Int(0) == RUSAGE_CHILDREN ? 0 : call.thread.clock.ReadProcessorTime());
  *call.At<rusage>(1) = {.ru_utime = {used.tv_sec, used.tv_nsec / 1000}};
  return 0;
}

long GetTimes(TrappedCall& call) {
  if (call.Run() == -EFAULT) return -EFAULT;
  ThreadClock& clock = call.thread.clock;
  if (call[0] != 0)
    *call.At<tms>(0) = {.tms_utime = static_cast<clock_t>(clock.ReadProcessorTime() / kTick)};
  return static_cast<long>(kUptimeSeconds * (kSecond / kTick) + clock.Read() / kTick);
}

}  // namespace

// Threads are spread over their processors by their ids.
uint32_t ProcessorOf(const Thread& thread) {
  const uint32_t processors = thread.clock.host().processors;
  uint32_t processor = thread.slot->id % processors;
  while ((thread.slot->barred_processors >> processor & 1) != 0)
    processor = (processor + 1) % processors;
  return processor;
}

void AddMachineCalls() {
  Handle({SYS_sched_getaffinity}, GetAffinity);
  Handle({SYS_sched_setaffinity}, SetAffinity);
  Handle({SYS_getcpu}, GetProcessor);
  Handle({SYS_getrandom}, GetRandom);
  Handle({SYS_sysinfo}, DescribeSystem);
  Handle({SYS_getrusage}, GetUsage);
  Handle({SYS_times}, GetTimes);
}

// std::random_device reads the processor's own generator, which cannot be trapped.
WEFT_HOOK(uint32_t, _ZNSt13random_device9_M_getvalEv, (void* /*device*/)) {
  uint32_t value = 0;
  if (Thread* thread = Scheduled()) {
    thread->FillRandom(&value, sizeof value);
  } else {
    Raw(SYS_getrandom, &value, sizeof value, 0);
  }
  return value;
}

}  // namespace weft::preload
