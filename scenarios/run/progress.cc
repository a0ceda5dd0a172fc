#include "scenarios/run/progress.h"

#include <algorithm>

namespace weft::scenarios {
namespace {

// About what the headers of a packet, and the acknowledgement of a message, add to its data.
constexpr double kBytesAddedToMessage = 140;

std::string InWords(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", std::max(seconds, 1.0));
  return seconds < 7200 ? fmt::format("{:.0f} min", seconds / 60)
                        : fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace

Progress::Progress(World& world) : world_(world) {}

double Progress::ShareDone() {
  const Plan& plan = world_.plan();
  const Simulation& simulation = world_.simulation();
  if (!planned_bytes_) {
    double bytes = 0;
    for (size_t flow = 0; flow < plan.flows.size(); ++flow) {
      const traffic::Flow& kind = plan.flows.kind(flow);
      const bool read = kind.operation == traffic::Operation::kRead;
      if (kind.transport == &traffic::kInterconnect ||
          !simulation.IsLocal(read ? plan.flows.to(flow) : plan.flows.from(flow))) {
        continue;
      }
      bytes += static_cast<double>(kind.count) * (kind.pingpong && !read ? 2 : 1) *
               (static_cast<double>(plan.flows.message_size(flow).count()) + kBytesAddedToMessage);
    }
    planned_bytes_ = bytes;
  }
  double sent = 0;
  for (uint32_t node = 0; node < plan.ports.size(); ++node)
    sent += static_cast<double>(world_.bytes_sent(node));
  const Time limit = plan.until.time.value_or(Time());
  return std::max(sent / std::max(*planned_bytes_, 1.0),
                  limit != Time() ? (simulation.now() - origin_) / limit : 0);
}

std::string Progress::Describe() {
  std::string text = fmt::format("{} simulated, {} of {} flows ended",
                                 ToString(world_.simulation().now() - origin_),
                                 world_.workload().flows_ended(), world_.plan().flows.size());
  // Past the whole, packets are being sent again, and nothing says for how long.
  const double share = ShareDone();
  if (share == 0 || share >= 1) return text;
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - began_;
  return fmt::format("{}, {:.0f}% done, about {} left", text, std::floor(100 * share),
                     InWords(spent.count() * (1 - share) / share));
}

}  // namespace weft::scenarios
