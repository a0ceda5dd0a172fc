// A flow of messages between two simulated hosts, and how it went. Data only.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "model/core/parameter.h"
#include "model/core/units.h"

namespace weft::traffic {

struct FlowLimits {
  // In one run: flows, their QPs (a pair of ends counts once), and entries of their `after` lists.
  // The QPs of flows that connect late do not count.
  static constexpr uint64_t kFlows = 16'000'000;
  static constexpr uint64_t kQps = 1'000'000;
  static constexpr uint64_t kDependencies = 64'000'000;
  static constexpr uint64_t kFlowsOfFile = 1'000'000;
  // In one run: the memory of work queues, and the buffers of verified flows.
  static constexpr Bytes kMemory = GiB(8);
  // Of one flow.
  static constexpr Bytes kSize = GiB(1);
  static constexpr uint64_t kCount = uint64_t{1} << 32;
  static constexpr uint32_t kDepth = 8192;
  static constexpr uint32_t kQpsPerFlow = 65536;
  static constexpr Bytes kInlineSize{956};
  static constexpr Bytes kRegionSize = GiB(64);
  static constexpr double kLatestStartSeconds = 1e6;
};

// An atomic adds one to a counter of 8 bytes, whatever the flow's size.
enum class Operation : uint8_t { kSend, kWrite, kRead, kAtomic };

// What flows must know of the protocol that their devices speak. The defaults are those of RC.
struct Transport {
  std::string_view noun = "RC";
  // Whether the packets of a write land in order, so that its last byte shows that it is whole.
  bool ordered = true;
  // Whether programs sleep on their CQs for writes, as qperf does, and do not poll memory.
  bool sleeps_on_writes = false;
  uint32_t max_depth = FlowLimits::kDepth;
  Bytes max_inline_send = FlowLimits::kInlineSize;
  std::optional<Bytes> max_inline_write = FlowLimits::kInlineSize;
  // The fields of QpSettings that it takes beside `inline_size`. Empty means all.
  std::array<std::string_view, 2> settings = {};
  // Whether its flows can have lists, unsignalled requests and regions.
  bool shapes_requests = false;
  // Whether its flows can connect late.
  bool has_instant_commands = false;
};
inline constexpr Transport kRc{.shapes_requests = true, .has_instant_commands = true};

// Between the cards of a host that has one. See interconnect.h.
inline constexpr Transport kInterconnect{.noun = "a host's interconnect",
                                         .max_inline_send = Bytes(0),
                                         .max_inline_write = std::nullopt,
                                         .settings = {"none"}};

// What joins the processors behind a host's cards, as NVLink joins its GPUs.
struct WEFT_BLOCK(Interconnect) InterconnectConfig {
  // Out of each card's processor, and into it. SimAI's figure for an H100.
  Rate rate WEFT_PARAMETER() = Gbps(2880);
  // From a message's last byte leaving until its receiver has it. Assumed.
  Time delay WEFT_PARAMETER({}, Seconds(1)) = Microseconds(1);
};

inline constexpr uint8_t kRetryForEver = 7;

// Timeouts and counts are coded as in verbs. The defaults are perftest's.
struct WEFT_BLOCK(Qp) QpSettings {
  // 4.096 us times two to this power. Zero waits for ever.
  uint8_t timeout WEFT_PARAMETER(0, 31) = 14;
  // Retries after a timeout or a sequence error, up to 7.
  uint8_t retry_count WEFT_PARAMETER(0, 7) = 7;
  // Retries while the receiver is not ready. 7 is without end.
  uint8_t rnr_retry WEFT_PARAMETER(0, 7) = 7;
  // The wait before such a retry.
  uint8_t min_rnr_timer WEFT_PARAMETER(0, 31) = 12;
  // Four times the DSCP value.
  uint8_t traffic_class WEFT_PARAMETER() = 0;
  // The IP time to live.
  uint8_t hop_limit WEFT_PARAMETER(1, 255) = 64;
  // 0 and 1 are link-local (RoCE v1, v2), 2 and 3 IPv4.
  uint8_t gid_index WEFT_PARAMETER(0, 3) = 3;
  // Reads and atomics in flight, up to 16.
  uint8_t outstanding_reads WEFT_PARAMETER(1, 16) = 16;
  // A power of two from 256 to 4096. Default: the largest that both cards allow.
  std::optional<uint32_t> path_mtu WEFT_PARAMETER();
  // Sends and writes up to this size travel in the work request. Default: 220B in a ping-pong,
  // otherwise none.
  std::optional<Bytes> inline_size WEFT_PARAMETER(Bytes(0), FlowLimits::kInlineSize);
  // The first PSN. Default: a random one.
  std::optional<uint32_t> first_psn WEFT_PARAMETER(0U, 0xff'ffffU);

  bool operator==(const QpSettings&) const = default;
};

// Memory regions at `to`, shared by all of a flow's QPs. Each request goes to a random one, at a
// random multiple of the message's size.
struct WEFT_BLOCK(Regions) Regions {
  // Of each. Zero means none: each QP then keeps to one buffer, which needs no translation.
  Bytes size WEFT_PARAMETER(Bytes(0), FlowLimits::kRegionSize) = Bytes(0);
  // How many there are.
  uint32_t count WEFT_PARAMETER(1, 1 << 20) = 1;
  // A power of two.
  Bytes page_size WEFT_PARAMETER(KiB(4), GiB(1)) = KiB(4);

