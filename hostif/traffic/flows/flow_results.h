// The results of a run's flows, in 48 bytes for each that has one message.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "hostif/traffic/flows/flow.h"

namespace weft::traffic {

class FlowResults {
 public:
  explicit FlowResults(size_t flows) : rows_(flows) {}

  size_t size() const { return rows_.size(); }
  std::string_view status(size_t flow) const { return statuses_[rows_[flow].status]; }

  FlowResult operator[](size_t flow) const {
    const Row& row = rows_[flow];
    const Time& only = row.latency;
    FlowResult result{.status = status(flow),
                      .vendor_error = row.vendor_error,
                      .messages = row.messages,
                      .bytes = row.bytes,
                      .packets = row.packets,
                      .path_mtu = row.path_mtu,
                      .start = row.start,
                      .duration = row.duration,
                      .latency = {only, only, only, only, only}};
    return row.whole != 0 ? whole_[row.whole - 1] : result;
  }

  void Set(size_t flow, const FlowResult& result) {
    Row& row = rows_[flow];
    row.status =
        static_cast<uint8_t>(std::ranges::find(statuses_, result.status) - statuses_.begin());
    if (row.status == statuses_.size()) statuses_.push_back(result.status);
    if (row.whole == 0 && result.messages > 1) {
      whole_.emplace_back();
      row.whole = static_cast<uint32_t>(whole_.size());
    }
    if (row.whole != 0) whole_[row.whole - 1] = result;
    row = {result.start,
           result.duration,
           result.latency.max,
           result.packets,
           static_cast<uint32_t>(result.bytes),
           result.path_mtu,
           row.whole,
           static_cast<uint8_t>(result.messages),
           row.status,
           result.vendor_error};
  }

 private:
  struct Row {
    Time start;
    Time duration;
    Time latency;
    uint64_t packets = 0;
    uint32_t bytes = 0;
    uint32_t path_mtu = 0;
    uint32_t whole = 0;  // With more messages: its place in whole_, counted from one.
    uint8_t messages = 0;
    uint8_t status = 0;
    uint8_t vendor_error = 0;
  };

  std::vector<Row> rows_;
  std::deque<FlowResult> whole_;
  std::vector<std::string_view> statuses_{FlowResult::kNotStarted};
};

}  // namespace weft::traffic
