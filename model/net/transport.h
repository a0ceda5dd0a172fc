// The InfiniBand transport headers that RoCE carries: opcodes, sequence numbers and their fields.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weft::net {

enum class QpNumber : uint32_t {};
constexpr uint32_t format_as(QpNumber qp) { return static_cast<uint32_t>(qp); }

// The general services QP, to which connection managers write.
inline constexpr QpNumber kGsiQp{1};
inline constexpr uint32_t kGsiQkey = 0x8001'0000;
inline constexpr uint16_t kDefaultPkey = 0xffff;
// Where a datagram to a multicast group goes.
inline constexpr QpNumber kMulticastQp{0xff'ffff};

// A packet sequence number: 24 bits that wrap. One is "before" the half of the circle ahead of it.
class Psn {
 public:
  static constexpr uint32_t kMask = 0xff'ffff;

  constexpr Psn() = default;
  constexpr explicit Psn(uint32_t value) : value_(value & kMask) {}

  constexpr uint32_t value() const { return value_; }
  constexpr Psn operator+(uint32_t count) const { return Psn(value_ + count); }
  constexpr Psn operator-(uint32_t count) const { return Psn(value_ - count); }
  // The signed distance from `other`.
  constexpr int32_t operator-(Psn other) const {
    return static_cast<int32_t>((value_ - other.value_) << 8) >> 8;
  }
  constexpr bool operator==(const Psn&) const = default;
  constexpr auto operator<=>(Psn other) const { return *this - other <=> 0; }

 private:
  uint32_t value_ = 0;
};

// The top three bits of an opcode. The wire formats of SRD and DC are not public, so ours take
// opcodes that the standard leaves to manufacturers.
enum class Service : uint8_t {
  kRc = 0,
  kUc = 1,
  kUd = 3,
  kCongestion = 4,
  kXrc = 5,
  kSrd = 6,
  kDc = 7
};

// The low five bits of an opcode.
enum class Operation : uint8_t {
  kSendFirst,
  kSendMiddle,
  kSendLast,
  kSendLastWithImmediate,
  kSendOnly,
  kSendOnlyWithImmediate,
  kWriteFirst,
  kWriteMiddle,
  kWriteLast,
  kWriteLastWithImmediate,
  kWriteOnly,
  kWriteOnlyWithImmediate,
  kReadRequest,
  kReadResponseFirst,
  kReadResponseMiddle,
  kReadResponseLast,
  kReadResponseOnly,
  kAcknowledge,
  kAtomicAcknowledge,
  kCompareSwap,
  kFetchAdd,
  kSendLastWithInvalidate = 22,
  kSendOnlyWithInvalidate,
};

// What an opcode says about its packet: its place in a message, and its extension headers.
struct OpcodeTraits {
  bool valid : 1;
  bool first : 1;
  bool last : 1;
  bool send : 1;
  bool write : 1;
  bool response : 1;
  bool deth : 1;
  bool xrc_eth : 1;
  bool reth : 1;
  bool atomic_eth : 1;
  bool aeth : 1;
  bool atomic_ack_eth : 1;
  bool immediate : 1;
  bool invalidate : 1;
  bool srd : 1;
  bool dc_eth : 1;
  uint8_t header_bytes;  // The BTH and its extensions.
};

class Opcode {
 public:
  constexpr Opcode() = default;
  constexpr explicit Opcode(uint8_t value) : value_(value) {}
  constexpr Opcode(Service service, Operation operation)
      : value_(static_cast<uint8_t>(static_cast<int>(service) << 5 | static_cast<int>(operation))) {
  }

  constexpr uint8_t value() const { return value_; }
  constexpr Service service() const { return static_cast<Service>(value_ >> 5); }
  constexpr Operation operation() const { return static_cast<Operation>(value_ & 0x1f); }
  constexpr bool operator==(const Opcode&) const = default;

  const OpcodeTraits& traits() const { return kTraits[value_]; }

  // As in the standard: "RC_RDMA_WRITE_MIDDLE", "UD_SEND_ONLY", "CNP".
  std::string name() const;
  static std::optional<Opcode> FromName(std::string_view name);
  static std::vector<Opcode> All();

 private:
  static const std::array<OpcodeTraits, 256> kTraits;

  uint8_t value_ = 0;
};

inline constexpr Opcode kCnp{0x81};
inline constexpr uint32_t kCnpPayloadBytes = 16;

enum class NakCode : uint8_t { kSequenceError, kInvalidRequest, kRemoteAccess, kRemoteOperation };

// The first byte of an AETH.
class Syndrome {
 public:
  enum class Kind : uint8_t { kAck = 0, kRnrNak = 1, kNak = 3 };

  constexpr Syndrome() = default;
  constexpr explicit Syndrome(uint8_t value) : value_(value) {}
  // The credit count 31 says that end-to-end credits are not in use.
  static constexpr Syndrome Ack() { return Syndrome(0x1f); }
  static constexpr Syndrome RnrNak(uint8_t timer) { return Syndrome(0x20 | (timer & 0x1f)); }
  static constexpr Syndrome Nak(NakCode code) {
    return Syndrome(0x60 | static_cast<uint8_t>(code));
  }

  constexpr uint8_t value() const { return value_; }
  constexpr Kind kind() const { return static_cast<Kind>(value_ >> 5 & 3); }
  constexpr uint8_t rnr_timer() const { return value_ & 0x1f; }
  constexpr NakCode nak_code() const { return static_cast<NakCode>(value_ & 0x1f); }

 private:
  uint8_t value_ = 0;
};

// What SRD adds to the BTH.
struct SrdHeader {
  static constexpr uint32_t kBytes = 12;
  static constexpr uint32_t kAcceptedBits = 24;

  // Names the sender's sequence of PSNs.
  uint64_t session = 0;
  // In a request: the sender will not send a PSN before this one again.
  Psn oldest;
  // After a RETH: where the packet's data lies in the range, and for a read how much it asks for.
  uint32_t offset = 0;
  uint16_t part_length = 0;
  // With immediate data: so many PSNs just before this one must have been accepted first.
  uint16_t preceding = 0;
  // In a response: the completion status of the request, and whether it met congestion.
  uint8_t status = 0;
  bool congested = false;
  // Bit N: the PSN N + 1 before this one was accepted too.
  uint32_t accepted = 0;
};

// What DC adds to the BTH of a request, with the source QP. Any packet can open its connection.
struct DcHeader {
  static constexpr uint32_t kBytes = 20;

  uint64_t key = 0;
  uint32_t connection = 0;  // Counted by the initiator's card.
  Psn first_psn;
};

// The BTH and every extension. The opcode says which extensions are on the wire.
struct TransportHeaders {
  // BTH
  Opcode opcode;
  bool solicited = false;
  bool ack_request = false;
  uint16_t pkey = kDefaultPkey;
  QpNumber destination_qp{};
  Psn psn;
  // DETH. Where a packet does not carry the source QP, it is filled in, for observers.
  uint32_t qkey = 0;
  QpNumber source_qp{};
  // XRCETH
  uint32_t xrc_srq = 0;
  // ImmDt or IETH
  uint32_t immediate = 0;
  // RETH and AtomicETH
  uint64_t address = 0;
  uint32_t rkey = 0;
  uint32_t length = 0;
  uint64_t swap_or_add = 0;
  uint64_t compare = 0;
  // AETH and AtomicAckETH
  Syndrome syndrome;
  uint32_t msn = 0;
  uint64_t original = 0;
  SrdHeader srd;
  DcHeader dc;
};

}  // namespace weft::net
