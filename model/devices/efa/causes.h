// Every reason for which the device refuses, drops or fails something, with all that follows from
// it: the finding, the counter, and the status of the command or completion.
#pragma once

#include <optional>

#include "model/devices/efa/commands.h"
#include "model/devices/efa/counters.h"
#include "model/devices/efa/finding_kinds.h"
#include "model/devices/efa/layout/io.h"
#include "model/nic/finding_kinds.h"

namespace weft::efa {

struct Cause {
  // None for what happens in healthy runs too, or has been reported where it began.
  const FindingKind* finding = nullptr;
  std::optional<Counter> counter = std::nullopt;
  Status status = Status::kIllegalParameter;
  CompletionStatus completion = CompletionStatus::kInternalError;
};

namespace cause {

constexpr Cause OfCommand(const FindingKind& finding, Status status) {
  return {.finding = &finding, .status = status};
}
constexpr Cause OfCompletion(const FindingKind* finding, CompletionStatus completion,
                             std::optional<Counter> counter = {}) {
  return {.finding = finding, .counter = counter, .completion = completion};
}
constexpr Cause OfRefusal(const FindingKind* finding, CompletionStatus completion) {
  return OfCompletion(finding, completion, Counter::kRxDrops);
}

using enum CompletionStatus;

// Commands.
inline constexpr Cause kBadArgument = OfCommand(nic::kBadCommand, Status::kIllegalParameter);
inline constexpr Cause kUnknownObject = OfCommand(nic::kBadCommand, Status::kIllegalParameter);
inline constexpr Cause kObjectInUse = OfCommand(nic::kBadCommand, Status::kBusy);
inline constexpr Cause kBadPageList = OfCommand(nic::kBadCommand, Status::kMalformed);
inline constexpr Cause kBadHeader = OfCommand(nic::kBadCommand, Status::kMalformed);
inline constexpr Cause kUnknownCommand = OfCommand(nic::kUnsupported, Status::kBadOpcode);
inline constexpr Cause kUnsupportedArgument = OfCommand(nic::kUnsupported, Status::kUnsupported);
inline constexpr Cause kNoSuchPeer = OfCommand(nic::kUnknownGid, Status::kIllegalParameter);
inline constexpr Cause kNoMoreQps = OfCommand(nic::kQpsExhausted, Status::kNoResources);
inline constexpr Cause kNoMoreCqs = OfCommand(nic::kCqsExhausted, Status::kNoResources);
inline constexpr Cause kNoMoreKeys = OfCommand(nic::kKeysExhausted, Status::kNoResources);
inline constexpr Cause kNoMoreUars = OfCommand(nic::kUarsExhausted, Status::kNoResources);
inline constexpr Cause kNoMorePages =
    OfCommand(nic::kTranslationEntriesExhausted, Status::kNoResources);
inline constexpr Cause kNoMoreObjects = OfCommand(nic::kResourcesExhausted, Status::kNoResources);
inline constexpr Cause kLeakedObjects{&nic::kObjectsLeft};

// Doorbells and rings.
inline constexpr Cause kStrayDoorbell{&nic::kBadDoorbell};
inline constexpr Cause kQueueOverrun{&nic::kBadDoorbell};
inline constexpr Cause kCqFull{&nic::kCqOverrun};

// Work requests that fail on this device.
inline constexpr Cause kMalformedRequest = OfCompletion(&nic::kBadWorkRequest, kInternalError);
inline constexpr Cause kWrongOperation = OfCompletion(&nic::kBadWorkRequest, kUnsupportedOperation);
inline constexpr Cause kNoSuchAh = OfCompletion(&nic::kBadWorkRequest, kInvalidAh);
inline constexpr Cause kMessageTooLong = OfCompletion(&nic::kBadWorkRequest, kBadLength);
inline constexpr Cause kLkeyRefused = OfCompletion(&nic::kBadLkey, kInvalidLkey);
inline constexpr Cause kDmaFailed = OfCompletion(nullptr, kInvalidLkey);

// What a sender learns from the network. The responder reports its own reasons.
inline constexpr Cause kRnrNak{nullptr, Counter::kRnrNaks};
inline constexpr Cause kEndlessRnr{&nic::kReceiverNotReady};
inline constexpr Cause kOutOfRnrRetries = OfCompletion(&nic::kReceiverNotReady, kRemoteNotReady);
inline constexpr Cause kNeverAnswered =
    OfCompletion(&kPeerUnreachable, kUnreachable, Counter::kUnresponsiveRemoteEvents);
inline constexpr Cause kStoppedAnswering =
    OfCompletion(&kPeerUnreachable, kUnresponsive, Counter::kUnresponsiveRemoteEvents);
inline constexpr Cause kWrongResponse = OfCompletion(&nic::kInvalidPacket, kRemoteBadStatus);
inline constexpr Cause kStaleResponse{};

// Requests that a responder refuses. The status is the sender's.
inline constexpr Cause kNoSuchQp = OfRefusal(&nic::kUnknownQp, kRemoteBadQp);
inline constexpr Cause kQpNotReceiving = OfRefusal(&nic::kQpNotReady, kRemoteBadQp);
inline constexpr Cause kQpHasFailed = OfRefusal(nullptr, kRemoteBadQp);
inline constexpr Cause kWrongService = OfRefusal(&nic::kInvalidPacket, kRemoteBadQp);
inline constexpr Cause kWrongQkey = OfRefusal(&nic::kBadQkey, kRemoteBadQp);
inline constexpr Cause kNoReceive = OfRefusal(nullptr, kRemoteNotReady);
inline constexpr Cause kReceiveOverflow = OfRefusal(&nic::kReceiveTooSmall, kRemoteBadLength);
inline constexpr Cause kReceiveFailed = OfRefusal(nullptr, kRemoteAbort);
inline constexpr Cause kRkeyRefused = OfRefusal(&nic::kBadRkey, kRemoteBadAddress);
inline constexpr Cause kRemoteDmaFailed = OfRefusal(nullptr, kRemoteBadAddress);
inline constexpr Cause kUnknownPeer = OfRefusal(&kNoReverseAh, kRemoteUnknownPeer);
inline constexpr Cause kInvalidRequest = OfRefusal(&nic::kInvalidPacket, kRemoteBadLength);

// Packets that are dropped without an answer, or with that of their first copy.
inline constexpr Cause kDuplicate{nullptr, Counter::kRxDuplicates};
inline constexpr Cause kCorruptFrame{nullptr, Counter::kRxDrops};
inline constexpr Cause kNotForThisDevice{};
inline constexpr Cause kOversizePacket{&nic::kMtuMismatch, Counter::kRxDrops};
inline constexpr Cause kReceiveBufferFull{nullptr, Counter::kRxDrops};
inline constexpr Cause kAnswerQueueFull{nullptr, Counter::kRxDrops};
inline constexpr Cause kNoReceiveForDatagram{&nic::kReceiverNotReady, Counter::kRxDrops};
inline constexpr Cause kBlocked{&kPeerUnreachable, Counter::kSecurityGroupDrops};

}  // namespace cause
}  // namespace weft::efa
