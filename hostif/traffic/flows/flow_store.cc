#include "hostif/traffic/flows/flow_store.h"

#include <algorithm>
#include <charconv>

namespace weft::traffic {
namespace {

// A new flow is compared with this many of the latest kinds.
constexpr size_t kKindsCompared = 16;

}  // namespace

std::optional<std::pair<std::string_view, uint32_t>> SplitFlowName(std::string_view name) {
  const size_t dash = name.rfind('-');
  const std::string_view digits = name.substr(dash + 1);
  uint32_t number = 0;
  if (dash == std::string_view::npos || digits.size() > 9 ||
      (digits.size() > 1 && digits.front() == '0') ||
      std::from_chars(digits.begin(), digits.end(), number) !=
          std::from_chars_result{digits.end(), std::errc()}) {
    return std::nullopt;
  }
  return std::pair(name.substr(0, dash), number);
}

FlowStore::FlowStore(std::span<const Flow> flows) {
  for (const Flow& flow : flows) Add(flow);
}

void FlowStore::Add(const Flow& flow) {
  rows_.push_back(Pack(flow, empty() ? Row() : rows_.back()));
}

void FlowStore::Replace(size_t index, const Flow& flow) { rows_[index] = Pack(flow, rows_[index]); }

FlowStore::Row FlowStore::Pack(const Flow& flow, const Row& like) {
  Row row{flow.start, flow.size, like.kind,        kUnnumbered,     flow.from,
          flow.to,    flow.step, like.after_first, like.after_count};
  if (!std::ranges::equal(flow.after,
                          std::span(after_).subspan(row.after_first, row.after_count))) {
    row.after_first = static_cast<uint32_t>(after_.size());
    row.after_count = static_cast<uint32_t>(flow.after.size());
    after_.insert(after_.end(), flow.after.begin(), flow.after.end());
  }

  Flow kind = flow;
  kind.from = kind.to = kind.step = 0;
  kind.size = {};
  kind.start = {};
  kind.after = {};
  if (const auto parts = SplitFlowName(flow.name)) {
    kind.name.resize(parts->first.size());
    row.number = parts->second;
  }
  if (!kinds_.empty() && kinds_[row.kind] == kind) return row;
  const auto recent = kinds_.end() - std::min<ptrdiff_t>(std::ssize(kinds_), kKindsCompared);
  row.kind = static_cast<uint32_t>(std::find(recent, kinds_.end(), kind) - kinds_.begin());
  if (row.kind == kinds_.size()) kinds_.push_back(std::move(kind));
  return row;
}

std::string FlowStore::name(size_t index) const {
  std::string name = kind(index).name;
  if (rows_[index].number != kUnnumbered) (name += '-') += std::to_string(rows_[index].number);
  return name;
}

Flow FlowStore::WithoutAfter(size_t index) const {
  const Row& row = rows_[index];
  Flow flow = kinds_[row.kind];
  if (row.number != kUnnumbered) (flow.name += '-') += std::to_string(row.number);
  flow.from = row.from;
  flow.to = row.to;
  flow.size = row.size;
  flow.start = row.start;
  flow.step = row.step;
  return flow;
}

Flow FlowStore::operator[](size_t index) const {
  Flow flow = WithoutAfter(index);
  flow.after.assign(after(index).begin(), after(index).end());
  return flow;
}

}  // namespace weft::traffic
