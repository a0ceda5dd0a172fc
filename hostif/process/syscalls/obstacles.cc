#include "hostif/process/syscalls/obstacles.h"

#include <climits>

#include "hostif/process/finding_kinds.h"
#include "hostif/process/syscalls/procfs.h"

namespace weft::process {
namespace {

using enum protocol::Obstacle;

std::string TextAt(const Syscall& syscall, uint64_t address) {
  std::string text;
  for (char next = 0; text.size() < PATH_MAX &&
                      syscall.Read(address + text.size(), MutableBytesOf(next)) && next != '\0';) {
    text += next;
  }
  return text;
}

// Completes "runs".
std::string Describe(protocol::Obstacle obstacle, const std::string& caller,
                     const std::string& path) {
  const std::string& program = path.empty() ? caller : path;
  switch (obstacle) {
    case kSetUid:
      return program + ", which is set-uid or set-gid, and gains no rights here";
    case k32Bit:
      return program +
             ", which is a 32-bit program, and sees neither the host's devices nor its network";
    case kUnreadable:
      return caller +
             ", whose memory Weft may not read, so that it sees neither the host's "
             "devices nor its names";
    case kOwnChdir:
      return caller + ", which makes its own system calls, and so cannot change its directory to " +
             path;
    case kOwnNetwork:
      return caller +
             ", which uses rdma_cm in a network namespace of its own. Linux would find none "
             "of the host's addresses there";
    case kWallClock:
      return caller + ", which does not load the virtual clock, and so reads the wall clock";
    case kOwnArming:
      return caller +
             ", which has libibverbs linked into it. A request for a CQ's event can then "
             "be lost on this device";
  }
  return caller;
}

}  // namespace

void ReportObstacle(const Kernel& kernel, const Syscall& syscall, protocol::Obstacle obstacle,
                    uint64_t path) {
  if (syscall.CallerHasEnded()) return;
  const std::string text = Describe(obstacle, CommandOf(syscall.pid()), TextAt(syscall, path));
  kernel.simulation.findings().Record(kNeedsVm, kernel.name, std::hash<std::string>()(text),
                                      "runs {}. If that matters, run it with --vm.", text);
}

}  // namespace weft::process
