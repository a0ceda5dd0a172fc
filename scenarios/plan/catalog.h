// Every kind of finding, of all layers.
#pragma once

#include <array>
#include <vector>

#include "model/core/findings.h"

namespace weft::scenarios {

inline constexpr FindingKind kStalled{
    "stalled", "Flows, programs or the start of a host could make no more progress.",
    "See what the QPs wait for, in the findings beside it."};
inline constexpr FindingKind kNoDeviceOpened{
    "no-device-opened", "Under --strict, a command ended without having opened an RDMA device.",
    "See why the command found none: a test suite may have skipped its tests."};
inline constexpr FindingKind kNoRdmaTraffic{
    "no-rdma-traffic",
    "Under --strict, programs on several hosts opened their cards, and then used only TCP or UDP.",
    "See why they fell back: most libraries have a setting that forbids it."};
inline constexpr FindingKind kDriverError{
    "driver-error", "A program in a guest failed, and a driver had logged an error while it ran.",
    "Find the message in the driver's source. The guest's kernel log has the rest."};
inline constexpr FindingKind kNoProvider{
    "no-provider",
    "A command failed without finding a device, for which libibverbs has no provider.",
    "Install the provider: in Debian, `ibverbs-providers`."};
inline constexpr FindingKind kHostDied{"host-died", "A guest stopped while the run went on.",
                                       "Read the guest's kernel log."};

inline constexpr FindingKind kOutOfMemory{"out-of-memory",
                                          "A guest's kernel killed a program for lack of memory.",
                                          "Give the host the `memory` that the finding names. Your "
                                          "machine lends only what the guest touches."};
inline constexpr FindingKind kKernelOops{"kernel-oops",
                                         "A guest's kernel printed an oops, a panic, a WARNING, or "
                                         "a report of KASAN, UBSAN or lockdep. It fails the run.",
                                         "Follow its trace. The guest's kernel log has all of it."};

inline constexpr FindingKind kKernelLeak{
    "kernel-leak",
    "A scan by a guest's kmemleak found memory that nothing points to. It fails the run.",
    "Its trace shows where the memory was allocated. Free it on every path."};

inline constexpr std::array kFindingKinds{kStalled,    kNoDeviceOpened, kNoRdmaTraffic,
                                          kNoProvider, kHostDied,       kOutOfMemory,
                                          kKernelOops, kKernelLeak,     kDriverError};

// By name, and each name once.
const std::vector<FindingKind>& AllFindingKinds();

}  // namespace weft::scenarios
