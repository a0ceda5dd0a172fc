#include "scenarios/plan/unused_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "hostif/traffic/flows/flow_shape.h"

namespace weft::scenarios {
namespace {

using traffic::Flow;
using traffic::FlowShape;
using traffic::Operation;
using traffic::QpSettings;
using traffic::Transport;

constexpr size_t kMaxRemarks = 10;

// A field that has its default is left alone, since `weft check --print` writes them all.
class Remarks {
 public:
  Remarks(const Block& block, const traffic::FlowStore& flows, size_t first, size_t end,
          std::vector<std::string>& remarks)
      : block_(block), flows_(flows), first_(first), end_(end), remarks_(remarks) {}

  void OnMessages() {
    const Flow& flow = flows_.kind(first_);
    if (flow.pingpong && flow.depth != 1 && flow.depth != Flow().depth)
      Add(block_, "depth", "a ping-pong has one message in flight");

    Bytes size = Flow().size;
    block_.Take("size", size);
    if (size == Flow().size) return;
    if (All([](const Flow& one) { return one.operation == Operation::kAtomic; })) {
      if (size.count() != FlowShape(flow).size) Add(block_, "size", "an atomic has 8 bytes");
    } else if ((block_.Has("file") || block_.Has("size_distribution") ||
                block_.Has("size_shares")) &&
               All([size](const Flow& one) { return one.size != size; })) {
      Add(block_, "size", "the file gives the sizes");
    }
  }

  void OnQp() {
    const Block block = block_.Inner("qp");
    const QpSettings& qp = flows_.kind(first_).qp;
    const QpSettings usual;
    const Transport& transport = *flows_.kind(first_).transport;
    const bool alike = All([&](const Flow& one) { return one.transport == &transport; });
    const bool takes_all = transport.settings[0].empty();
    for (const auto& [field, changed] : std::to_array<std::pair<std::string_view, bool>>({
             {"timeout", qp.timeout != usual.timeout},
             {"retry_count", qp.retry_count != usual.retry_count},
             {"rnr_retry", qp.rnr_retry != usual.rnr_retry},
             {"min_rnr_timer", qp.min_rnr_timer != usual.min_rnr_timer},
             {"traffic_class", qp.traffic_class != usual.traffic_class},
             {"hop_limit", qp.hop_limit != usual.hop_limit},
             {"gid_index", qp.gid_index != usual.gid_index},
             {"outstanding_reads", qp.outstanding_reads != usual.outstanding_reads},
             {"path_mtu", qp.path_mtu.has_value()},
             {"first_psn", qp.first_psn.has_value()},
         })) {
      if (changed && alike && !takes_all && std::ranges::count(transport.settings, field) == 0)
        Add(block, field, fmt::format("{} has no such setting", transport.noun));
    }
    if (qp.outstanding_reads != usual.outstanding_reads && alike && takes_all &&
        All([](const Flow& one) { return !FlowShape(one).pulls(); }))
      Add(block, "outstanding_reads", "it is for reads and atomics");
    // Messages above the given size are meant to stay out of line.
    const auto cannot_be_inline = [](const Flow& one) {
      const FlowShape shape(one);
      return !shape.inlined && Bytes(shape.largest_request) <= one.qp.inline_size;
    };
    if (qp.inline_size > Bytes(0) && All(cannot_be_inline))
      Add(block, "inline_size", "the device cannot carry these messages inline");
  }

 private:
  template <typename Predicate>
  bool All(Predicate predicate) const {
    return std::ranges::all_of(flows_.Range(first_, end_), predicate);
  }

  void Add(const Block& block, std::string_view field, std::string_view reason) {
    if (remarks_.size() == kMaxRemarks) return;
    remarks_.push_back(fmt::format("{}: {} has no effect here: {}",
                                   block.reader().PlaceOf({block.message(), field}), field,
                                   reason));
  }

  const Block& block_;
  const traffic::FlowStore& flows_;
  size_t first_;
  size_t end_;
  std::vector<std::string>& remarks_;
};

}  // namespace

void RemarkOnUnusedFields(const Block& block, const traffic::FlowStore& flows, size_t first,
                          size_t end, std::vector<std::string>& remarks) {
  Remarks finder(block, flows, first, end, remarks);
  finder.OnMessages();
  finder.OnQp();
}

}  // namespace weft::scenarios
