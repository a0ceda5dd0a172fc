#include "hostif/traffic/formats/list_reader.h"

#include <fmt/core.h>

#include <cmath>

namespace weft::traffic {

bool ListReader::IsHost(std::string_view word) const {
  // A column with an empty cell comes out of pandas as 0.0, 1.0 and so on.
  return (list_.find_host && list_.find_host(word)) ||
         (!word.empty() && word.find_first_not_of("0123456789.") == std::string_view::npos);
}

uint32_t ListReader::Host(std::string_view word) {
  if (const auto named = list_.find_host ? list_.find_host(word) : std::nullopt) return *named;
  if (!IsHost(word)) {
    Refuse(word, word.empty() ? "a flow needs a host here"
                              : fmt::format("there is no simulated host {}", Quote(word)));
  }
  const uint64_t number = Whole(word, "a host's number", UINT32_MAX);
  if (number < hosts_->size() && (*hosts_)[number] != FlowList::kSwitch) return (*hosts_)[number];
  Refuse(word, hosts_ == &list_.nodes
                   ? fmt::format("the topology has no host with the number {}", number)
                   : fmt::format("there is no host {}: the traffic has {} hosts, numbered from 0",
                                 number, list_.hosts.size()));
  return 0;
}

uint32_t ListReader::Add(std::string_view from, std::string_view to) {
  if (flows_.size() >= FlowLimits::kFlowsOfFile) {
    Refuse(line(), fmt::format("a file can have {} flows", FlowLimits::kFlowsOfFile));
  }
  const auto place = static_cast<uint32_t>(flows_.size());
  Flow& added = flows_.emplace_back(list_.flow);
  added.name = fmt::format("{}-{}", list_.flow.name, place - first_);
  added.from = Host(from);
  added.to = Host(to);
  Wait(place, line(), list_.flow.after, list_.flow.after_count);
  return place;
}

Bytes ListReader::Size(const Number& number) {
  const bool has_unit = number.plain.find_first_of("bBkKmMgG") != std::string_view::npos;
  if (!has_unit || !list_.parse_size)
    return Bytes(Whole(number, "the size in bytes", FlowLimits::kSize.count()));
  const Expected<Bytes, std::string> size = list_.parse_size(number.plain);
  if (size.ok() && *size <= FlowLimits::kSize) return *size;
  Refuse(number.word,
         size.ok() ? "the size must be at most " + ToString(FlowLimits::kSize) : size.error());
  return {};
}

Time ListReader::Start(const Number& number, double picoseconds_per_unit) {
  const double latest = FlowLimits::kLatestStartSeconds * 1e12 / picoseconds_per_unit;
  return list_.flow.start +
         Picoseconds(std::llround(Real(number, "the start", latest) * picoseconds_per_unit));
}

void ListReader::Wait(uint32_t place, std::string_view word, const std::vector<uint32_t>& earlier,
                      uint32_t count) {
  dependencies_ += earlier.size();
  if (dependencies_ > FlowLimits::kDependencies) {
    Refuse(word,
           fmt::format("the flows wait for more than {} others in all", FlowLimits::kDependencies));
    return;
  }
  flows_[place].after = earlier;
  flows_[place].after_count = count == earlier.size() ? 0 : count;
}

void ListReader::CheckCount(std::string_view word) {
  const size_t found = flows_.size() - first_;
  if (Whole(word, "the number of flows", FlowLimits::kFlowsOfFile) != found) {
    Refuse(word, fmt::format("the list says that it has {} flows, but it has {}", word, found));
  }
}

}  // namespace weft::traffic
