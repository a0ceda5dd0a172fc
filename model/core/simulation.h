// What every component of one run shares: the clock, the seed, the findings and the events.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "model/core/device_events.h"
#include "model/core/division.h"
#include "model/core/findings.h"
#include "model/core/random.h"
#include "model/core/units.h"

namespace weft {

class Ranks;
class Scheduler;

// Outlives its components. Devices are SystemC modules, so all are made before time first moves.
// Only one simulation exists at a time.
class Simulation {
 public:
  // Makes timers and messages belong to a shard, for as long as it lasts. It is for building a
  // node, and for the common shard as it acts on one.
  class Scope {
   public:
    Scope(Simulation& simulation, ShardId shard);
    Scope(const Scope&) = delete;
    ~Scope();

   private:
    Simulation& simulation_;
    ShardId outer_;
  };

  // Starts a fresh SystemC kernel at time zero. Without `ranks`, this process is the only one.
  explicit Simulation(uint64_t seed = 1, Division division = {}, Ranks* ranks = nullptr);
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;
  ~Simulation();

  const Time& now() const { return *now_; }
  uint64_t seed() const { return seed_; }
  Random RandomStream(std::string_view name) const { return {seed_, name}; }
  Findings& findings() { return findings_; }

  // These two sources also give the device's name. That lasts as long as the device, so its address
  // can stand for the device.
  using LogSource = TraceSource<Topic, std::string_view, std::string_view>;
  LogSource& log(Topic topic) { return log_[static_cast<size_t>(topic)]; }
  [[nodiscard]] Subscription SubscribeToLog(TopicMask topics, const LogSource::Subscriber& reader);
  TraceSource<std::string_view, WorkStep>& work_steps() { return work_steps_; }
  template <typename... Args>
  void Log(Topic topic, std::string_view device, fmt::format_string<const Args&...> format,
           const Args&... args) {
    if (log(topic).active()) [[unlikely]]
      log(topic).Emit(topic, device, fmt::vformat(format, fmt::make_format_args(args...)));
  }

  // The source of any other type of event. Finding it costs a look-up, so an event of every packet
  // has a source in its own component.
  template <typename... Event>
  TraceSource<Event...>& events() {
    std::shared_ptr<void>& source = sources_[&source_key_<Event...>];
    if (source == nullptr) source = std::make_shared<TraceSource<Event...>>();
    return *static_cast<TraceSource<Event...>*>(source.get());
  }
  template <typename... Event>
  void Emit(const Event&... event) {
    events<Event...>().Emit(event...);
  }

  // See division.h.
  bool divided() const { return !division_.nodes.empty(); }
  const Time& message_delay() const { return division_.message_delay; }
  ShardId ShardOf(uint32_t node) const {
    return divided() ? ShardId{division_.nodes[node].owner + 1} : kCommonShard;
  }
  ShardId coordinator() const {
    return divided() ? ShardId{static_cast<uint32_t>(division_.nodes.size() + 1)} : kCommonShard;
  }
  // The one that is running.
  ShardId shard() const;
  bool in_node() const { return shard() != kCommonShard && shard() != coordinator(); }
  Ranks& ranks() const { return *ranks_; }
  uint32_t RankOf(uint32_t node) const { return divided() ? division_.nodes[node].rank : 0; }
  // Whether this rank has the node, or the coordinator.
  bool IsLocal(uint32_t node) const { return RankOf(node) == rank_; }
  bool coordinates() const { return rank_ == 0; }
  const DivisionStatistics& statistics() const;

  // All ranks call the next three together, and only from the common shard.

  // When the next timer or message is due, if any is.
  std::optional<Time> NextEvent() const;
  // Fires every timer due up to and including `limit`, and leaves the clock there, unless a timer's
  // callback calls Interrupt().
  void RunUntil(const Time& limit);
  // Makes RunUntil() return once the timers of this instant have fired.
  void Interrupt();
  void RunFor(const Time& span) { RunUntil(now() + span); }

  // A model calls CatchUpWithHosts() before it decides that a host was too slow (no receive posted,
  // no answer in time). A clock for real programs polls them there, so that the simulator's own
  // lateness is never blamed on them.
  void SetHostPoll(std::function<void()> poll) { host_poll_ = std::move(poll); }
  void CatchUpWithHosts() const {
    if (host_poll_) host_poll_();
  }

 private:
  friend class MessageHandler;
  friend class Timer;
  class Kernel;
  template <typename... Event>
  static inline char source_key_ = 0;

  const Time* now_ = nullptr;
  Scheduler* scheduler_ = nullptr;
  const Division division_;
  std::unique_ptr<Kernel> kernel_;
  Ranks* ranks_;
  uint32_t rank_;
  uint64_t seed_;
  Findings findings_;
  std::unique_ptr<Findings::Relay> relay_;
  std::array<LogSource, kTopicNames.size()> log_;
  TraceSource<std::string_view, WorkStep> work_steps_;
  std::map<const void*, std::shared_ptr<void>> sources_;
  std::function<void()> host_poll_;
};

}  // namespace weft
