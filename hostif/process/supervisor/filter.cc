#include "hostif/process/supervisor/filter.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "hostif/process/protocol.h"

namespace weft::process::supervisor {
namespace {

using Test = Condition::Test;
using Program = std::vector<sock_filter>;

// Since Linux 6.6, caller and supervisor can hand one processor back and forth, which is several
// times as quick.
constexpr uint64_t kSetFlags = SECCOMP_IOW(4, uint64_t);
constexpr uint64_t kSynchronousWakeUp = 1;

sock_filter Load(uint32_t offset) { return BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset); }
sock_filter Return(uint32_t action) { return BPF_STMT(BPF_RET | BPF_K, action); }

// Skips `skip` instructions unless the test holds.
sock_filter Require(Test test, uint32_t value, size_t skip) {
  const bool negated = test == Test::kUnequal || test == Test::kAtMost;
  const int jump = test == Test::kAtLeast ? BPF_JGE : test == Test::kAtMost ? BPF_JGT : BPF_JEQ;
  return {.code = static_cast<uint16_t>(BPF_JMP | jump | BPF_K),
          .jt = static_cast<uint8_t>(negated ? skip : 0),
          .jf = static_cast<uint8_t>(negated ? 0 : skip),
          .k = value};
}

// Calls of 32-bit code pass, except those that could open a socket or an io_uring.
Program ForeignCalls() {
  constexpr uint32_t kX32 = 0x4000'0000;
  constexpr uint32_t kSocketCall32 = 102;
  constexpr uint32_t kSocket32 = 359;
  const sock_filter refuse = Return(SECCOMP_RET_ERRNO | EAFNOSUPPORT);
  Program foreign{Load(offsetof(seccomp_data, nr))};
  for (const uint32_t number : {kSocketCall32, kSocket32, uint32_t{SYS_io_uring_setup}}) {
    foreign.insert(foreign.end(), {Require(Test::kEqual, number, 1), refuse});
  }
  foreign.push_back(Return(SECCOMP_RET_ALLOW));
  Program program{Load(offsetof(seccomp_data, arch)),
                  Require(Test::kUnequal, AUDIT_ARCH_X86_64, foreign.size())};
  program.insert(program.end(), foreign.begin(), foreign.end());
  program.insert(program.end(), {Load(offsetof(seccomp_data, nr)), Require(Test::kAtLeast, kX32, 1),
                                 Return(SECCOMP_RET_ERRNO | ENOSYS)});
  return program;
}

void Compile(Pattern pattern, Program& program) {
  constexpr size_t kPerCondition = 3;
  pattern.conditions.push_back(
      {.value = protocol::kUnfilteredTag, .test = Test::kUnequal, .upper_half = true});
  size_t left = pattern.conditions.size() * kPerCondition + 1;
  program.push_back(Load(offsetof(seccomp_data, nr)));
  program.push_back(Require(Test::kEqual, pattern.number, left));
  for (const Condition& condition : pattern.conditions) {
    left -= kPerCondition;
    program.push_back(Load(offsetof(seccomp_data, args) + condition.argument * sizeof(uint64_t) +
                           (condition.upper_half ? sizeof(uint32_t) : 0)));
    program.push_back(BPF_STMT(BPF_ALU | BPF_AND | BPF_K, condition.mask));
    program.push_back(Require(condition.test, condition.value, left));
  }
  program.push_back(Return(SECCOMP_RET_USER_NOTIF));
}

}  // namespace

bool Pattern::Matches(const seccomp_data& call) const {
  const auto holds = [&](const Condition& condition) {
    const uint32_t value =
        call.args[condition.argument] >> (condition.upper_half ? 32 : 0) & condition.mask;
    if (condition.test == Test::kAtLeast) return value >= condition.value;
    if (condition.test == Test::kAtMost) return value <= condition.value;
    return (value == condition.value) == (condition.test == Test::kEqual);
  };
  return call.nr == number && std::ranges::all_of(conditions, holds);
}

os::Descriptor InstallFilter(const std::vector<Pattern>& patterns) {
  Program program = ForeignCalls();
  for (const Pattern& pattern : patterns) Compile(pattern, program);
  program.push_back(Return(SECCOMP_RET_ALLOW));
  const sock_fprog whole{static_cast<uint16_t>(program.size()), program.data()};

  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  // A signal must not end a call that the simulator has begun.
  constexpr uint32_t kFlags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW |
                              SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
  os::Descriptor listener(
      static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, kFlags, &whole)));
  if (listener.valid()) ioctl(listener.get(), kSetFlags, kSynchronousWakeUp);
  return listener;
}

std::optional<std::string> WhyNoFilter() {
  const pid_t child = fork();
  if (child == 0) _exit(InstallFilter({}).valid() ? 0 : errno);
  if (child < 0) os::NoteFailedFork(errno);
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return std::nullopt;
  const int error = WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
  if (error == 0 || error == EMFILE) return std::nullopt;
  if (error == EBUSY) {
    return "process hosts need a seccomp listener, and Linux allows only one. This process has one "
           "already, from its container or because it runs on a process host. Use --vm";
  }
  utsname system{};
  uname(&system);
  return std::string("process hosts need seccomp filters as Linux has them since 5.19, and ") +
         system.release + " refuses them here (" + strerror(error) +
         "). Use a newer kernel, or a container that allows seccomp(2), or --vm";
}

}  // namespace weft::process::supervisor
