// Calls that take pages from an address. The simulator hears first if any may be pinned.
#include <linux/falloc.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/shm.h>
#include <sys/user.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "hostif/process/supervisor/supervisor.h"
#include "hostif/process/syscalls/procfs.h"

namespace weft::process::supervisor {
namespace {

using protocol::Call;
using protocol::Order;

// Since Linux 6.13.
constexpr uint32_t kInstallGuard = 102;
constexpr uint64_t kLastAddress = uint64_t{1} << 56;

// Whole pages. It is empty if Linux will refuse the address or the size.
struct Range {
  Range(uint64_t address, uint64_t bytes) {
    if (address % kPageBytes != 0 || address > kLastAddress || bytes > kLastAddress) return;
    start = address;
    end = address + RoundUpToPage(bytes);
  }

  uint64_t start = 0;
  uint64_t end = 0;
};

bool MayBePinned(const Supervisor& supervisor, const Trap& trap, Range range) {
  return !supervisor.watched.empty() &&
         supervisor.watched.Overlaps(trap.process(), range.start, range.end);
}

protocol::Request About(Call call, Range range) {
  return {.call = call, .address = range.start, .size = range.end - range.start};
}

// For a call that will succeed.
void AnnounceAndContinue(Supervisor& supervisor, const Trap& trap, Call call, Range range) {
  if (!MayBePinned(supervisor, trap, range)) return trap.Continue();
  supervisor.simulator.Ask(
      trap, About(call, range),
      [&supervisor, trap, call, range](const Order& reply, os::Descriptor /*given*/) {
        if (reply.result == protocol::kNotMine || (call == Call::kUnmapping && reply.result == 0)) {
          supervisor.watched.Remove(trap.process(), range.start, range.end);
        }
        trap.Continue();
      });
}

// A filter is not told what a call returns, so the thread is traced until this one has. Nothing,
// and the thread still waits, if a debugger has it already.
std::optional<int64_t> ContinueAndSeeResult(const Trap& trap) {
  if (ptrace(PTRACE_SEIZE, trap.thread(), 0, 0) != 0) return std::nullopt;
  ptrace(PTRACE_INTERRUPT, trap.thread(), 0, 0);
  trap.Continue();
  siginfo_t stop{};
  waitid(P_PID, trap.thread(), &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL);
  user_regs_struct registers{};
  const bool seen = ptrace(PTRACE_GETREGS, trap.thread(), 0, &registers) == 0;
  ptrace(PTRACE_DETACH, trap.thread(), 0, 0);
  return seen ? static_cast<int64_t>(registers.rax) : -ESRCH;
}

// Lets the call go on, and tells the simulator how it ended. `moved` is what it may move.
void Conclude(Supervisor& supervisor, const Trap& trap, bool pinned, Range moved) {
  protocol::Request outcome{.call = Call::kSucceeded, .process = trap.process()};
  const bool moves = moved.start != moved.end;
  std::optional<int64_t> result = pinned ? ContinueAndSeeResult(trap) : std::nullopt;
  // If the place could not be known, the move fails, and realloc() copies instead.
  if (!result) pinned&& moves ? trap.Return(*(result = -ENOMEM)) : trap.Continue();
  if (result.value_or(0) < 0) {
    outcome.call = Call::kFailed;
  } else if (result && moves) {
    outcome.address = moved.start;
    outcome.size = moved.end - moved.start;
    outcome.target = *result;
    supervisor.watched.Add(outcome.process, outcome.target, outcome.target + outcome.size);
  }
  supervisor.simulator.Tell(outcome);
}

// For a call that may fail. The simulator hears of its effects from the last to the first.
void Attempt(Supervisor& supervisor, const Trap& trap, std::vector<protocol::Request> effects,
             bool pinned = false, Range moved = {0, 0}) {
  protocol::Request effect = effects.back();
  effects.pop_back();
  effect.tentative = true;
  supervisor.simulator.Ask(trap, effect, [=, &supervisor](const Order& reply, os::Descriptor) {
    const bool hit = reply.result == 0;
    const Range moving =
        hit && effect.call == Call::kMoving ? Range(effect.address, effect.size) : moved;
    effects.empty() ? Conclude(supervisor, trap, pinned || hit, moving)
                    : Attempt(supervisor, trap, effects, pinned || hit, moving);
  });
}

void Unmap(Supervisor& supervisor, const Trap& trap) {
  AnnounceAndContinue(supervisor, trap, Call::kUnmapping, {trap[0], trap[1]});
}

void Protect(Supervisor& supervisor, const Trap& trap) {
  const Range range(trap[0], trap[1]);
  if (!MayBePinned(supervisor, trap, range)) return trap.Continue();
  supervisor.simulator.AskAndContinue(trap, About(Call::kProtecting, range));
}

void Replace(Supervisor& supervisor, const Trap& trap, Range range) {
  if (!MayBePinned(supervisor, trap, range)) return trap.Continue();
  Attempt(supervisor, trap, {About(Call::kUnmapping, range)});
}

void MapOver(Supervisor& supervisor, const Trap& trap) {
  (trap[3] & MAP_FIXED) != 0 ? Replace(supervisor, trap, {trap[0], trap[1]}) : trap.Continue();
}

// A device has pages only at some offsets, and libraries try others to learn what it can do.
void MapFile(Supervisor& supervisor, const Trap& trap) {
  const MarkedFile file = trap.FileAt(trap.Int(4));
  if (file.mark != protocol::Mark::kDevice) return MapOver(supervisor, trap);
  supervisor.simulator.Ask(
      trap, {.call = Call::kMapping, .file = file.id, .address = trap[5], .size = trap[1]},
      [&supervisor, trap](const Order& reply, os::Descriptor) {
        const bool allowed = reply.result == 0 || reply.result == protocol::kNotMine;
        allowed ? MapOver(supervisor, trap) : trap.Return(reply.result);
      });
}

void AttachOver(Supervisor& supervisor, const Trap& trap) {
  shmid_ds segment{};
  shmctl(trap.Int(0), IPC_STAT, &segment);
  Replace(supervisor, trap, {trap[1], segment.shm_segsz});
}

std::optional<Area> AreaAt(const Trap& trap, uint64_t address) {
  const auto areas = ReadAreas(AT_FDCWD, ProcPath(trap.thread(), "maps"), address, address + 1);
  return areas.empty() ? std::nullopt : std::optional(areas.front());
}

// A heap or a segment has several areas if their rights or advice differ.
void UnmapRestOf(Supervisor& supervisor, const Trap& trap, uint64_t start, std::string_view name) {
  uint64_t end = start;
  if (MayBePinned(supervisor, trap, {start, kLastAddress})) {
    const std::optional<Area> first = AreaAt(trap, start);
    if (!first || !first->name.starts_with(name)) return trap.Continue();
    for (const Area& area : ReadAreas(AT_FDCWD, ProcPath(trap.thread(), "maps"), start)) {
      if (area.start > end || area.name != first->name || area.file != first->file) break;
      end = area.end;
    }
  }
  AnnounceAndContinue(supervisor, trap, Call::kUnmapping, {start, end - start});
}

void SetBreak(Supervisor& supervisor, const Trap& trap) {
  UnmapRestOf(supervisor, trap, RoundUpToPage(trap[0]), "[heap]");
}

void DetachSegment(Supervisor& supervisor, const Trap& trap) {
  UnmapRestOf(supervisor, trap, trap[0], "/SYSV");
}

void Discard(Supervisor& supervisor, const Trap& trap) {
  const Range range(trap[0], trap[1]);
  if (!MayBePinned(supervisor, trap, range)) return trap.Continue();
  // Linux stops at the first area that is locked.
  uint64_t end = range.end;
  if (trap.Int(2) != MADV_DONTNEED_LOCKED && ProcField(trap.thread(), "status", "VmLck") != 0) {
    for (const Area& area : ReadAreas(AT_FDCWD, ProcPath(trap.thread(), "smaps"), trap[0], end)) {
      if (area.locked) end = std::min(end, std::max(area.start, range.start));
    }
  }
  AnnounceAndContinue(supervisor, trap, Call::kDiscarding, {range.start, end - range.start});
}

// Linux never frees a page that is pinned, and need not free any.
void FreeLazily(Supervisor& supervisor, const Trap& trap) {
  MayBePinned(supervisor, trap, {trap[0], trap[1]}) ? trap.Return(0) : trap.Continue();
}

// The same pages may be pinned at any address, by any process.
void Remove(Supervisor& supervisor, const Trap& trap) {
  if (supervisor.watched.empty()) return trap.Continue();
  Attempt(supervisor, trap, {About(Call::kRemoving, {trap[0], trap[1]})});
}

void Remap(Supervisor& supervisor, const Trap& trap) {
  const Range before(trap[0], trap[1]);
  const Range kept(trap[0], std::min(trap[1], trap[2]));
  const bool moves = trap[3] > MREMAP_MAYMOVE ||
                     (trap[3] == MREMAP_MAYMOVE && Range(trap[0], trap[2]).end > before.end);
  std::vector<protocol::Request> effects;
  const auto add = [&](Call call, Range range) {
    if (MayBePinned(supervisor, trap, range)) effects.push_back(About(call, range));
  };
  if (moves) add(Call::kMoving, kept);
  add(Call::kUnmapping, {kept.end, before.end - kept.end});
  if ((trap[3] & MREMAP_FIXED) != 0) add(Call::kUnmapping, {trap[4], trap[2]});
  effects.empty() ? trap.Continue() : Attempt(supervisor, trap, std::move(effects));
}

}  // namespace

void RemoveFromFile(Supervisor& supervisor, const Trap& trap, const std::string& path,
                    uint64_t start, uint64_t end) {
  struct statfs system{};
  struct stat status{};
  if (supervisor.watched.empty() || statfs(path.c_str(), &system) != 0 ||
      (system.f_type != TMPFS_MAGIC && system.f_type != HUGETLBFS_MAGIC) ||
      stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return trap.Continue();
  }
  // Linux clears the part of a page where it lies.
  start = RoundUpToPage(std::min(start, kLastAddress));
  end = std::max(start, std::min(end, kLastAddress) / kPageBytes * kPageBytes);
  protocol::Request effect = About(Call::kTruncating, {start, end - start});
  effect.file = {status.st_dev, status.st_ino};
  Attempt(supervisor, trap, {effect});
}

Rules MemoryRules() {
  using S = Supervisor&;
  using T = const Trap&;
  const Condition shared_file{
      .argument = 3, .value = MAP_SHARED, .mask = MAP_SHARED | MAP_ANONYMOUS};
  return {
      {{SYS_munmap}, Unmap},
      {{SYS_mmap, {shared_file, {5, 0, Condition::Test::kUnequal}}}, MapFile},
      {{SYS_mmap, {HasFlag(3, MAP_FIXED)}}, MapOver},
      {{SYS_shmat, {HasFlag(2, SHM_REMAP)}}, AttachOver},
      {{SYS_mremap}, Remap},
      {{SYS_mprotect, {{.argument = 2, .value = 0, .mask = PROT_WRITE}}}, Protect},
      {{SYS_brk}, SetBreak},
      {{SYS_shmdt}, DetachSegment},
      {{SYS_madvise, {{2, MADV_DONTNEED}}}, Discard},
      {{SYS_madvise, {{2, MADV_DONTNEED_LOCKED}}}, Discard},
      {{SYS_madvise, {{2, kInstallGuard}}}, Discard},
      {{SYS_madvise, {{2, MADV_FREE}}}, FreeLazily},
      {{SYS_madvise, {{2, MADV_REMOVE}}}, Remove},
      {{SYS_ftruncate}, [](S s, T t) { RemoveFromFile(s, t, t.LinkTo(t.Int(0)), t[1]); }},
      {{SYS_truncate}, [](S s, T t) { RemoveFromFile(s, t, t.PlaceOf(AT_FDCWD, t[0]), t[1]); }},
      {{SYS_fallocate, {HasFlag(1, FALLOC_FL_PUNCH_HOLE)}},
       [](S s, T t) { RemoveFromFile(s, t, t.LinkTo(t.Int(0)), t[2], t[2] + t[3]); }},
  };
}

}  // namespace weft::process::supervisor
