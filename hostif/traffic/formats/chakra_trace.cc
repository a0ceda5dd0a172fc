// Chakra's execution traces: for each rank a file of Protobuf messages, each behind its length.
#include <fmt/core.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/util/delimited_message_util.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "hostif/traffic/formats/chakra.pb.h"
#include "hostif/traffic/formats/line_reader.h"
#include "hostif/traffic/formats/trace_reader.h"

namespace weft::traffic {
namespace {

using Kind = Trace::Step::Kind;
using Problem = std::optional<std::string>;

enum NodeType : uint8_t { kCompute = 4, kSend, kReceive, kCollective };
enum CommunicationType : uint8_t {
  kAllReduce = 0,
  kAllGather = 2,
  kBroadcast = 5,
  kAllToAll,
  kReduceScatter,
  kReduceScatterBlock,
  kBarrier,
};

const chakra::Attribute* Find(const chakra::Node& node, std::string_view name) {
  const auto found = std::ranges::find(node.attribute(), name, &chakra::Attribute::name);
  return found == node.attribute().end() ? nullptr : &*found;
}

// Writers differ in the type that they give a number. Those that are not set read as zero.
std::optional<uint64_t> NumberOf(const chakra::Node& node, std::string_view name) {
  const chakra::Attribute* value = Find(node, name);
  if (value == nullptr || value->has_text()) return std::nullopt;
  const int64_t with_sign = value->int32_value() + value->int64_value() + value->sint32_value() +
                            value->sint64_value() + value->sfixed32_value() +
                            value->sfixed64_value();
  return static_cast<uint64_t>(with_sign) + value->uint32_value() + value->uint64_value() +
         value->fixed32_value() + value->fixed64_value() + (value->flag() ? 1 : 0);
}

std::optional<CollectiveKind> KindOf(uint64_t type) {
  switch (type) {
    case kAllReduce:
      return CollectiveKind::kRingAllReduce;
    case kBarrier:
      return CollectiveKind::kHalvingDoublingAllReduce;
    case kAllGather:
      return CollectiveKind::kAllGather;
    case kBroadcast:
      return CollectiveKind::kBroadcast;
    case kAllToAll:
      return CollectiveKind::kAllToAll;
    case kReduceScatter:
    case kReduceScatterBlock:
      return CollectiveKind::kReduceScatter;
    default:
      return std::nullopt;
  }
}

class ChakraReader {
 public:
  ChakraReader(size_t ranks, const TraceSetting& setting, std::vector<Flow>& flows)
      : ranks_(ranks), builder_(setting, flows) {}

  Expected<Trace, RankProblem> Read(std::span<const std::string> files) && {
    for (uint32_t rank = 0; rank < files.size(); ++rank) {
      if (Problem problem = ReadRank(rank, files[rank])) return RankProblem{rank, *problem};
    }
    for (const auto& [name, calls] : groups_) {
      if (std::optional<RankProblem> problem = ExpandGroup(name, calls)) return *problem;
    }
    if (!builder_.has_flows()) {
      return RankProblem{0, ranks_ == 1 ? "only this rank has a file, so the trace sends no message"
                                        : "the trace sends no message"};
    }
    if (const std::optional<uint32_t> step = builder_.trace().FindCycle()) {
      return RankProblem{builder_.trace().steps[*step].rank,
                         "a node can never start: through others it depends on itself, or the "
                         "ranks call their collectives in different orders"};
    }
    return std::move(builder_.trace());
  }

 private:
  // The steps with which a node begins and ends.
  struct Span {
    uint32_t first = 0;
    uint32_t last = 0;
  };
  // One rank's part in a collective.
  struct Call {
    uint64_t node;
    CollectiveKind kind;
    uint64_t bytes;
    Span steps;
  };
  using CallsByRank = std::map<uint32_t, std::vector<Call>>;

  Problem ReadRank(uint32_t rank, std::string_view bytes) {
    using google::protobuf::util::ParseDelimitedFromCodedStream;
    if (bytes.starts_with("\x1f\x8b")) return "the file is compressed: unpack it with gunzip";
    google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                 static_cast<int>(bytes.size()));
    if (chakra::Metadata metadata; !ParseDelimitedFromCodedStream(&metadata, &input, nullptr))
      return "this is no Chakra trace: it does not begin with a GlobalMetadata message";
    std::unordered_map<uint64_t, Span> spans;
    std::vector<std::pair<uint64_t, uint64_t>> dependencies;
    while (input.CurrentPosition() != std::ssize(bytes)) {
      const int offset = input.CurrentPosition();
      chakra::Node node;
      if (!ParseDelimitedFromCodedStream(&node, &input, nullptr))
        return fmt::format("the node at byte {} is cut short or damaged", offset);
      const auto [span, fresh] = spans.try_emplace(node.id());
      Problem problem = fresh ? AddNode(rank, node, span->second) : "its id is used twice";
      if (problem) return fmt::format("node {} ({}): {}", node.id(), Quote(node.name()), *problem);
      if (Problem overflow = builder_.Overflow()) return overflow;
      for (const uint64_t id : node.data_dependencies()) dependencies.emplace_back(node.id(), id);
      for (const uint64_t id : node.control_dependencies())
        dependencies.emplace_back(node.id(), id);
    }
    // A converted trace names nodes that the converter has left out.
    for (const auto& [later, earlier] : dependencies) {
      const auto known = spans.find(earlier);
      if (known != spans.end() && later != earlier)
        builder_.Order(spans[later].first, known->second.last);
    }
    return builder_.Overflow();
  }

