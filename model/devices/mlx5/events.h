// The device's own events: the cause of each, the types of its facts, and the words of its finding.
#pragma once

#include "model/devices/mlx5/causes.h"
#include "model/net/loss.h"
#include "model/nic/reporter.h"

namespace weft::mlx5::event {

namespace fact = nic::fact;
using net::IpAddress, net::Opcode;
template <typename... Facts>
using Event = nic::Event<Cause, Facts...>;

// Commands.
inline constexpr Event<IpAddress, uint64_t, uint64_t> kGidMoved{
    cause::kGidMoved,
    "has {} at GID index {} now, and no longer at {}: the address left the interface and came "
    "back. Find the index by address and type each time, or use rdma_cm."};
inline constexpr Event<uint64_t, uint64_t, uint64_t> kNoMoreTranslations{
    cause::kNoMoreTranslations,
    "refused a region that needs {} translation entries: {} of its {} are left. Register less "
    "memory, or use huge pages."};

// Doorbells and rings.
inline constexpr Event<uint64_t> kCommandSlotBusy{
    cause::kStrayDoorbell, "got a doorbell for command slot {}, which is busy."};
inline constexpr Event<UarNumber> kNoSuchUar{cause::kStrayDoorbell,
                                             "got a doorbell on UAR {}, which is not allocated."};
inline constexpr Event<CqNumber> kNoSuchCq{cause::kStrayDoorbell,
                                           "was told to arm CQ {:#x}, which does not exist."};
inline constexpr Event<EqNumber> kNoSuchEq{cause::kStrayDoorbell,
                                           "got a doorbell for EQ {}, which does not exist."};
inline constexpr Event<UarNumber, uint64_t> kDoorbellOfOtherUser{
    cause::kStrayDoorbell,
    "ignored a doorbell on UAR {} for queue {:#x}, which belongs to another user context."};
inline constexpr Event<uint64_t> kNoSuchSendQueue{
    cause::kStrayDoorbell, "got a doorbell for queue {:#x}, which does not exist."};
inline constexpr Event<> kDoorbellBeforeReady{cause::kStrayDoorbell,
                                              "got a doorbell before it was made ready."};
inline constexpr Event<uint64_t, uint64_t> kWorkQueueOverrun{
    cause::kWorkQueueOverrun,
    "has failed: its doorbell record claims {} waiting entries, in a ring of {}."};
inline constexpr Event<uint64_t, EqNumber> kEqOverrun{
    cause::kEqFull,
    "lost an event: all {} entries of EQ {} are unread. Its interrupt may be lost."};

// Packets that the port drops.
inline constexpr Event<uint64_t, uint64_t, uint64_t> kOversizeDeparture{
    cause::kOversizeDeparture,
    "cannot send a packet of {} bytes through its port, whose MTU is {}. Raise that, or keep the "
    "path MTU and datagrams to {} bytes."};
inline constexpr Event<uint64_t, fact::Peer, uint64_t, uint64_t> kOversizeArrival{
    cause::kOversizeArrival,
    "dropped a packet of {} bytes from {}: its own MTU is {}. Give both hosts one MTU, or a path "
    "MTU of at most {}."};
inline constexpr Event<> kReceiveBufferFull{
    cause::kReceiveBufferFull,
    "dropped a packet because its receive buffer is full: its PCIe link is slower than the "
    "traffic, and no pause stopped the sender. Use a priority that PFC covers."};
inline constexpr Event<std::string_view, IpAddress, std::string_view> kNoSuchGid{
    cause::kNoSuchGid,
    "dropped a RoCE {} packet for {}{}, which is not in its GID table. The address has gone from "
    "the interface, or the sender has the wrong one or is on another VLAN."};
inline constexpr Event<Opcode, fact::Peer, fact::Qp> kNoSuchQp{
    cause::kNoSuchQp,
    "dropped {} from {} for QP {:#x}, which does not exist. The sender has the wrong number, or "
    "the QP's program has destroyed it or ended."};

// Packets that a QP drops, or that show a mistake in how it was connected.
inline constexpr Event<> kDoorbellInReset{
    cause::kStrayDoorbell, "got a doorbell in state RESET. Bring it to RTS before sending."};
inline constexpr Event<Opcode, fact::Peer, std::string_view> kQpTooEarly{
    cause::kQpTooEarly,
    "dropped {} from {} because it is in state {}. Bring both QPs to RTR before either sends."};
inline constexpr Event<Opcode, fact::Peer> kQpReset{
    cause::kQpTooEarly,
    "dropped {} from {} because it has been reset, and is not back in RTR. Let the peer finish "
    "before this QP is reset or destroyed."};
inline constexpr Event<Opcode, IpAddress, IpAddress> kWrongPeer{
    cause::kWrongPeer, "dropped {} from {}: it is connected to {}."};
inline constexpr Event<Opcode, IpAddress> kWrongService{
    cause::kWrongService, "dropped {} from {}: the two QPs are of different types."};
inline constexpr Event<fact::PeerQp, fact::Peer, QpNumber> kOtherSourceQp{
    cause::kOtherSourceQp,
    "gets requests from QP {:#x} at {}, but sends its answers to QP {:#x}. Give each side the "
    "other's qp_num as its dest_qp_num."};
inline constexpr Event<Opcode, fact::Peer> kNotADatagram{cause::kWrongService,
                                                         "dropped {} from {}: it is a UD QP."};
inline constexpr Event<fact::Peer, uint64_t, uint64_t> kWrongQkey{
    cause::kWrongQkey, "dropped a datagram from {} with Q_Key {:#x}: its own is {:#x}."};
inline constexpr Event<fact::Peer> kNoReceiveForDatagram{
    cause::kNoReceiveForDatagram,
    "dropped a datagram from {}: no receive was posted, and datagrams are not sent again. Keep "
    "more receives posted."};

// DC.
inline constexpr Event<Opcode, fact::Peer, uint64_t> kWrongDcKey{
    cause::kWrongDcKey,
    "dropped {} from {} with DC key {:#x}, which is not its own. Send with the target's "
    "dct_access_key."};
inline constexpr Event<fact::Peer, uint64_t> kTooManyInitiators{
    cause::kTooManyInitiators,
    "dropped a request from {}: it has served {} initiators, which is its most."};

// On-demand paging.
inline constexpr Event<uint64_t, fact::Address, fact::Key> kPagingFailed{
    cause::kLocalPagingFailed,
    "had a page fault on {} bytes at {:#x} of key {:#x}, and its host could not bring the pages "
    "in. Keep the memory mapped while it is in use, and writable if the region is."};
inline constexpr Event<fact::Address, fact::Key> kPagingFailedByFault{
    cause::kLocalPagingFailed,
    "had a page fault at {:#x} of key {:#x}, and its host failed to serve it."};
inline constexpr Event<fact::Address, fact::Key> kCannotPage{
    cause::kLocalPagingFailed,
    "met a page that is not present, at {:#x} of key {:#x}, and cannot wait for one in this "
    "operation. Check odp_caps, or register without IBV_ACCESS_ON_DEMAND."};

// The responder.
inline constexpr Event<Psn, fact::PeerQp, fact::Peer, Psn> kOtherFirstPsn{
    cause::kOtherFirstPsn,
    "expects PSN {:#x} first, but QP {:#x} at {} began with {:#x}. Give each side the other's "
    "sq_psn as its rq_psn."};
inline constexpr Event<> kNoReceiveForMessage{cause::kNoReceiveForMessage,
                                              "dropped a message: no receive was posted, and UC "
                                              "does not send again. Keep more receives posted."};
inline constexpr Event<Opcode> kOpcodeOutOfOrder{
    cause::kInvalidRequest, "got {}, which cannot follow the packet before it."};
inline constexpr Event<uint64_t> kSrqOfOtherDomain{
    cause::kInvalidRequest, "got a request for SRQ {:#x}, which is not in its XRC domain."};
inline constexpr Event<Opcode, uint64_t, uint64_t> kPathMtuDiffers{
    cause::kPathMtuDiffers,
    "got {} of {} bytes, but its path MTU is {}. Give both QPs one path MTU."};
inline constexpr Event<uint64_t> kRequestTooLong{cause::kInvalidRequest,
                                                 "got a message of {} bytes, which is too long."};
inline constexpr Event<std::string_view> kOperationNotAllowed{
    cause::kOperationNotAllowed, "refused its peer's request: its qp_access_flags lack {}."};
inline constexpr Event<uint64_t> kTooManyReads{
    cause::kInvalidRequest,
    "was sent more reads and atomics at once than its max_dest_rd_atomic of {}. Keep the peer's "
    "max_rd_atomic to that."};
inline constexpr Event<std::string_view> kReadsNotAllowed{
    cause::kOperationNotAllowed,
    "refused its peer's request: its qp_access_flags lack {}, or its max_dest_rd_atomic is 0, for "
    "which Linux takes that right away."};
inline constexpr Event<> kServesNoReads{
    cause::kOperationNotAllowed,
    "refused a read or an atomic: its max_dest_rd_atomic is 0, so Linux gives it no right to serve "
    "either. Raise that, or with rdma_cm the responder_resources of this side."};
inline constexpr Event<uint64_t, uint64_t> kWrongWriteLength{
    cause::kInvalidRequest, "got {} bytes for a write that announced {}."};
inline constexpr Event<fact::Key> kCannotInvalidate{
    cause::kRkeyRefused,
    "cannot let its peer invalidate rkey {:#x}: that is no fast-registered region or window of its "
    "protection domain."};
inline constexpr Event<fact::Address> kMisalignedAtomic{
    cause::kInvalidRequest, "refused an atomic at {:#x}, which is not a multiple of 8."};
inline constexpr Event<uint64_t, uint64_t> kReceiveTooSmall{
    cause::kReceiveOverflow,
    "needs at least {} bytes for a message, but its next receive has {}. Post larger buffers; a "
    "datagram takes 40 bytes more than its data."};

// The requester.
inline constexpr Event<Opcode> kWrongResponse{cause::kWrongResponse,
                                              "got {} for a request of another kind."};
inline constexpr Event<uint64_t, uint64_t> kResponseMtuDiffers{
    cause::kResponseMtuDiffers,
    "expected {} bytes in a read response and got {}. Give both QPs one path MTU."};
inline constexpr Event<int, fact::PeerQp, fact::Peer> kOutOfRnrRetries{
    cause::kOutOfRnrRetries,
    "gave up after {} tries: QP {:#x} at {} had no receive posted. Post receives before the peer "
    "sends, or set rnr_retry to 7."};
inline constexpr Event<int, fact::PeerQp, fact::Peer> kOutOfRetriesForPaging{
    cause::kOutOfRnrRetries,
    "gave up after {} tries: QP {:#x} at {} was still waiting for a page fault. Prefetch its "
    "memory with ibv_advise_mr, or set rnr_retry to 7."};
inline constexpr Event<double, fact::PeerQp, fact::Peer> kEndlessRnr{
    cause::kEndlessRnr,
    "has waited over {} s for QP {:#x} at {} to post a receive, and with rnr_retry 7 will wait for "
    "ever."};

// Work requests and completions.
inline constexpr Event<uint64_t> kInlineDataTooLong{
    cause::kMalformedWqe, "failed WQE {}: its inline data runs past its end."};
inline constexpr Event<uint64_t> kInlineRead{cause::kMalformedWqe,
                                             "failed WQE {}: a read or atomic cannot be inline."};
inline constexpr Event<uint64_t, uint64_t> kMessageTooLong{
    cause::kMessageTooLong, "cannot send {} bytes in one message: its most is {}."};
inline constexpr Event<uint64_t> kWrongAtomicLength{
    cause::kMessageTooLong, "needs 8 bytes for an atomic's result, and got {}."};
inline constexpr Event<uint64_t, int> kWrongOpcode{
    cause::kMalformedWqe, "failed WQE {}: a QP of its type has no opcode {:#x}."};
inline constexpr Event<uint64_t> kWqeTooShort{
    cause::kMalformedWqe,
    "failed WQE {}: its size is too small for its opcode, or more than was posted."};
inline constexpr Event<uint64_t, int, uint64_t> kNotAPacket{
    cause::kMalformedWqe, "failed WQE {}: opcode {:#x} with {} bytes is no packet."};
inline constexpr Event<uint64_t> kCannotSegment{
    cause::kMalformedWqe, "failed WQE {}: it can cut only TCP or UDP, into 8 bytes or more."};
inline constexpr Event<CqNumber, uint64_t> kCqOverrun{
    cause::kCqFull,
    "CQ {:#x} overran: all its {} entries are unpolled, so it and its QPs have failed. Poll it "
    "sooner, or give it an entry for every request that can be outstanding."};
using UmrError = Event<fact::Key>;
inline constexpr UmrError kUmrNoSuchKey{cause::kUmrRefused,
                                        "cannot change key {:#x}: there is no such key."};
inline constexpr UmrError kUmrNotEnabled{
    cause::kUmrRefused, "cannot change key {:#x}: it was not made for UMR or fast registration."};
inline constexpr UmrError kUmrOtherPd{
    cause::kUmrRefused,
    "cannot change key {:#x}: a QP can change only keys that stay in its protection domain."};
inline constexpr UmrError kUmrNotBound{
    cause::kUmrRefused,
    "cannot change key {:#x}: it is a window of type 2 that is bound to another QP."};
inline constexpr UmrError kUmrKeyIsFree{cause::kUmrRefused, "cannot change key {:#x}: it is free."};
inline constexpr UmrError kUmrKeyInUse{
    cause::kUmrRefused, "cannot change key {:#x}: it is still in use. Invalidate it first."};
inline constexpr UmrError kUmrTooManyPages{cause::kUmrRefused,
                                           "cannot change key {:#x}: it was made for fewer pages."};
inline constexpr UmrError kUmrCannotSign{
    cause::kUmrRefused,
    "cannot give key {:#x} those block signatures. The key must be made for signatures, and they "
    "must be T10-DIF or CRC32, on blocks of one size."};
inline constexpr Event<uint64_t, fact::Key, std::string_view, uint64_t, uint64_t> kBadSignature{
    cause::kBadSignature,
    "found that block {} of key {:#x} has, {}, the signature {:#x} and not {:#x}."};
inline constexpr Event<int> kEmptyGid{cause::kBadAddressVector,
                                      "cannot send from GID index {}, which is empty."};
inline constexpr Event<IpAddress, fact::Peer> kMixedIpVersions{
    cause::kBadAddressVector,
    "cannot send from {} to {}: one is IPv4 and the other IPv6. Use the same kind of GID on both "
    "sides."};

}  // namespace weft::mlx5::event

