#include "model/core/scheduler.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "model/core/random.h"

namespace weft {
namespace {

// From the top, an order has the sender's kind (common, node or coordinator), its number as a node,
// and its count of events.
constexpr int kCountBits = 44;
constexpr uint64_t kOfNode = uint64_t{1} << 62;
constexpr uint64_t kOfCoordinator = uint64_t{2} << 62;
constexpr uint64_t kNodeBits = kOfNode - (uint64_t{1} << kCountBits);
constexpr size_t kShardsInCache = 32;
constexpr size_t kMaxPrefetched = 64;

[[noreturn, gnu::noinline]] void RefuseCoupling() {
  throw std::logic_error("one shard has acted on another within a window");
}

}  // namespace

Timer::Timer(Simulation& simulation, std::function<void()> callback)
    : scheduler_(*simulation.scheduler_),
      calendar_(scheduler_.current()),
      callback_(std::move(callback)) {}

[[gnu::flatten]] void Timer::At(const Time& when) { scheduler_.Arm(*this, when); }

void Timer::After(const Time& delay) { At(scheduler_.now() + delay); }

void Timer::Disarm() { calendar_.timers.Remove(std::exchange(slot_, kUnarmed)); }

MessageHandler::MessageHandler(Simulation& simulation, void (*destroy)(void* item))
    : simulation_(simulation), destroy_(destroy), number_(simulation.scheduler_->Register(*this)) {}

MessageHandler::~MessageHandler() { simulation_.scheduler_->Unregister(number_); }

[[gnu::flatten]] void MessageHandler::Post(ShardId to, const Time& when, void* item,
                                           uint64_t tag) const {
  simulation_.scheduler_->Post(to, when.value(), item, tag << 16 | number_);
}

Scheduler::Scheduler(const Time*& now, const Division& division, Ranks& ranks,
                     std::function<void(const Time&)> wake)
    : now_(now),
      calendars_(division.nodes.empty() ? 1 : division.nodes.size() + 2),
      current_(&common()),
      due_{DueShards(calendars_.size()), DueShards(calendars_.size())},
      window_(division.window.value()),
      lead_(division.lead.value()),
      ranks_(ranks),
      rank_(ranks.rank()),
      outboxes_(ranks.size()),
      wake_(std::move(wake)) {
  for (uint32_t shard = 0; shard < calendars_.size(); ++shard) {
    calendars_[shard].shard = shard;
    calendars_[shard].order = kOfNode | uint64_t{shard} << kCountBits;
  }
  coordinator().order = kOfCoordinator;
  common().order = 0;
  for (size_t node = 0; node < division.nodes.size(); ++node) {
    calendars_[node + 1].rank = division.nodes[node].rank;
    calendars_[node + 1].side = division.nodes[node].side;
  }
  // No rank has it to itself.
  if (ranks.size() > 1) common().rank = ranks.size();
  now_ = divided() ? &clock_ : now_;
}

uint16_t Scheduler::Register(MessageHandler& handler) {
  if (handlers_.size() > UINT16_MAX) throw std::length_error("too many types of message");
  handlers_.push_back(&handler);
  return static_cast<uint16_t>(handlers_.size() - 1);
}

void Scheduler::Unregister(uint16_t handler) {
  for (Calendar& calendar : calendars_) {
    const auto others = [=](const Calendar::Message& one) { return one.handler() != handler; };
    if (std::ranges::all_of(calendar.messages.entries(), others)) continue;
    const EventHeap<Calendar::Message> all = std::exchange(calendar.messages, {});
    for (const Calendar::Message& message : all.entries())
      others(message) ? calendar.messages.Add(message) : handlers_[handler]->destroy_(message.item);
  }
  handlers_[handler] = nullptr;
}

[[gnu::noinline]] void Scheduler::Wake(uint64_t when) { wake_(Picoseconds(when)); }

inline void Scheduler::NoteDue(const Calendar& calendar, uint64_t when) {
  if (&calendar == &coordinator()) {
    if (!divided()) Wake(when);
    return;
  }
  if (when < reached_[calendar.side]) RefuseCoupling();
  if (&calendar != &common()) due_[calendar.side].Lower(calendar.shard, when);
}

inline void Scheduler::Arm(Timer& timer, const Time& when) {
  Calendar& calendar = timer.calendar_;
  timer.when_ = Later(when, now());
  const Calendar::ArmedTimer entry{timer.when_.value(), calendar.order++, &timer};
  timer.armed() ? calendar.timers.Replace(timer.slot_, entry) : calendar.timers.Add(entry);
  if (&calendar != firing_) NoteDue(calendar, entry.when);
}

inline void Scheduler::Post(ShardId to, uint64_t when, void* item, uint64_t label) {
  Calendar& calendar = calendars_[static_cast<size_t>(to)];
  uint64_t order = current_->order++;
  // Which node wins a tie varies with the instant. Packets often tie, and a fixed priority would
  // lock some flows into small windows.
  if ((calendar.order & kOfNode) != 0) order ^= Mix(when) & kNodeBits;
  if (calendar.rank != rank_) {
    SendAway(calendar, {when, order, item, label});
    if (&calendar != &common()) return;
  }
  calendar.messages.Add({when, order, item, label});
  if (&calendar != firing_) NoteDue(calendar, when);
}

[[gnu::noinline]] void Scheduler::SendAway(const Calendar& to, Calendar::Message message) {
  const bool to_all = &to == &common();
  for (uint32_t rank = to_all ? 0 : to.rank; rank < (to_all ? ranks_.size() : to.rank + 1);
       ++rank) {
    if (rank == ranks_.rank()) continue;
    Packer packer(outboxes_[rank]);
    packer(to.shard, message);
    handlers_[message.handler()]->Pack(message.item, packer);
    ++statistics_.messages;
  }
  uint64_t& first = to_all                  ? sent_.common
                    : &to == &coordinator() ? sent_.coordinator
                                            : sent_.sides[to.side];
  first = std::min(first, message.when);
  if (!to_all) handlers_[message.handler()]->destroy_(message.item);
}

[[gnu::flatten]] void Scheduler::Fire(Calendar& calendar, const uint64_t& last) {
  Calendar* const outer = std::exchange(current_, &calendar);
  firing_ = &calendar;
  while (true) {
    const uint64_t timer_due = calendar.timers.next();
    const uint64_t message_due = calendar.messages.next();
    if (std::min(timer_due, message_due) > last) break;
    clock_ = Picoseconds(std::min(timer_due, message_due));
    if (message_due <= timer_due) {
      const Calendar::Message message = calendar.messages.first();
      calendar.messages.Remove(0);
      handlers_[message.handler()]->Deliver(message.item, message.tag());
    } else {
      Timer& timer = *calendar.timers.first().timer;
      calendar.timers.Remove(0);
      timer.slot_ = Timer::kUnarmed;
      timer.callback_();
    }
  }
  firing_ = nullptr;
  current_ = outer;
}

void Scheduler::FireUntil(const Time& horizon) {
  last_ = std::min<uint64_t>(horizon.value(), kNever - 1);
  clock_ = now();
  const Time* kernels = std::exchange(now_, &clock_);
  Fire(common(), last_);
  now_ = kernels;
  if (common().next() != kNever) wake_(Picoseconds(common().next()));
}

void Scheduler::Due::Lower(const Due& other) {
  common = std::min(common, other.common);
  sides = {std::min(sides[0], other.sides[0]), std::min(sides[1], other.sides[1])};
  coordinator = std::min(coordinator, other.coordinator);
}

// Each part ends with what its sender knows to be due, so that one exchange settles the next
// window.
Scheduler::Due Scheduler::Synchronise() {
  Due due{common().next(), {due_[0].next(), due_[1].next()}, coordinator().next()};
  if (ranks_.size() == 1) return due;
  due.Lower(std::exchange(sent_, {}));
  for (std::string& outbox : outboxes_) {
    statistics_.bytes += outbox.size();
    Packer{outbox}(due);
  }
  ++statistics_.exchanges;
  ranks_.Exchange(outboxes_);
  for (std::string& inbox : outboxes_) {
    const size_t end = inbox.size() - sizeof(Due);
    due.Lower(Unpacker(std::string_view(inbox).substr(end)).Take<Due>());
    for (Unpacker unpacker(std::string_view(inbox).substr(0, end)); !unpacker.empty();) {
      Calendar& calendar = calendars_[unpacker.Take<uint32_t>()];
      auto message = unpacker.Take<Calendar::Message>();
      message.item = handlers_[message.handler()]->Unpack(unpacker);
      calendar.messages.Add(message);
      NoteDue(calendar, message.when);
    }
    inbox.clear();
  }
  return due;
}

uint64_t Scheduler::NextEvent() { return divided() ? Synchronise().first() : common().next(); }

// In a large fabric a shard's state has left the cache by its next turn. So it is fetched in
// stages, while the shards before it run.
void Scheduler::RunWindow(uint32_t side, uint64_t last) {
  ++statistics_.windows;
  if (window_ != 0) reached_[side] = std::max(reached_[side], last + 1);
  turns_.clear();
  due_[side].Take(last, [this](size_t shard) { turns_.push_back(&calendars_[shard]); });
  const bool large = turns_.size() > kShardsInCache;
  for (size_t turn = 0; turn < turns_.size(); ++turn) {
    if (large && turn + 3 < turns_.size()) {
      __builtin_prefetch(turns_[turn + 3]);
      __builtin_prefetch(turns_[turn + 2]->timers.entries().data());
      __builtin_prefetch(turns_[turn + 2]->messages.entries().data());
      Prefetch(*turns_[turn + 1], last);
    }
    Calendar& calendar = *turns_[turn];
    Fire(calendar, last);
    due_[side].Lower(calendar.shard, calendar.next());
  }
}

void Scheduler::Prefetch(const Calendar& calendar, uint64_t last) const {
  for (const Calendar::Message& message :
       calendar.messages.entries() | std::views::take(kMaxPrefetched)) {
    if (message.when <= last) handlers_[message.handler()]->Prefetch(message.item, message.tag());
  }
  for (const Calendar::ArmedTimer& armed :
       calendar.timers.entries() | std::views::take(kMaxPrefetched)) {
    if (armed.when > last) continue;
    // What a timer acts on mostly lies beside it.
    for (const int offset : {-128, -64, 0, 64, 128})
      __builtin_prefetch(reinterpret_cast<const char*>(armed.timer) + offset);
  }
}

void Scheduler::RunWindows(const Time& limit) {
  last_ = std::max(limit, clock_).value();
  // The last instant of `span` from `start`, or else `start` itself.
  const auto through = [](uint64_t start, uint64_t span) {
    return start + std::min(std::max<uint64_t>(span, 1) - 1, kNever - start);
  };
  for (Due due = Synchronise(); due.first() <= last_; due = Synchronise()) {
    const uint64_t first = due.first();
    const uint64_t last = std::min({through(first, window_), due.common - 1, last_});
    if (due.common == first) {
      reached_ = {};
      Fire(common(), first);
    } else if (due.nodes() > first) {
      Fire(coordinator(), std::min(last, due.nodes() - 1));
    } else {
      const uint32_t side = due.sides[0] == first ? 0 : 1;
      RunWindow(side, std::min(last, through(due.sides[1 - side], lead_)));
    }
  }
  reached_ = {};
  clock_ = Picoseconds(last_);
}

}  // namespace weft
