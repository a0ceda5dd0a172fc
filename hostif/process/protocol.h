// What the simulator, a program's supervisor and the preload agree on. Data only.
//
// A seccomp filter stops each system call that may concern the host, and hands it to the
// supervisor. That answers what it can, and sends the simulator a Request for the rest.
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <cstdint>

namespace weft::process::protocol {

// Files of the host's own, as its programs name them.
inline constexpr char kOwnDirectory[] = "/dev/.weft";
inline constexpr char kProfilePath[] = "/dev/.weft/profile";
inline constexpr char kClockPagePath[] = "/dev/.weft/clock";
// The host's name, for scripts.
inline constexpr char kHostVariable[] = "WEFT_HOST";

// The simulator's files are known by their mode, so dup, fork and exec need no care.
enum class Mark : uint16_t {
  kNone = 0,
  kLiveFile = S_ISVTX | 0444,     // Its text is made when it is opened...
  kLiveText = S_ISVTX | 0644,     // ...and again whenever this is read from its start.
  kDevice = S_ISVTX | 0606,       // A device node, or one that is open. Plain writes fail on these.
  kAsyncEvents = S_ISVTX | 0604,  // Owes its reader a fatal event if the simulator dies.
  kEvents = S_ISVTX | 0600,       // Past its end, reads fail with EIO.
  kNetlink = S_ISVTX | 0707,
  kSocket = S_ISVTX | 0770,  // Of IPv4 or IPv6, with the SocketBits that hold for it.
};

constexpr Mark MarkOf(mode_t mode) {
  return (mode & S_ISVTX) == 0 || S_ISDIR(mode) ? Mark::kNone : static_cast<Mark>(mode & ALLPERMS);
}

enum class SocketBit : uint8_t {
  kDatagram = 1,
  // The simulator has a descriptor for it too, and must be told when the program closes its own.
  kHeld = 2,
  // It was shut down for reading, and what has come since waits in the simulator.
  kShutForReading = 4,
};

// A flag of recvmsg() that Linux has no use for. It asks only for what waits in the simulator.
inline constexpr int kPastOwnEnd = 0x8000;

constexpr bool IsSocket(Mark mark) {
  return (static_cast<mode_t>(mark) & ~S_IRWXO) == static_cast<mode_t>(Mark::kSocket);
}
constexpr bool Has(Mark mark, SocketBit bit) {
  return IsSocket(mark) && (static_cast<mode_t>(mark) & static_cast<mode_t>(bit)) != 0;
}
constexpr bool IsStream(Mark mark) { return IsSocket(mark) && !Has(mark, SocketBit::kDatagram); }

// Addresses are the caller's.
enum class Call : uint16_t {
  kOpened,          // `file` is being opened. Gives the descriptor.
  kRereading,       // `descriptor`, a kLiveText, is about to be read from its start.
  kDeviceNumber,    // Of `file`.
  kIoctl,           // Command `size` with `address`, on `file`.
  kWrite,           // To `file`.
  kMapping,         // `size` bytes of `file`, from the offset `address`. Zero allows it.
  kOpenNetlink,     // Protocol `size`.
  kJoinNetlink,     // `file` leaves the groups in the mask `address`, and joins those in `size`.
  kInterfaceIoctl,  // Command `size` with `address`.

  // These have the system call's `arguments`, and its number as `size`.
  kOpenSocket,
  kSocket,       // On `file`.
  kAwaitSocket,  // Returns zero when that call, which gave kWaitAgain, may be repeated.

  // On the virtual clock. The second has the system call's `arguments`, and its number as `size`.
  kLoading,  // The caller is about to call exec. `size` is a Load.
  kTimer,

  // From the preload.
  kTakeError,      // Returns the errno that is pending for the socket `file`. `size`: for a reader.
  kSocketClosed,   // The caller has closed a descriptor of the socket with inode `size`.
  kSettleNetlink,  // Returns once all that was sent on `file` has been answered.
  // Returns the ArmingNotice of the context `file`. Polls of a CQ set the byte at `address`.
  kArmingNotice,
  kArming,          // That notice, for the CQ with handle `size`.
  kLibraryRefusal,  // The LibraryRefusal at `address`, on the context `file`.
  kCrashing,        // With the signal in the lower half of `size`, and the thread in the upper.
  kSanitizer,       // `size` is a sanitizer::Message.
  kJoin,            // Returns the index of the caller's slot on the virtual clock.
  kTimedTraffic,    // The caller has read a clock before and after a completion.

  // What the caller is about to do to a range of memory. kNotMine means that none of it is
  // pinned, and kStillWatched that a device pages it on demand.
  kUnmapping,
  kDiscarding,  // Its private pages.
  kRemoving,    // Its pages, from the file that it shares.
  kTruncating,  // The same for a range of `file`.
  kMoving,
  kProtecting,  // It takes away the right to write, or all.
  // How the caller's tentative calls have ended. Neither has a reply.
  kSucceeded,  // The range has moved to `target`.
  kFailed,
  kExecuting,
  kEnding,  // The process `target` is about to exit or to be killed.

