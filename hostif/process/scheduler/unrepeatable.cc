#include "hostif/process/scheduler/unrepeatable.h"

#include <fmt/core.h>

namespace weft::process::scheduler {
namespace {

// Completes "runs PROGRAM, which".
const char* Reason(Unrepeatable why) {
  using enum Unrepeatable;
  switch (why) {
    case kInput:
      return "got input or a signal from outside the fabric, at a time that the wall clock decides";
    case kPeer:
      return "has a Unix socket whose other end is outside the fabric";
    case kSignal:
      return "was killed from outside the fabric";
    case kNetwork:
      return "talks to the real machine or its network";
    case kControl:
      return "was started or disturbed from outside the fabric, by `weft on` or `weft ctl`";
    case kCountingLoop:
      return "spins in a loop that changes a counter and calls nothing. How far that has counted "
             "when Weft stops it depends on this machine's speed";
    case kLongComputation:
      return "has computed or spun for seconds without a call. Weft has stopped it at a point that "
             "depends on this machine's speed, so that time can pass";
    case kUnknownWait:
      return "has long waited in a call that the scheduler cannot end, so that others go on "
             "without it";
    case kNoPreload:
      return "starts a program that is static or 32-bit. That runs by itself, on the wall clock";
    case kOwnIds:
      return "starts a process in a PID namespace. That runs by itself, on the wall clock";
    case kTraced:
      return "traces or is traced by another program of the fabric. The tracer takes no turns; for "
             "a debugger, use --gdb";
    case kProcessorTimer:
      return "has a timer on its processor time, which is this machine's";
    case kRandomLayout:
      return "has its memory at random addresses, since this machine or container refuses "
             "personality(ADDR_NO_RANDOMIZE)";
    case kSameNames:
      return "makes files with the same names as another run with this seed, which has not ended";
    case kWallClock:
      return "was ended by a limit of wall time";
    case kOwnVdso:
      return "reads the wall clock, since this machine refuses writes to /proc/self/mem";
  }
  return "made a request that Weft does not know";
}

}  // namespace

std::string Explain(Unrepeatable why, const std::string& program) {
  return fmt::format("runs {}, which {}. Another run with this seed may differ.", program,
                     Reason(why));
}

}  // namespace weft::process::scheduler