  Problem AddNode(uint32_t rank, const chakra::Node& node, Span& span) {
    Trace::Step step{.rank = rank};
    const uint64_t bytes = NumberOf(node, "comm_size").value_or(0);
    if (bytes > TraceBuilder::kLargestMessage)
      return fmt::format("comm_size must be at most {}", TraceBuilder::kLargestMessage);
    // PyTorch's traces also have a node for the processor's call of each collective.
    const bool on_cpu = NumberOf(node, "is_cpu_op").value_or(0) != 0;
    if (node.type() == kCompute || (on_cpu && Find(node, "comm_size") == nullptr)) {
      if (static_cast<double>(node.microseconds()) > Trace::kLongestComputationSeconds * 1e6)
        return fmt::format("it lasts longer than {} s", Trace::kLongestComputationSeconds);
      step.kind = Kind::kCompute;
      step.processor = on_cpu ? 0 : 1;
      step.duration = Picoseconds(node.microseconds() * 1'000'000);
    } else if (node.type() == kSend || node.type() == kReceive) {
      const char* field = node.type() == kSend ? "comm_dst" : "comm_src";
      const uint64_t peer = NumberOf(node, field).value_or(ranks_);
      if (peer >= ranks_) return fmt::format("it needs a {} from 0 to {}", field, ranks_ - 1);
      step.kind = node.type() == kSend ? Kind::kSend : Kind::kReceive;
      step.peer = static_cast<uint32_t>(peer);
      step.tag = static_cast<uint32_t>(NumberOf(node, "comm_tag").value_or(0));
    } else if (node.type() == kCollective) {
      const std::optional<CollectiveKind> kind =
          KindOf(NumberOf(node, "comm_type").value_or(UINT64_MAX));
      if (!kind) {
        return "its comm_type must be all-reduce, all-gather, reduce-scatter, all-to-all, "
               "broadcast "
               "or barrier";
      }
      span = {builder_.Add(step), builder_.Add(step)};
      builder_.Order(span.last, span.first);
      const chakra::Attribute* group = Find(node, "pg_name");
      groups_[group != nullptr ? group->text() : ""][rank].push_back(
          {node.id(), *kind, bytes, span});
      return std::nullopt;
    }
    span.first = span.last = builder_.Add(std::move(step), bytes);
    return std::nullopt;
  }

  // A group's members are the ranks that name it. Their calls match in the order of their files.
  std::optional<RankProblem> ExpandGroup(const std::string& name, const CallsByRank& by_rank) {
    const auto& [leader, calls] = *by_rank.begin();
    for (const auto& [rank, others] : by_rank) {
      if (!std::ranges::equal(calls, others, {}, &Call::kind, &Call::kind)) {
        return RankProblem{
            rank,
            fmt::format("its {} collectives of group {} are not the same as the {} of rank {}",
                        others.size(), Quote(name), calls.size(), leader)};
      }
    }
    for (size_t turn = 0; turn < calls.size() && by_rank.size() > 1; ++turn) {
      if (Problem problem = ExpandCall(by_rank, turn))
        return RankProblem{leader, fmt::format("node {}: {}", calls[turn].node, *problem)};
    }
    return std::nullopt;
  }

  Problem ExpandCall(const CallsByRank& by_rank, size_t turn) {
    const TraceSetting& setting = builder_.setting();
    Collective collective{.kind = by_rank.begin()->second[turn].kind, .channels = setting.channels};
    std::vector<std::pair<uint32_t, Span>> members;
    for (const auto& [rank, calls] : by_rank) {
      members.emplace_back(rank, calls[turn].steps);
      collective.hosts.push_back(setting.host_of(setting.hosts[rank]));
      collective.bytes = std::max(collective.bytes, calls[turn].bytes);
    }
    // Its comm_size is what each rank gives.
    if (collective.kind == CollectiveKind::kAllGather) collective.bytes *= members.size();
    std::vector<Flow>& flows = builder_.flows();
    const auto first = static_cast<uint32_t>(flows.size());
    const auto transfers = Expand(collective, FlowLimits::kFlowsOfFile - first);
    if (!transfers.ok())
      return fmt::format("its transfers are flows, and a trace can have {}",
                         FlowLimits::kFlowsOfFile);
    for (const Transfer& transfer : *transfers) {
      const auto& [from, to] = std::tie(members[transfer.from], members[transfer.to]);
      const uint32_t step = builder_.Add(
          {.kind = Kind::kTransfer, .rank = from.first, .peer = to.first}, transfer.bytes);
      for (const uint32_t earlier : transfer.after) flows.back().after.push_back(first + earlier);
      for (const Span& span : {from.second, to.second}) {
        builder_.Order(step, span.first);
        builder_.Order(span.last, step);
      }
    }
    return builder_.Overflow();
  }

  size_t ranks_;
  TraceBuilder builder_;
  std::map<std::string, CallsByRank> groups_;
};

}  // namespace

Expected<Trace, RankProblem> ReadChakra(std::span<const std::string> ranks,
                                        const TraceSetting& setting, std::vector<Flow>& flows) {
  if (ranks.size() > setting.hosts.size()) {
    return RankProblem{static_cast<uint32_t>(setting.hosts.size()),
                       fmt::format("the trace has more ranks than the {} hosts of the traffic",
                                   setting.hosts.size())};
  }
  const size_t before = flows.size();
  Expected<Trace, RankProblem> trace = ChakraReader(ranks.size(), setting, flows).Read(ranks);
  if (!trace.ok()) flows.resize(before);
  return trace;
}

}  // namespace weft::traffic