  kNewCredentials,
  kNeedsVm,    // `size` is an Obstacle. `address` is that of a path, or zero.
  kExited,     // The program, with status `size`. This has no reply.
  kCannotFork  // With errno `size`. Nor has this.
};

enum class Load : uint8_t { kPlainly, kWithoutPreload, kAtRandom };

// What a process host cannot give a program.
enum class Obstacle : uint8_t {
  kSetUid,
  k32Bit,
  kUnreadable,
  kOwnChdir,
  kOwnNetwork,
  kWallClock,
  kOwnArming
};

// When a provider must hear of ibv_req_notify_cq(), besides reading its doorbell.
enum class ArmingNotice : uint8_t { kNever, kBeforeSolicited, kAfterEach };

// A call that a provider's library has refused. A post with no `error` has succeeded after one.
struct LibraryRefusal {
  enum class Verb : uint8_t {
    kCreateQp,
    kCreateCq,
    kCreateSrq,
    kCreateAh,
    kPostSend,
    kPostReceive
  };

  Verb verb{};
  int error = 0;
  uint32_t qp = 0;  // Its handle.
  // Those of its arguments that it has. The first of each pair is for sends, or a CQ's entries.
  uint32_t requests[2] = {};
  uint32_t segments[2] = {};
  uint32_t inline_bytes = 0;
  uint32_t opcode = 0;
  uint32_t qp_type = 0;
  uint8_t port = 0;
  uint8_t global = 0;
};

struct FileId {
  uint64_t device = 0;
  uint64_t inode = 0;

  constexpr bool operator==(const FileId&) const = default;
  constexpr bool operator<(const FileId& other) const {
    return inode != other.inode ? inode < other.inode : device < other.device;
  }
};

struct Request {
  Call call{};
  // The call may yet fail. Devices must keep still until kSucceeded or kFailed.
  bool tentative = false;
  uint8_t unused = 0;
  int descriptor = -1;
  FileId file;
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t target = 0;
  uint64_t arguments[6] = {};
  // Zero if nobody waits for a reply.
  uint64_t id = 0;
  pid_t process = 0;
  pid_t thread = 0;
};

// Results beside those of a system call.
inline constexpr int64_t kNotMine = -4000;    // The simulator does not know `file`.
inline constexpr int64_t kWaitAgain = -4001;  // Read a byte from `file`, then repeat the call.
inline constexpr int64_t kStillWatched = -4002;

// From the simulator to a supervisor.
struct Order {
  enum class Kind : uint32_t {
    // `result` for the request `id`. If a descriptor comes with it, the caller's number for that
    // goes into the range, or else is the result.
    kReturn,
    // The range of `process` is pinned. If there is an `id`, that call faults its pages in, for
    // writing if `result` is not zero.
    kPinned,
    kSignal,  // `result`, for the program's process group.
    kStop,    // Kill every process that the program has left, then exit.
  };

  Kind kind{};
  pid_t process = 0;
  // The descriptor takes the place of the one that the call is on.
  bool replaces = false;
  uint64_t id = 0;
  int64_t result = 0;
  uint64_t address = 0;
  uint64_t size = 0;
};

// Linux ignores the upper half of an argument that is a descriptor. The preload puts a tag there,
// either to pass the filter or to make one of its own calls.
inline constexpr uint32_t kUnfilteredTag = 0x5745'0000;
inline constexpr uint32_t kCallTag = 0x5746'0000;  // With the Call in its lower half.

// A filter cannot see what a descriptor is, so it knows a write to a device by its size alone.
inline constexpr uint32_t kCommandWord = 4;
inline constexpr uint32_t kShortestCommand = 12;
inline constexpr uint32_t kLongestCommand = 1020;
constexpr bool IsCommandSize(uint64_t size) {
  return size % kCommandWord == 0 && size >= kShortestCommand && size <= kLongestCommand;
}

inline constexpr uint32_t kMaxHosts = 1024;
// Of a host on the virtual clock.
inline constexpr uint32_t kMaxProcessors = 64;

// The fabric's addresses: 198.18.0.0/15 and 2001:2::/32.
inline constexpr uint32_t kFabricNetwork = 0xc612'0000;
inline constexpr uint32_t kFabricMask = 0xfffe'0000;
inline constexpr uint32_t kFabricPrefix6 = 0x2001'0002;

// Written once, before the host's first program starts.
struct Profile {
  char name[65];
  bool virtual_clock;
  // The paths that are the host's own, all under /dev, /etc, /proc and /sys. An empty string ends
  // the list.
  char prefixes[4096];
  uint64_t locked_memory_limit;
  uint32_t host;
};

}  // namespace weft::process::protocol
