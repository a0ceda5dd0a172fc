// Fires the events of all shards, and carries their messages. Private to model/core.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "model/core/calendar.h"
#include "model/core/due_shards.h"
#include "model/core/message.h"
#include "model/core/ranks.h"

namespace weft {

// While events fire, its clock runs ahead of the SystemC kernel's, as a loosely timed TLM model
// does, since a trip through the kernel costs more than most events.
class Scheduler {
 public:
  // `now` names the clock in force. `wake` asks the kernel to call FireUntil() by a time.
  Scheduler(const Time*& now, const Division& division, Ranks& ranks,
            std::function<void(const Time&)> wake);

  void Arm(Timer& timer, const Time& when);
  void Post(ShardId to, uint64_t when, void* item, uint64_t label);

  uint16_t Register(MessageHandler& handler);
  void Unregister(uint16_t handler);

  // The shard to which new timers and messages belong.
  Calendar& current() const { return *current_; }
  void Enter(ShardId shard) { current_ = &calendars_[static_cast<size_t>(shard)]; }

  // If it is not divided. Nothing else may be due in the kernel before `horizon`.
  void FireUntil(const Time& horizon);
  // If it is divided. It then keeps the time without the kernel.
  void RunWindows(const Time& limit);
  // Ends either once the events of this instant have fired.
  void Interrupt() { last_ = clock_.value(); }

  // On any rank.
  uint64_t NextEvent();
  const Time& now() const { return *now_; }
  // The time of the last event that fired.
  const Time& reached() const { return clock_; }
  const DivisionStatistics& statistics() const { return statistics_; }

 private:
  // When each kind of shard is next due.
  struct Due {
    void Lower(const Due& other);
    uint64_t nodes() const { return std::min(sides[0], sides[1]); }
    uint64_t first() const { return std::min({common, nodes(), coordinator}); }

    uint64_t common = kNever;
    std::array<uint64_t, 2> sides{kNever, kNever};
    uint64_t coordinator = kNever;
  };

  bool divided() const { return calendars_.size() > 1; }
  Calendar& common() { return calendars_.front(); }
  Calendar& coordinator() { return calendars_.back(); }

  // `last` may change meanwhile.
  void Fire(Calendar& calendar, const uint64_t& last);
  void RunWindow(uint32_t side, uint64_t last);
  void Prefetch(const Calendar& calendar, uint64_t last) const;
  void Wake(uint64_t when);
  // For a calendar that is not the one that is firing.
  void NoteDue(const Calendar& calendar, uint64_t when);
  void SendAway(const Calendar& to, Calendar::Message message);
  // Trades messages with the other ranks.
  Due Synchronise();

  const Time*& now_;
  Time clock_;
  std::vector<Calendar> calendars_;
  Calendar* current_;
  Calendar* firing_ = nullptr;
  std::vector<MessageHandler*> handlers_;
  std::array<DueShards, 2> due_;  // By side.
  std::vector<Calendar*> turns_;  // Of this window.
  // The last instant of this run.
  uint64_t last_ = 0;
  const uint64_t window_;
  const uint64_t lead_;
  // By side, until when its nodes have run. Only the common shard may act on them before that.
  std::array<uint64_t, 2> reached_{};
  Ranks& ranks_;
  const uint32_t rank_;
  // By rank, and when the first of them is due.
  std::vector<std::string> outboxes_;
  Due sent_;
  std::function<void(const Time&)> wake_;
  DivisionStatistics statistics_;
};

}  // namespace weft
