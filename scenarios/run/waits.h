// Notices when programs stand still, and says what they and their QPs are waiting for.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hostif/process/hosts.h"
#include "scenarios/plan/plan.h"
#include "scenarios/run/world.h"

namespace weft::scenarios {

struct PlacedWait : nic::Wait {
  std::string where;
  CallStack stack = {};
  // Empty unless its host can do nothing until the peer in `subject` acts. Then it says why.
  std::string blocked_by = {};
};

// With all that the card of a simulated host says.
void PackInto(Packer& packer, const PlacedWait& wait);
void UnpackFrom(Unpacker& unpacker, PlacedWait& wait);

// Those with work to do come first. All ranks call it together, and rank 0 gets them all.
std::vector<PlacedWait> WaitsOf(World& world, const std::vector<uint32_t>& hosts);
// Adds what process hosts know to the waits of their cards. `hosts` may be null.
std::vector<PlacedWait> WithHosts(World& world, std::vector<PlacedWait> waits,
                                  const process::Hosts* hosts,
                                  std::span<const process::Hang> hangs);
// Records any cycle among them and the first few as findings, and how many more there are.
void RecordWaits(World& world, const std::vector<PlacedWait>& waits);

// It goes by the wall clock, as programs do. They may have good reason to rest, so it is for the
// caller to say when that has been too long.
class QuietWatch {
 public:
  using Clock = std::chrono::steady_clock;

  // All hosts are ready.
  QuietWatch(const Plan& plan, World& world);

  // For how long nothing has moved, as far as the calls so far show. Zero until something has.
  Clock::duration Look();
  // Whether that is at least `time`, or nothing has ever moved.
  bool IsQuiet(Clock::duration time) { return Look() >= time || !moved_; }
  // The silence so far had a reason, and does not count.
  void Excuse() {
    if (moved_) moved_ = Clock::now();
  }
  std::vector<PlacedWait> waits() { return WaitsOf(world_, hosts_); }
  // Once in each long silence: lines for the user.
  std::vector<std::string> Remarks(Clock::duration silence);

 private:
  uint64_t Progress() const;

  World& world_;
  std::vector<uint32_t> hosts_;
  uint64_t progress_ = 0;
  std::optional<Clock::time_point> moved_;
  bool remarked_ = false;
};

}  // namespace weft::scenarios