namespace weft::mlx5::loss {

inline constexpr net::LossReason kCardFailed{"has failed"};
inline constexpr net::LossReason kPortOff{"has its port switched off"};
inline constexpr net::LossReason kBufferFull{"has a full buffer (receive-buffer-overflow)"};
inline constexpr net::LossReason kNoSuchGid{
    "does not have the GID that they are for (unknown-gid)"};
inline constexpr net::LossReason kNoQpForAnswer{"has no QP of the number that they are sent to"};
inline constexpr net::LossReason kNoSuchQp{"has no such QP (unknown-qp)"};
inline constexpr net::LossReason kProgramGone{"has lost the program of that QP"};
inline constexpr net::LossReason kQpFailed{"has that QP in the error state"};
inline constexpr net::LossReason kQpNotReady{"has not brought that QP to RTR (qp-not-ready)"};
inline constexpr net::LossReason kQpReset{"has reset that QP"};
inline constexpr net::LossReason kQpNeverAsked{"has a QP of that number which has sent nothing"};
inline constexpr net::LossReason kOtherGid{"has that QP connected to another GID (invalid-packet)"};
inline constexpr net::LossReason kOtherService{"has a QP of another type there (invalid-packet)"};
inline constexpr net::LossReason kOtherQp{"gets them on another QP (qp-mismatch)"};
inline constexpr net::LossReason kOtherDcKey{"has a DC target with another key (bad-dc-key)"};
inline constexpr net::LossReason kOtherPsn{"expects other PSNs (psn-mismatch)"};

}  // namespace weft::mlx5::loss
