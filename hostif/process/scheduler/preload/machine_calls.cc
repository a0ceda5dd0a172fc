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
constexpr size_t kWordBits = 64;

bool MayRunOn(const Thread& thread, uint32_t processor) {
  const bool any = std::ranges::all_of(thread.affinity, [](uint64_t word) { return word == 0; });
  return any || (thread.affinity[processor / kWordBits] >> processor % kWordBits & 1) != 0;
}

size_t MaskBytes(const Thread& thread) {
  return (thread.clock.host().processors + kWordBits - 1) / kWordBits * sizeof(uint64_t);
}

bool IsCaller(const TrappedCall& call) {
  return call.Int(0) == 0 || call.Int(0) == call.thread.slot->id;
}

// Another thread's mask is not kept: it seems to have all processors.
long GetAffinity(TrappedCall& call) {
  const Thread& thread = call.thread;
  const size_t bytes = MaskBytes(thread);
  if (call[1] < bytes || call[1] % sizeof(uint64_t) != 0) return -EINVAL;
  auto* mask = call.At<uint8_t>(2);
  if (!IsMapped(mask)) return -EFAULT;
  memset(mask, 0, bytes);
  for (uint32_t i = 0; i < thread.clock.host().processors; ++i) {
    if (!IsCaller(call) || MayRunOn(thread, i)) mask[i / 8] |= 1 << i % 8;
  }
  return static_cast<long>(bytes);
}

long SetAffinity(TrappedCall& call) {
  const auto* mask = call.At<const uint8_t>(2);
  if (!IsMapped(mask)) return -EFAULT;
  decltype(Thread::affinity) wanted{};
  bool any = false;
  for (uint32_t i = 0; i < call.thread.clock.host().processors && i / 8 < call[1]; ++i) {
    if ((mask[i / 8] >> i % 8 & 1) == 0) continue;
    wanted[i / kWordBits] |= uint64_t{1} << i % kWordBits;
    any = true;
  }
  if (any && IsCaller(call)) memcpy(call.thread.affinity, wanted, sizeof wanted);
  return any ? 0 : -EINVAL;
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
  while (!MayRunOn(thread, processor)) processor = (processor + 1) % processors;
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
