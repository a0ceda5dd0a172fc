// The device's counters.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "model/core/counters.h"

namespace weft::efa {

enum class Counter : uint8_t {
  // In sysfs under hw_counters, in Linux 6.12.
  kTxBytes,
  kTxPkts,
  kRxBytes,
  kRxPkts,
  kRxDrops,
  kSendBytes,
  kSendWrs,
  kRecvBytes,
  kRecvWrs,
  kRdmaReadWrs,
  kRdmaReadBytes,
  kRdmaReadWrErr,
  kRdmaReadRespBytes,
  kRdmaWriteWrs,
  kRdmaWriteBytes,
  kRdmaWriteWrErr,
  kRdmaWriteRecvBytes,
  // In Weft's reports. Later drivers ask for some of them.
  kRetransPkts,
  kRetransBytes,
  kUnresponsiveRemoteEvents,
  kRnrNaks,
  kPathChanges,
  kCongestionSignals,
  kRxDuplicates,
  kRxOutOfOrder,
  kOutOfOrderCompletions,
  kSecurityGroupDrops,
  kImpairedRemoteConnEvents,
  kQkeyViol,
};

inline constexpr size_t kSysfsCounters = static_cast<size_t>(Counter::kRetransPkts);

inline constexpr auto kCounterNames = std::to_array<std::string_view>({
    "tx_bytes",
    "tx_pkts",
    "rx_bytes",
    "rx_pkts",
    "rx_drops",
    "send_bytes",
    "send_wrs",
    "recv_bytes",
    "recv_wrs",
    "rdma_read_wrs",
    "rdma_read_bytes",
    "rdma_read_wr_err",
    "rdma_read_resp_bytes",
    "rdma_write_wrs",
    "rdma_write_bytes",
    "rdma_write_wr_err",
    "rdma_write_recv_bytes",
    "retrans_pkts",
    "retrans_bytes",
    "unresponsive_remote_events",
    "rnr_naks",
    "path_changes",
    "congestion_signals",
    "rx_duplicates",
    "rx_out_of_order",
    "out_of_order_completions",
    "security_group_drops",
    "impaired_remote_conn_events",
    "qkey_viol",
});

using NicCounters = Counters<Counter, kCounterNames>;

}  // namespace weft::efa
