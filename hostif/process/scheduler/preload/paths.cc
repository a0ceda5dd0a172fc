#include "hostif/process/scheduler/preload/paths.h"

#include <dirent.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/vfs.h>

#include <cstring>
#include <utility>

#include "hostif/process/scheduler/options.h"
#include "hostif/process/scheduler/preload/files.h"

namespace weft::preload {
namespace {

constexpr size_t kMaxDigits = 9;

bool StartsWith(const char* text, const char* start) {
  return strncmp(text, start, strlen(start)) == 0;
}

// Moves `text` past the number there. Zero if there is none.
pid_t TakeNumber(const char*& text) {
  pid_t number = 0;
  for (size_t i = 0; i < kMaxDigits && *text >= '0' && *text <= '9'; ++i)
    number = number * 10 + (*text++ - '0');
  return number;
}

// Each number that is a whole name goes through `translate`. Returns the new end.
template <typename Translate>
char* WithIds(const char* path, char* end, Translate translate) {
  for (bool starts_name = true; *path != '\0'; starts_name = path[-1] == '/') {
    const char* after = path;
    const pid_t id = starts_name ? TakeNumber(after) : 0;
    if (id != 0 && (*after == '/' || *after == '\0')) {
      end = AppendNumber(end, translate(id));
      path = after;
    } else {
      *end++ = *path++;
    }
  }
  *end = '\0';
  return end;
}

// Such names are made from ids or from random bytes.
bool MayBeAnothersToo(const char* path, bool exclusive) {
  if (path[0] != '/') return false;
  if (exclusive || StartsWith(path, "/dev/shm/")) return true;
  for (; *path != '\0'; ++path) {
    if (const char* next = path; TakeNumber(next) >> 22 == kFirstVirtualId >> 22) return true;
  }
  return false;
}

template <size_t Argument>
long WithRealPath(TrappedCall& call) {
  const RealPath path(call, Argument);
  return call.Run();
}

template <size_t Argument>
long MakeDirectory(TrappedCall& call) {
  if (IsMapped(call.At<char>(Argument)) && MayBeAnothersToo(call.At<char>(Argument), true))
    ClaimNames(call.thread);
  return call.Run();
}

// Whether a writer has it open, or has had.
bool HasMetWriter(int fifo) {
  int ends[2];
  if (IsReady(fifo, POLLIN) || Raw(SYS_pipe2, ends, O_CLOEXEC) != 0) return true;
  const Temporary read_end(ends[0]);
  const Temporary write_end(ends[1]);
  return Raw(SYS_tee, fifo, write_end.get(), 1, SPLICE_F_NONBLOCK) != 0;
}

// Each end waits for the other.
long OpenFifo(TrappedCall& call, size_t flags_argument) {
  const uint64_t flags = call[flags_argument];
  call[flags_argument] |= O_NONBLOCK;
  ThreadClock& clock = call.thread.clock;
  Waiter waiter(call, {.wake_on = kSharedFiles | kOutside}, /*restarts=*/true);
  long fifo = 0;
  while ((fifo = call.Run()) == -ENXIO) {
    if (const long end = waiter.Next()) return end;
  }
  if (fifo < 0) return fifo;
  clock.NoteEffects(kUsedSharedFiles);
  while ((flags & O_ACCMODE) == O_RDONLY &&
         OpenFile(static_cast<int>(fifo)).reach == Reach::kNamed &&
         !HasMetWriter(static_cast<int>(fifo))) {
    if (const long end = waiter.Next()) return Raw(SYS_close, fifo), end;
  }
  Raw(SYS_fcntl, fifo, F_SETFL, flags);
  return fifo;
}

template <size_t Argument>
long Open(TrappedCall& call) {
  const RealPath real(call, Argument);
  const auto* path = call.At<const char>(Argument);
  const int flags = call.Int(Argument + 1);
  if ((flags & O_CREAT) != 0 && IsMapped(path) && MayBeAnothersToo(path, (flags & O_EXCL) != 0))
    ClaimNames(call.thread);
  struct stat status;
  const bool fifo = (flags & (O_NONBLOCK | O_PATH | O_DIRECTORY)) == 0 &&
                    Raw(SYS_newfstatat, Unfiltered(Argument == 0 ? AT_FDCWD : call.Int(0)), path,
                        &status, 0) == 0 &&
                    S_ISFIFO(status.st_mode);
  return fifo ? OpenFifo(call, Argument + 1) : RunPlain(call);
}

template <size_t Argument>
long ReadLink(TrappedCall& call) {
  const auto* path = call.At<const char>(Argument);
  const long size = WithRealPath<Argument>(call);
  const bool of_thread = size > 0 && strncmp(path, "/proc/thread-self", SIZE_MAX) == 0;
  if (!of_thread && (size <= 0 || strncmp(path, "/proc/self", SIZE_MAX) != 0)) return size;
  char target[32];
  char* end = AppendNumber(target, call.thread.slot->process);
  if (of_thread) end = AppendNumber(stpcpy(end, "/task/"), call.thread.slot->id);
  const long kept = end - target < call.Int(Argument + 2) ? end - target : call.Int(Argument + 2);
  memcpy(call.At<char>(Argument + 1), target, kept);
  return kept;
}

bool ListsThreads(int directory) {
  struct statfs system;
  if (Raw(SYS_fstatfs, Unfiltered(directory), &system) != 0 || system.f_type != PROC_SUPER_MAGIC)
    return false;
  char link[48];
  char target[48];
  AppendNumber(stpcpy(link, "/proc/thread-self/fd/"), directory);
  const long size = Raw(SYS_readlinkat, Unfiltered(AT_FDCWD), link, target, sizeof target);
  return size > 5 && strncmp(target + size - 5, "/task", 5) == 0;
}

// A virtual id may need a longer entry than the real one. The older call has an entry's type after
// its name.
long ListDirectory(TrappedCall& call) {
  constexpr uint16_t kEntryBytes = 32;
  const size_t name = offsetof(dirent64, d_name) - (call.number == SYS_getdents ? 1 : 0);
  alignas(dirent64) char entries[4096];
  auto* out = call.At<char>(1);
  if (call[2] / 2 < kEntryBytes || !ListsThreads(call.Int(0)) || !IsMapped(out)) return call.Run();
  const long size = Raw(SYS_getdents64, Unfiltered(call.Int(0)), entries,
                        call[2] / 2 < sizeof entries ? call[2] / 2 : sizeof entries);
  for (long at = 0; at < size; out += kEntryBytes) {
    const auto& entry = *reinterpret_cast<const dirent64*>(entries + at);
    at += entry.d_reclen;
    const dirent64 shown{
        .d_ino = 1, .d_off = entry.d_off, .d_reclen = kEntryBytes, .d_type = DT_DIR};
    memcpy(out, &shown, kEntryBytes);
    WithIds(entry.d_name, out + name, [&](pid_t id) { return call.thread.VirtualId(id); });
    out[kEntryBytes - 1] = DT_DIR;
  }
  return size < 0 ? size : out - call.At<char>(1);
}

}  // namespace

// No real id is longer than a virtual one.
RealPath::RealPath(TrappedCall& call, size_t argument) {
  const auto* path = call.At<const char>(argument);
  if (!IsMapped(path) || (path[0] != '/') || strlen(path) >= sizeof path_ / 2) return;
  // The supervisor follows that link in all other calls.
  if (call.number == SYS_execve && StartsWith(path, kFabricLink)) {
    const long size = Raw(SYS_readlink, kFabricLink, path_, sizeof path_ / 2);
    if (size <= 0) return;
    stpcpy(path_ + size, path + strlen(kFabricLink));
  } else if (StartsWith(path, "/proc/")) {
    WithIds(path, path_, [&](pid_t id) { return call.thread.RealId(id); });
  } else {
    return;
  }
  call[argument] = reinterpret_cast<uintptr_t>(path_);
}

char* AppendNumber(char* end, uint32_t number) {
  if (number >= 10) end = AppendNumber(end, number / 10);
  *end++ = static_cast<char>('0' + number % 10);
  *end = '\0';
  return end;
}

void ClaimNames(Thread& thread) {
  if (!std::exchange(thread.process->claimed_names, true)) thread.Ask(Request::kClaimNames);
}

void AddPathCalls() {
  Handle({SYS_open}, Open<0>);
  Handle({SYS_openat}, Open<1>);
  Handle({SYS_mkdir}, MakeDirectory<0>);
  Handle({SYS_mkdirat}, MakeDirectory<1>);
  Handle({SYS_readlink}, ReadLink<0>);
  Handle({SYS_readlinkat}, ReadLink<1>);
  Handle({SYS_getdents, SYS_getdents64}, ListDirectory);
  Handle({SYS_stat, SYS_lstat, SYS_access, SYS_chdir, SYS_statfs}, WithRealPath<0>);
  Handle({SYS_newfstatat, SYS_statx, SYS_faccessat, SYS_faccessat2, SYS_openat2}, WithRealPath<1>);
}

}  // namespace weft::preload
