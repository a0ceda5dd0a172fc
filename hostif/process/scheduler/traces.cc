// What is done about a thread's trace of its instructions.
#include <algorithm>

#include "hostif/process/scheduler/counters.h"
#include "hostif/process/scheduler/scheduler.h"

namespace weft::process::scheduler {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using std::chrono::nanoseconds;

// Each step of a trace is a signal, so a thread gets only this many for each inspection.
constexpr uint64_t kStepsPerInspection = 16;

// The processor time after which a thread is stopped wherever it is: if it counts while it watches
// memory that another can write, and in any case. One that has been stopped before gets less.
constexpr nanoseconds kLongestCount = 50ms;
constexpr nanoseconds kLongestComputation = 5s;
constexpr int kLaterShare = 100;

bool WatchesPins(const Loop& loop, const std::vector<PinnedRange>& pins, bool queues_only) {
  return Watches(loop, /*loaded=*/queues_only, [&](uint64_t address) {
    return std::ranges::any_of(pins, [&](const PinnedRange& pin) {
      return address - pin.start < pin.length && !(queues_only && pin.region);
    });
  });
}

// False if the loop counts anything else.
bool ResetNarrowCounters(pid_t thread, const Loop& loop, const SpinSite& site) {
  const Descriptor memory(open(ProcPath(thread, "mem").c_str(), O_RDWR | O_CLOEXEC));
  const auto counters = FindNarrowCounters(loop, site, [&memory](uint64_t address) {
    Instruction code{};
    ReadMemory(memory.get(), address, code);
    return code;
  });
  return counters && std::ranges::all_of(*counters, [&memory](const NarrowCounter& counter) {
           return WriteMemory(memory.get(), counter.address,
                              BytesOf(counter.value).first(counter.bytes));
         });
}

}  // namespace

Verdict Scheduler::JudgeTrace(Thread& thread, TraceKind kind, uint64_t steps) {
  const std::vector<Step> trace(page_.trace,
                                page_.trace + std::clamp<uint64_t>(steps, 1, kMaxSteps));
  const Host& host = hosts_[thread.host()];
  const auto pins = [&] { return host.hooks.memory->PinsOf(thread.process.real); };
  const std::optional<Loop> loop = FindLoop(trace);
  const Verdict more = steps < kMaxSteps ? Verdict::kTraceMore : Verdict::kRun;
  if (kind == TraceKind::kPolls) return loop && !loop->counts ? Verdict::kSpin : more;

  // Only a trace that began at a point that repeats can find a loop that counts at such a point.
  std::optional<SpinSite> site = loop ? ChooseSite(*loop) : std::nullopt;
  if (site && site->counts && kind == TraceKind::kProbe)
    site->counts = !ResetNarrowCounters(thread.real, *loop, *site);
  if (site && (!site->counts || (kind == TraceKind::kClockReads &&
                                 WatchesPins(*loop, pins(), /*queues_only=*/true)))) {
    thread.slot.spin = *site;
    events_.Add(host.hooks.name, "thread {} spins at {:#x}", thread.id, site->address);
    return Verdict::kSpin;
  }
  if (kind != TraceKind::kProbe) return more;
  // The probe was meant for an earlier burst.
  if (burst_.calls != thread.slot.calls) return Verdict::kRun;
  // A loop that counts may lie within one that does not.
  const bool in_budget =
      steps < burst_.inspections * kStepsPerInspection && !(loop && thread.preempted);
  if (steps < kMaxSteps && (in_budget || Recurs(trace))) return Verdict::kTraceMore;

  const nanoseconds used = burst_.processor_time * (thread.preempted ? kLaterShare : 1);
  const bool counted =
      loop && Fills(*loop, trace) && used >= kLongestCount &&
      (thread.process.threads.size() > 1 || WatchesPins(*loop, pins(), /*queues_only=*/false));
  if (!counted && used < kLongestComputation) return Verdict::kRun;
  thread.preempted = true;
  NoteUnrepeatable(thread.host(),
                   loop ? Unrepeatable::kCountingLoop : Unrepeatable::kLongComputation,
                   thread.real);
  return Verdict::kPreempt;
}

}  // namespace weft::process::scheduler
