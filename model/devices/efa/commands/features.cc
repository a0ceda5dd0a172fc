// What the device tells its driver about itself: features and statistics.
#include <algorithm>
#include <cmath>
#include <vector>

#include "model/devices/efa/card.h"
#include "model/devices/efa/layout/bars.h"

namespace weft::efa {
namespace {

void DescribeDevice(const NicConfig& config, Rate rate, ByteSpan out) {
  using Out = DeviceFeature;
  constexpr uint64_t kAllFeatures = (2U << static_cast<int>(Feature::kEventQueues)) - 2;
  Set(out, Out::kFeaturesOut, kAllFeatures);
  Set(out, Out::kPageSizesOut, Capabilities::kPageSizes);
  Set(out, Out::kAdminApiVersionOut, 1);
  Set(out, Out::kDoorbellBarOut, DoorbellBar::kNumber);
  Set(out, Out::kPhysicalAddressBitsOut, Capabilities::kAddressBits);
  Set(out, Out::kVirtualAddressBitsOut, Capabilities::kAddressBits);
  Set(out, Out::kRdmaReadOut, true);
  Set(out, Out::kRnrRetryOut, true);
  Set(out, Out::kRdmaWriteOut, true);
  Set(out, Out::kMaxRdmaBytesOut, Capabilities::kRdmaBytes);
  weft::Set(out, Field{Out::kGuidOut * 8, 64}, config.mac.eui64());
  Set(out, NewerFields::kDeviceGbpsOut, std::min(std::ceil(rate.gbps()), double{UINT16_MAX}));
}

void DescribeQueues(const Limits& limits, ByteSpan out) {
  using Out = QueuesFeature;
  Set(out, Out::kQpsOut, limits.qps);
  Set(out, Out::kSendDepthOut, Capabilities::kSendDepth);
  Set(out, Out::kInlineBytesOut, Capabilities::kInlineBytes);
  Set(out, Out::kReceiveDepthOut, Capabilities::kReceiveDepth);
  Set(out, Out::kCqsOut, limits.cqs);
  Set(out, Out::kCqDepthOut, Capabilities::kCqDepth);
  Set(out, Out::kSubCqsOut, Capabilities::kSubCqs);
  Set(out, Out::kMinSendDepthOut, Capabilities::kMinSendDepth);
  Set(out, Out::kSendSegmentsOut, Capabilities::kSendSegments);
  Set(out, Out::kReceiveSegmentsOut, Capabilities::kReceiveSegments);
  Set(out, Out::kRegionsOut, limits.keys);
  Set(out, Out::kRegionPagesOut, std::min(limits.pages, Capabilities::kRegionPages));
  Set(out, Out::kPdsOut, limits.pds);
  Set(out, Out::kAhsOut, limits.ahs);
  Set(out, Out::kSendRingBytesOut, SendRingBar::kBytesPerQp);
  Set(out, Out::kRdmaSegmentsOut, Capabilities::kRdmaSegments);
  Set(out, Out::kSendBatchOut, Capabilities::kSendBatch);
}

// In the order of the answer. Empty for an unknown type.
std::vector<Counter> CountersOf(StatsType type) {
  using enum Counter;
  switch (type) {
    case StatsType::kBasic:
      return {kTxBytes, kTxPkts, kRxBytes, kRxPkts, kRxDrops, kQkeyViol};
    case StatsType::kMessages:
      return {kSendBytes, kSendWrs, kRecvBytes, kRecvWrs};
    case StatsType::kRdmaRead:
      return {kRdmaReadWrs, kRdmaReadBytes, kRdmaReadWrErr, kRdmaReadRespBytes};
    case StatsType::kRdmaWrite:
      return {kRdmaWriteWrs, kRdmaWriteBytes, kRdmaWriteWrErr, kRdmaWriteRecvBytes};
    case StatsType::kNetwork:
      // The driver's retrans_timeout_events are the timeouts that change a path.
      return {kRetransBytes, kRetransPkts, kPathChanges, kUnresponsiveRemoteEvents,
              kImpairedRemoteConnEvents};
  }
  return {};
}

}  // namespace

Status GetFeature(const Call& call) {
  // The driver's own 50 ms are short for a simulator on a busy machine.
  constexpr uint32_t kReadTimeoutMs = 5000;
  const NicConfig& config = call.card.config;
  const ByteSpan out = call.out;
  switch (Get<Feature>(call.in, FeatureEntry::kFeature)) {
    case Feature::kDevice:
      DescribeDevice(config, call.card.port.rate(), out);
      break;
    case Feature::kQueues:
      DescribeQueues(config.limits, out);
      break;
    case Feature::kNetwork:
      CopyBytes(config.gid().bytes, out.subspan(NetworkFeature::kGidOut));
      Set(out, NetworkFeature::kMtuOut, config.max_send_bytes());
      break;
    case Feature::kEventQueues:
      Set(out, EventQueuesFeature::kEqsOut, Capabilities::kEqs);
      Set(out, EventQueuesFeature::kDepthOut, Capabilities::kEqDepth);
      Set(out, EventQueuesFeature::kCompletionEventsOut, true);
      break;
    case Feature::kHints:
      Set(out, HintsFeature::kReadTimeoutMsOut, kReadTimeoutMs);
      break;
    case Feature::kAsyncEvents:
      Set(out, AsyncEventsFeature::kSupportedOut, AdminQueue::kAsyncGroups);
      Set(out, AsyncEventsFeature::kEnabledOut, call.card.admin_queue.enabled_groups());
      break;
    default:
      return RefuseUnsupported(call,
                               fmt::format("feature {}", Get(call.in, FeatureEntry::kFeature)));
  }
  return Status::kOk;
}

Status SetFeature(const Call& call) {
  const auto feature = Get<Feature>(call.in, FeatureEntry::kFeature);
  // What the host says about itself is only for the vendor's records.
  if (feature == Feature::kHostInfo) return Status::kOk;
  const uint32_t groups = Get(call.in, AsyncEventsFeature::kEnabled);
  if (feature != Feature::kAsyncEvents || (groups & ~AdminQueue::kAsyncGroups) != 0) {
    return RefuseUnsupported(call, "such a setting");
  }
  call.card.admin_queue.EnableGroups(groups);
  return Status::kOk;
}

Status GetStats(const Call& call) {
  const std::vector<Counter> counters = CountersOf(Get<StatsType>(call.in, StatsEntry::kType));
  if (counters.empty() || Get(call.in, StatsEntry::kScope) != 0) {
    return RefuseUnsupported(call, "statistics of that type, or of one queue");
  }
  uint8_t at = StatsEntry::kCountersOut;
  for (const Counter counter : counters) {
    Set(call.out, U64(at), call.card.counters[counter]);
    at += sizeof(uint64_t);
  }
  return Status::kOk;
}

}  // namespace weft::efa
