// Messages: the one way in which a shard acts on another. See division.h.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <tuple>
#include <utility>

#include "model/core/archive.h"
#include "model/core/simulation.h"

namespace weft {

// Takes delivery of one type of message. Every rank makes the same handlers, in the same order.
// Messages that are due together come before timers, in the order of their senders' shards.
class MessageHandler {
 public:
  MessageHandler(const MessageHandler&) = delete;
  MessageHandler& operator=(const MessageHandler&) = delete;

  // A message is an item on the heap, which it owns, and a tag of 48 bits.
  virtual void Deliver(void* item, uint64_t tag) = 0;
  // Shortly before that: a chance to load what it will touch into the cache.
  virtual void Prefetch(const void* /*item*/, uint64_t /*tag*/) const {}
  virtual void Pack(const void* item, Packer& packer) const = 0;
  virtual void* Unpack(Unpacker& unpacker) const = 0;

 protected:
  // Its messages that are still on their way when it ends are given to `destroy`.
  MessageHandler(Simulation& simulation, void (*destroy)(void* item));
  virtual ~MessageHandler();

  // One to the common shard reaches every rank's copy.
  void Post(ShardId to, const Time& when, void* item, uint64_t tag = 0) const;

  Simulation& simulation_;

 private:
  friend class Scheduler;

  void (*destroy_)(void* item);
  uint16_t number_;
};

template <typename... Args>
class MessageType final : private MessageHandler {
 public:
  MessageType(Simulation& simulation, std::function<void(Args&...)> receive)
      : MessageHandler(simulation, [](void* item) { delete static_cast<Item*>(item); }),
        receive_(std::move(receive)) {}

  void Send(ShardId to, const Time& when, Args... args) const {
    Post(to, when, new Item(std::move(args)...));
  }
  // As soon as one shard can hear of another.
  void Tell(ShardId to, Args... args) const {
    const Time delay = to == simulation_.shard() ? Time() : simulation_.message_delay();
    Send(to, simulation_.now() + delay, std::move(args)...);
  }
  // To the coordinator, with no delay. Of the common shard's copies, only rank 0's is heard.
  void Report(Args... args) const {
    if (simulation_.in_node()) {
      Send(simulation_.coordinator(), simulation_.now(), std::move(args)...);
    } else if (simulation_.coordinates()) {
      receive_(args...);
    }
  }

 private:
  using Item = std::tuple<Args...>;

  void Deliver(void* item, uint64_t /*tag*/) override {
    std::apply(receive_, *std::unique_ptr<Item>(static_cast<Item*>(item)));
  }
  void Pack(const void* item, Packer& packer) const override {
    packer(*static_cast<const Item*>(item));
  }
  void* Unpack(Unpacker& unpacker) const override { return new Item(unpacker.Take<Item>()); }

  std::function<void(Args&...)> receive_;
};

}  // namespace weft
