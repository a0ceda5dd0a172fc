// The device's own events: the cause of each, the types of its facts, and the words of its finding.
#pragma once

#include "model/devices/efa/causes.h"
#include "model/net/loss.h"
#include "model/nic/reporter.h"

namespace weft::efa::event {

namespace fact = nic::fact;
using net::IpAddress, net::Opcode;
template <typename... Facts>
using Event = nic::Event<Cause, Facts...>;

// Commands and doorbells.
inline constexpr Event<uint64_t, uint64_t> kNoMoreUars{
    cause::kNoMoreUars,
    "refused ALLOC_UAR, so the device cannot be opened: all its {} UARs are in use, {} of them "
    "without any queue. A closed context keeps its UAR while a mapping of it is left; look for "
    "uverbs in /proc/PID/maps. libefa of rdma-core 38 to 55.0 leaves the doorbell page of every "
    "CQ with a completion channel mapped."};
inline constexpr Event<uint64_t, uint64_t> kAdminQueueOverrun{
    cause::kQueueOverrun, "ignored a doorbell for {} more commands: its admin queue holds {}."};
inline constexpr Event<std::string_view, uint32_t> kWrongCommandPhase{
    cause::kBadHeader,
    "refused {}: its phase bit is not {}. The bit is one on the first lap of the admin queue, and "
    "flips on each. Write the entry before the doorbell."};
inline constexpr Event<std::string_view, uint32_t, uint32_t> kWrongChecksum{
    cause::kBadHeader, "refused {}: its checksum is {:#x}, and its 128 bytes give {:#x}."};
inline constexpr Event<std::string_view, uint32_t> kUnknownPayloadVersion{
    cause::kUnsupportedArgument, "refused {}: it does not know payload_ver {}."};
inline constexpr Event<> kNoAdminCq{cause::kStrayDoorbell,
                                    "cannot answer a command: it has no admin completion queue."};
inline constexpr Event<EqNumber> kNoSuchEq{cause::kStrayDoorbell,
                                           "ignored a doorbell for EQ {}, which does not exist."};
inline constexpr Event<uint64_t, uint64_t> kStrayRingWrite{
    cause::kStrayDoorbell,
    "ignored a write of {} bytes at {:#x} of its memory, where no QP has a send ring."};
inline constexpr Event<uint64_t, uint64_t, uint64_t> kStrayDoorbell{
    cause::kStrayDoorbell,
    "ignored a write of {} bytes at {:#x} of UAR {}, which is not the 4-byte doorbell of one of "
    "that UAR's queues."};
inline constexpr Event<uint64_t, uint64_t> kSendQueueOverrun{
    cause::kQueueOverrun,
    "has failed: its doorbell announces {} sends, and its queue has room for {}."};
inline constexpr Event<uint64_t> kWholeSendQueue{
    cause::kQueueOverrun,
    "has failed: one doorbell announces all {} entries of its send queue. It can announce one "
    "fewer."};
inline constexpr Event<uint64_t, uint64_t> kBatchTooLarge{
    cause::kQueueOverrun,
    "has failed: {} bytes were written to its send queue between two doorbells. max_tx_batch "
    "allows {} entries of 64 bytes."};
inline constexpr Event<uint64_t, uint32_t> kWrongSendPhase{
    cause::kMalformedRequest,
    "has failed: its doorbell announces send entry {}, whose phase bit is not {}. The bit is zero "
    "on the first lap of the queue, and flips on each. Write and flush the entry before the "
    "doorbell."};
inline constexpr Event<uint64_t, uint64_t> kReceiveQueueOverrun{
    cause::kQueueOverrun,
    "has failed: its doorbell announces {} receive entries, and its queue holds {}."};

// Work requests.
inline constexpr Event<uint64_t> kMalformedReceive{
    cause::kMalformedRequest,
    "has failed: a receive is not one to {} entries, marked first and last."};
inline constexpr Event<> kPartialRequest{
    cause::kMalformedRequest,
    "refused a work request: its entry is not marked as a whole request."};
inline constexpr Event<> kUnknownOpcode{cause::kWrongOperation,
                                        "refused a work request: its opcode is unknown."};
inline constexpr Event<> kRdmaNotAllowed{
    cause::kWrongOperation,
    "refused a work request: reads and writes need an SRD QP, and cannot be inline."};
inline constexpr Event<> kEntryOverfull{
    cause::kMessageTooLong,
    "refused a work request: it has more segments or inline bytes than an entry holds."};
inline constexpr Event<uint64_t, uint64_t> kSendTooLong{
    cause::kMessageTooLong,
    "refused a work request: it has {} bytes, and a send is one packet and can have {}."};
inline constexpr Event<uint64_t, uint64_t> kRdmaTooLong{
    cause::kMessageTooLong,
    "refused a work request: it has {} bytes, and a read or write can have {}."};
inline constexpr Event<> kLengthsDiffer{
    cause::kMessageTooLong, "refused a work request: its local and remote lengths differ."};

// Packets that the port drops.
inline constexpr Event<fact::Peer, std::string_view> kBlocked{
    cause::kBlocked,
    "cannot reach {}: {}. EFA needs rules that allow all traffic to and from its peers' group, in "
    "both directions."};
inline constexpr Event<uint64_t, fact::Peer, uint64_t> kOversizePacket{
    cause::kOversizePacket,
    "dropped a packet of {} bytes from {}: its own MTU is {}. Give both hosts one MTU."};

// The responder.
template <typename... More>
using Refusal = Event<Opcode, fact::Peer, fact::Qp, More...>;
inline constexpr Refusal<> kNoSuchQp{
    cause::kNoSuchQp,
    "refused {} from {} for QP {}, which does not exist. The sender has the wrong number, or the "
    "QP's program has destroyed it or ended."};
inline constexpr Refusal<> kQpNotReceiving{
    cause::kQpNotReceiving, "refused {} from {} for QP {}, which is not yet in RTR."};
inline constexpr Refusal<> kWrongService{cause::kWrongService,
                                         "refused {} from {} for QP {}, which is of another type."};
inline constexpr Refusal<uint32_t, uint32_t> kWrongQkey{
    cause::kWrongQkey, "refused {} from {} for QP {}, whose Q_Key is {:#x} and not {:#x}."};
inline constexpr Event<uint64_t, fact::Peer, uint64_t> kMessageTooLong{
    cause::kReceiveOverflow, "needs {} bytes for a message from {}, and its receive has {}."};
inline constexpr Event<uint64_t, fact::Peer, uint64_t> kDatagramTooLong{
    cause::kReceiveOverflow,
    "needs {} bytes for a message from {}, with the 40 that come before a datagram, and its "
    "receive has {}."};
inline constexpr Event<Opcode, fact::Peer> kNoReverseAh{
    cause::kUnknownPeer,
    "refused {} from {}: its protection domain has no AH for that peer. The target of a read or "
    "write must create one for the initiator first."};
inline constexpr Event<Opcode, fact::Peer> kOutsideOwnRange{
    cause::kInvalidRequest, "refused {} from {} that lies outside its own range."};
inline constexpr Event<fact::Peer> kNoReceiveForDatagram{
    cause::kNoReceiveForDatagram, "dropped a datagram from {}: no receive was posted."};

// The sender.
inline constexpr Event<fact::Peer, uint64_t, uint64_t> kWrongResponse{
    cause::kWrongResponse, "asked {} for {} bytes and got {}."};
inline constexpr Event<fact::PeerQp, fact::Peer, int> kOutOfRnrRetries{
    cause::kOutOfRnrRetries,
    "gave a message up: QP {} of {} had no receive posted, and rnr_retry is {}. Post receives "
    "before the peer sends, or set rnr_retry to 7."};
inline constexpr Event<uint64_t, fact::PeerQp, fact::Peer> kEndlessRnr{
    cause::kEndlessRnr,
    "has tried {} times to send to QP {} of {}, which has no receive posted. With rnr_retry 7 it "
    "tries for ever."};
inline constexpr Event<AhNumber> kNoSuchAh{
    cause::kNoSuchAh,
    "cannot send through AH {}: its protection domain has no such AH. Keep an AH until the "
    "requests that use it have completed."};
inline constexpr Event<CqNumber, uint64_t> kCqOverrun{
    cause::kCqFull,
    "CQ {} overran: completions overwrite others that were never polled. Poll it sooner, or give "
    "it more than {} entries."};

}  // namespace weft::efa::event

namespace weft::efa::loss {

inline constexpr net::LossReason kBlocked{"blocks them"};
inline constexpr net::LossReason kDeviceFailed{"has failed"};
inline constexpr net::LossReason kBufferFull{"has a full buffer"};

}  // namespace weft::efa::loss
