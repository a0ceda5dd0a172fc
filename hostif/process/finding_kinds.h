// What the kernel's part of a process host can report.
#pragma once

#include <array>

#include "model/core/findings.h"

namespace weft::process {

inline constexpr FindingKind kMemlockLimit{
    "memlock-limit", "A program tried to pin more memory than its locked-memory limit allows.",
    "Raise `ulimit -l`, or register less at a time."};
inline constexpr FindingKind kStaleRegistration{
    "stale-registration", "A key was used after its memory was unmapped, remapped or discarded.",
    "Deregister memory before it is freed. A registration cache must see every munmap."};
inline constexpr FindingKind kNeedsVm{
    "needs-vm", "A program did something that a process host cannot do as Linux would.",
    "Run it with `--vm`."};
inline constexpr FindingKind kNeedsPrivilege{
    "needs-privilege", "A program asked for something that Linux allows only with a capability.",
    "Give its host `privileged: true`, and the program that capability on real machines."};
inline constexpr FindingKind kInheritedDescriptor{
    "inherited-descriptor",
    "A program wrote to an RDMA descriptor that it had from before a fork or a change of user.",
    "Create rdma_cm channels in the process that uses them, after it has dropped its rights."};
inline constexpr FindingKind kUnresolvedAddress{
    "unresolved-address", "No device could be found at an address, or no way that leads there.",
    "Use an address of the fabric, and give a GID: Ethernet has no LIDs."};
inline constexpr FindingKind kCmTimeout{
    "cm-timeout", "A connection manager's message got no answer, however often it was sent.",
    "See that the peer and the path are up."};
inline constexpr FindingKind kCmStaleConnection{
    "cm-stale-connection", "A new connection named a QP that an older connection still had.",
    "Give each connection a QP number of its own. After a peer's restart, connect again."};
inline constexpr FindingKind kBadQpTransition{
    "bad-qp-transition", "ibv_modify_qp named a state or attributes that do not fit the QP.",
    "Go from RESET through INIT and RTR to RTS, with the attributes that the finding lists."};
inline constexpr FindingKind kUnsupported{
    "unsupported", "Something was asked for that the device does not offer.",
    "Query the device, and do without. Its page lists what is absent."};

inline constexpr FindingKind kCallRefused{
    "call-refused",
    "A call of libibverbs or librdmacm failed because of its arguments or its order.",
    "Mend the call: the finding names the argument."};
inline constexpr FindingKind kCmRejected{
    "cm-rejected", "A host turned a connection request away, and no program of its own chose to.",
    "Listen on that address and port before the client connects."};
inline constexpr FindingKind kEventNotAcknowledged{
    "event-not-acknowledged",
    "A run stood still while a destroy call waited for events to be acknowledged.",
    "Acknowledge each event that is taken, before its object is destroyed."};
inline constexpr FindingKind kConnectionNotAccepted{
    "connection-not-accepted", "A run stood still while a connection request had no answer.",
    "Take each event of the listener's channel, and call `rdma_accept` or `rdma_reject`."};

// Only on the virtual clock.
inline constexpr FindingKind kNotReproducible{
    "not-reproducible",
    "A run on the virtual clock depended on something that its seed does not decide.",
    "None is needed, unless the run is to repeat. Then remove what the finding names.",
    /*remark=*/true};
inline constexpr FindingKind kInjectedDelay{
    "injected-delay", "A delay that the scenario's `schedule` names has held something up.",
    "Hardware can be as late there. Make the program wait for what it needs.",
    /*remark=*/true};

// Only with --sanitize.
inline constexpr FindingKind kBufferChanged{
    "buffer-changed-in-flight",
    "The buffer of a send or a write was changed before its completion was polled.",
    "Poll the completion first, or send inline or from a copy."};
inline constexpr FindingKind kBufferFreed{
    "buffer-freed-in-flight",
    "A posted buffer was freed, unmapped or deregistered, or left the stack; or a device used "
    "freed "
    "memory.",
    "Poll the completion or destroy the QP first, and deregister memory before it is freed."};
inline constexpr FindingKind kReadBeforeCompletion{
    "read-before-completion",
    "The buffer of a receive or a read was used before its completion was polled.",
    "Poll the completion first."};
inline constexpr FindingKind kUnorderedRequests{
    "unordered-requests", "Two requests in flight use the same bytes, in no promised order.",
    "Poll the first one's completion, or on one RC QP give the second `IBV_SEND_FENCE`."};
inline constexpr FindingKind kDataHeldBack{
    "data-held-back",
    "A program failed after the sanitizer had long kept data from it, for want of a poll.",
    "Use a buffer only after its completion. AddressSanitizer shows an earlier use.",
    /*remark=*/true};
inline constexpr FindingKind kLeftAtExit{
    "left-at-exit", "A program ended, or closed its device, without destroying its objects.",
    "None is needed: the kernel destroys them. In a long run they would be a leak.",
    /*remark=*/true};

inline constexpr std::array kFindingKinds{
    kMemlockLimit,         kStaleRegistration,     kNeedsVm,       kInheritedDescriptor,
    kNeedsPrivilege,       kUnresolvedAddress,     kCmTimeout,     kCmStaleConnection,
    kBadQpTransition,      kUnsupported,           kCallRefused,   kCmRejected,
    kEventNotAcknowledged, kConnectionNotAccepted, kBufferChanged, kBufferFreed,
    kReadBeforeCompletion, kUnorderedRequests,     kDataHeldBack,  kLeftAtExit,
    kNotReproducible,      kInjectedDelay};

}  // namespace weft::process