  bool operator==(const Regions&) const = default;
};

// The two ends of a flow.
enum End : uint8_t { kFrom, kTo };
constexpr End Other(End end) { return end == kFrom ? kTo : kFrom; }

struct Flow {
  std::string name;
  // Cards, by the node of their first port. `from` posts the work, so the data of a read goes the
  // other way. They may be the same.
  uint32_t from = 0;
  uint32_t to = 0;
  const Transport* transport = &kRc;
  Operation operation = Operation::kWrite;
  Bytes size = KiB(64);  // Of each message.
  uint64_t count = 1;    // Messages in all, shared evenly among the QPs or striped over them.
  uint32_t qps = 1;
  uint32_t depth = 128;       // Messages in flight on each QP.
  uint32_t post_list = 1;     // Requests for each doorbell.
  uint32_t signal_every = 1;  // Requests for each completion.
  Regions regions;
  // One message at a time. A send or write is answered in kind, and its latency is half the round
  // trip; a read or atomic is timed whole.
  bool pingpong = false;
  bool verify = false;
  // False leaves the receiver of sends without receives.
  bool post_receives = true;
  QpSettings qp;

  // The flow starts this long after the hosts are ready, or after the flows that it waits for.
  Time start;
  // By their places in the run's list of flows.
  std::vector<uint32_t> after;
  // How many of those must have finished. Zero means all.
  uint32_t after_count = 0;
  // It also waits until its trace sends it.
  bool in_trace = false;
  // Its QPs are made just before it starts, in no time, and destroyed when it has succeeded.
  bool connects_late = false;
  // In a collective, counted from one.
  uint32_t step = 0;
  // The destination port that HPCC's files give it, by which their scripts tell kinds of flow
  // apart.
  uint16_t port = 100;

  // Spreads more than a message holds over several.
  void SetTotalSize(uint64_t bytes) {
    const uint64_t messages = bytes == 0 ? 1 : (bytes - 1) / FlowLimits::kSize.count() + 1;
    size = Bytes((bytes + messages - 1) / messages);
    count *= messages;
  }

  bool operator==(const Flow&) const = default;
};

// A running flow, so far.
struct FlowSample {
  uint64_t bytes = 0;  // That have arrived.
  uint64_t marks = 0;
  // What congestion control allows its QPs together, in bits a second and in bytes. Infinite if
  // there is no such limit, or none is known.
  double rate = 0;
  double window = 0;
};

struct Latency {
  Time min;
  Time p50;
  Time p99;
  Time p999;
  Time max;
};

struct FlowResult {
  static auto Fields(auto& self) {
    return std::tie(self.status, self.vendor_error, self.messages, self.bytes, self.packets,
                    self.path_mtu, self.start, self.duration, self.latency);
  }

  static constexpr std::string_view kOk = "OK";
  static constexpr std::string_view kNotStarted = "NOT_STARTED";
  static constexpr std::string_view kUnfinished = "UNFINISHED";
  static constexpr std::string_view kSetupFailed = "SETUP_FAILED";
  static constexpr std::string_view kDeviceFailed = "DEVICE_FAILED";
  static constexpr std::string_view kCorrupt = "CORRUPT";

  // One of those, or the status of the first completion that failed: "RETRY_EXC_ERR".
  std::string_view status = kNotStarted;
  uint8_t vendor_error = 0;
  // Completed at `from`. A ping and its answer count as one.
  uint64_t messages = 0;
  uint64_t bytes = 0;
  // Requests that `from` sent, retransmissions too; for reads, the responses that it got.
  uint64_t packets = 0;
  uint32_t path_mtu = 0;
  // From when the hosts were ready.
  Time start;
  // From the start to the last completion or the failure; to now, while it is unfinished.
  Time duration;
  // In a stream, from posting a message to its completion.
  Latency latency;

  bool ok() const { return status == kOk; }
  double gbps() const { return Per(8.0 * static_cast<double>(bytes)); }
  double mpps() const { return Per(1e3 * static_cast<double>(messages)); }

 private:
  double Per(double amount) const { return messages == 0 ? 0 : amount / InNanoseconds(duration); }
};

}  // namespace weft::traffic
