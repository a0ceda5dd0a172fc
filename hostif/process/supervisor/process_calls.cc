// Calls that start and end processes, and those about a process's name, limits and credentials.
#include <elf.h>
#include <linux/capability.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fstream>

#include "hostif/process/supervisor/supervisor.h"
#include "hostif/process/syscalls/procfs.h"

namespace weft::process::supervisor {
namespace {

using protocol::Call;
using protocol::Obstacle;
using protocol::Order;

uint32_t PersonalityOf(const Trap& trap) {
  uint32_t flags = 0;
  std::ifstream(ProcPath(trap.thread(), "personality")) >> std::hex >> flags;
  return flags;
}

// The dynamic loader does not count. Tools run it only to learn what a file needs.
bool Is32BitProgram(const std::string& path) {
  const os::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct {
    Elf32_Ehdr header;
    std::array<Elf32_Phdr, 4> segments;
  } start{};
  if (read(file.get(), &start, sizeof start) < 0 || start.header.e_ident[EI_CLASS] != ELFCLASS32 ||
      memcmp(start.header.e_ident, ELFMAG, SELFMAG) != 0) {
    return false;
  }
  return start.header.e_type == ET_EXEC ||
         std::ranges::count(start.segments, PT_INTERP, &Elf32_Phdr::p_type) != 0;
}

// A filter keeps a program from gaining rights, and passes every call of 32-bit code.
std::optional<Obstacle> ObstacleIn(const std::string& program) {
  struct stat status{};
  if (stat(program.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  if (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
      ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid())) {
    return Obstacle::kSetUid;
  }
  return Is32BitProgram(program) ? std::optional(Obstacle::k32Bit) : std::nullopt;
}

// A script's interpreter is taken to be dynamic. So is the loader itself, which has a name.
bool IsStatic(const std::string& path) {
  const os::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct {
    Elf64_Ehdr header;
    std::array<Elf64_Phdr, 8> segments;
  } start{};
  if (read(file.get(), &start, sizeof start) < 0 ||
      memcmp(start.header.e_ident, ELFMAG, SELFMAG) != 0)
    return false;
  return start.header.e_ident[EI_CLASS] != ELFCLASS64 ||
         (std::ranges::count(start.segments, PT_INTERP, &Elf64_Phdr::p_type) == 0 &&
          path.find("/ld-linux") == std::string::npos);
}

protocol::Load LoadOf(const Trap& trap, const std::string& program) {
  if (access(program.c_str(), X_OK) == 0 && IsStatic(program))
    return protocol::Load::kWithoutPreload;
  return (PersonalityOf(trap) & ADDR_NO_RANDOMIZE) != 0 ? protocol::Load::kPlainly
                                                        : protocol::Load::kAtRandom;
}

void CheckAndExecute(Supervisor& supervisor, const Trap& trap, const std::string& program,
                     uint64_t address) {
  // The supervisor has another /proc/self than the caller.
  if (access(program.c_str(), X_OK) != 0 && program.find("/root/proc/") == std::string::npos) {
    return trap.Continue();
  }
  const auto check = [&supervisor, trap, program, address] {
    const std::optional<Obstacle> obstacle = ObstacleIn(program);
    obstacle ? supervisor.ReportObstacle(trap, *obstacle, address) : trap.Continue();
  };
  if (supervisor.watched.empty() || !supervisor.watched.Has(trap.process())) return check();
  supervisor.simulator.Ask(trap, {.call = Call::kExecuting},
                           [check](const Order& /*reply*/, os::Descriptor /*given*/) { check(); });
}

void Execute(Supervisor& supervisor, const Trap& trap, int directory, uint64_t address) {
  const std::string program = trap.PlaceOf(directory, address);
  if (!supervisor.profile.virtual_clock) return CheckAndExecute(supervisor, trap, program, address);
  supervisor.simulator.Ask(
      trap, {.call = Call::kLoading, .size = static_cast<uint64_t>(LoadOf(trap, program))},
      [&supervisor, trap, program, address](const Order& /*reply*/, os::Descriptor /*given*/) {
        CheckAndExecute(supervisor, trap, program, address);
      });
}

// The simulator hears of each in turn, and then the call goes on.
void End(Supervisor& supervisor, const Trap& trap, std::vector<pid_t> processes) {
  if (processes.empty()) return trap.Continue();
  const auto last = static_cast<uint64_t>(processes.back());
  processes.pop_back();
  supervisor.simulator.Ask(
      trap, {.call = Call::kEnding, .target = last},
      [&supervisor, trap, processes](const Order& /*reply*/, os::Descriptor /*given*/) {
        End(supervisor, trap, processes);
      });
}

void Exit(Supervisor& supervisor, const Trap& trap) {
  const pid_t process = trap.process();
  if (!supervisor.watched.Has(process)) return trap.Continue();
  supervisor.watched.Remove(process);
  End(supervisor, trap, {process});
}

// With the meanings that kill() gives to zero and to negative numbers.
void Kill(Supervisor& supervisor, const Trap& trap, int signal) {
  const pid_t target = trap.Int(0);
  if (target > 0 && !supervisor.watched.Has(target)) return trap.Continue();
  const pid_t group = target == 0 ? getpgid(trap.thread()) : -target;
  std::vector<pid_t> processes = supervisor.watched.processes();
  std::erase_if(processes, [&](pid_t process) {
    const bool aimed = target > 0 ? process == target : target == -1 || getpgid(process) == group;
    const auto has = [&](const char* set) {
      return (ProcField(process, "status", set, 16).value_or(0) >> (signal - 1) & 1) != 0;
    };
    return !aimed || has("SigCgt") || has("SigIgn") || has("SigBlk");
  });
  End(supervisor, trap, std::move(processes));
}

void ChangeCredentials(Supervisor& supervisor, const Trap& trap) {
  if (!supervisor.watched.Has(trap.process())) return trap.Continue();
  supervisor.simulator.AskAndContinue(trap, {.call = Call::kNewCredentials});
}

std::string NamespaceOf(const Trap& trap) { return ReadLink(ProcPath(trap.thread(), "ns/uts")); }

// The machine's name is not a program's to change.
void SetName(Supervisor& supervisor, const Trap& trap) {
  if (SharesNamespace(trap.thread(), "uts")) return trap.Return(-EPERM);
  supervisor.named.insert(NamespaceOf(trap));
  trap.Continue();
}

void Uname(Supervisor& supervisor, const Trap& trap) {
  if (supervisor.named.contains(NamespaceOf(trap))) return trap.Continue();
  // The answer depends on the caller's personality.
  const int own = personality(PersonalityOf(trap));
  utsname system{};
  uname(&system);
  personality(own);
  static_assert(sizeof system.nodename == sizeof supervisor.profile.name);
  memcpy(system.nodename, supervisor.profile.name, sizeof system.nodename);
  trap.Write(trap[0], &system, sizeof system) ? trap.Return(0) : trap.Continue();
}

// The host's limit on locked memory may be higher than the machine allows. So it is kept in
// RLIMIT_LOCKS, which Linux inherits and guards as any other but no longer uses.
void LimitLockedMemory(const Supervisor& supervisor, const Trap& trap, pid_t process,
                       uint64_t wanted_at, uint64_t former_at) {
  if (process == 0) process = trap.thread();
  rlimit former{};
  rlimit wanted{};
  if (prlimit(process, RLIMIT_LOCKS, nullptr, &former) != 0) return trap.Continue();
  if (wanted_at != 0) {
    if (!trap.Read(wanted_at, &wanted, sizeof wanted)) return trap.Continue();
    const uint64_t capabilities = ProcField(trap.thread(), "status", "CapEff", 16).value_or(0);
    const uint64_t most = (capabilities >> CAP_SYS_RESOURCE & 1) != 0
                              ? supervisor.profile.locked_memory_limit
                              : former.rlim_max;
    if (wanted.rlim_cur <= wanted.rlim_max && wanted.rlim_max > most) return trap.Return(-EPERM);
    if (prlimit(process, RLIMIT_LOCKS, &wanted, nullptr) != 0) return trap.Return(-errno);
    // For mlock().
    if (rlimit real{}; prlimit(process, RLIMIT_MEMLOCK, nullptr, &real) == 0) {
      real.rlim_cur = std::min(wanted.rlim_cur, real.rlim_max);
      prlimit(process, RLIMIT_MEMLOCK, &real, nullptr);
    }
  }
  former_at != 0 ? trap.ReturnAt(former_at, former) : trap.Return(0);
}

}  // namespace

Rules ProcessRules() {
  using S = Supervisor&;
  using T = const Trap&;
  Rules rules{
      {{SYS_execve}, [](S s, T t) { Execute(s, t, AT_FDCWD, t[0]); }},
      {{SYS_execveat}, [](S s, T t) { Execute(s, t, t.Int(0), t[1]); }},
      {{SYS_exit_group}, Exit},
      {{SYS_uname}, Uname},
      {{SYS_sethostname}, SetName},
      {{SYS_prlimit64, {{1, RLIMIT_MEMLOCK}}},
       [](S s, T t) { LimitLockedMemory(s, t, t.Int(0), t[2], t[3]); }},
      {{SYS_getrlimit, {{0, RLIMIT_MEMLOCK}}},
       [](S s, T t) { LimitLockedMemory(s, t, 0, 0, t[1]); }},
      {{SYS_setrlimit, {{0, RLIMIT_MEMLOCK}}},
       [](S s, T t) { LimitLockedMemory(s, t, 0, t[1], 0); }},
      // It could open files and sockets past the filter. Containers refuse it in the same way.
      {{SYS_io_uring_setup}, [](S /*s*/, T t) { t.Return(-EPERM); }},
  };
  for (const uint32_t signal : {SIGKILL, SIGTERM, SIGABRT, SIGINT, SIGHUP}) {
    rules.push_back({{SYS_kill, {{1, signal}}}, [](S s, T t) { Kill(s, t, t.Int(1)); }});
    rules.push_back({{SYS_tgkill, {{2, signal}}}, [](S s, T t) { Kill(s, t, t.Int(2)); }});
  }
  for (const int number : {SYS_capset, SYS_setuid, SYS_setgid, SYS_setreuid, SYS_setregid,
                           SYS_setresuid, SYS_setresgid, SYS_setgroups}) {
    rules.push_back({{number}, ChangeCredentials});
  }
  return rules;
}

}  // namespace weft::process::supervisor
