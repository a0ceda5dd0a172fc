// The flows of a run, in 48 bytes each: those that are alike share all their other fields.
#pragma once

#include <cstdint>
#include <deque>
#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "hostif/traffic/flows/flow.h"

namespace weft::traffic {

class FlowStore {
 public:
  FlowStore() = default;
  explicit FlowStore(std::span<const Flow> flows);

  bool empty() const { return rows_.empty(); }
  size_t size() const { return rows_.size(); }

  void Add(const Flow& flow);
  void Replace(size_t index, const Flow& flow);
  void ConnectNoneLate() {
    for (Flow& kind : kinds_) kind.connects_late = false;
  }

  Flow operator[](size_t index) const;
  Flow WithoutAfter(size_t index) const;
  auto Range(size_t first, size_t end) const {
    return std::views::iota(first, end) |
           std::views::transform([this](size_t index) { return WithoutAfter(index); });
  }

  // These are quicker. The first has every field but those that the others give.
  const Flow& kind(size_t index) const { return kinds_[rows_[index].kind]; }
  std::string name(size_t index) const;
  uint32_t from(size_t index) const { return rows_[index].from; }
  uint32_t to(size_t index) const { return rows_[index].to; }
  Bytes message_size(size_t index) const { return rows_[index].size; }
  const Time& start(size_t index) const { return rows_[index].start; }
  uint32_t step(size_t index) const { return rows_[index].step; }
  std::span<const uint32_t> after(size_t index) const {
    return std::span(after_).subspan(rows_[index].after_first, rows_[index].after_count);
  }

  // Whether any flow waits for another.
  bool has_dependencies() const { return !after_.empty(); }

 private:
  static constexpr uint32_t kUnnumbered = UINT32_MAX;

  struct Row {
    Time start;
    Bytes size;
    uint32_t kind;
    uint32_t number;  // At the end of its name, after "-".
    uint32_t from;
    uint32_t to;
    uint32_t step;
    uint32_t after_first;
    uint32_t after_count;
  };

  // `like` is a row with which it may share its kind and its list.
  Row Pack(const Flow& flow, const Row& like);

  std::deque<Row> rows_;
  std::deque<Flow> kinds_;
  std::vector<uint32_t> after_;
};

// "NAME-12" as NAME and 12.
std::optional<std::pair<std::string_view, uint32_t>> SplitFlowName(std::string_view name);

}  // namespace weft::traffic
