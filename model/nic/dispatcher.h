// Every firmware command passes through here. It waits for the firmware, and faults act on it.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "model/core/timer.h"
#include "model/nic/card.h"
#include "model/nic/command_log.h"

namespace weft::nic {

struct CommandCost {
  Time time;
  bool takes_core = true;
};

// Each command takes one of the firmware's cores for its own time. What a fault adds holds up no
// other. `Status` is the device's own code, in which zero is success.
template <typename Status>
class Dispatcher {
 public:
  // Executes the command if the status is success, and answers it.
  using Run = std::function<void(Status)>;

  // Turns CommandFault::fail_with into a status.
  using Translate = Status (*)(uint8_t);

  // While the card has failed, every command ends with the status `dead`.
  Dispatcher(
      Card& card, uint32_t cores, std::function<CommandCost(std::string_view name)> cost,
      Status dead, Translate translate = [](uint8_t code) { return Status{code}; })
      : card_(card),
        cores_free_(cores),
        cost_(std::move(cost)),
        dead_(dead),
        translate_(translate),
        timer_(card.simulation, [this] { RunDue(); }) {}

  void Submit(std::string_view name, Run run) {
    card_.simulation.Emit(CommandSubmitted{card_.function.name(), name});
    const CommandFault fault = card_.command_fault.Ask(name).value_or(CommandFault());
    if (fault.never_answer) {
      unanswered_.push_back(std::move(run));
      return;
    }
    Schedule(Book(cost_(name)) + Nanoseconds(static_cast<double>(fault.delay_ns)), std::move(run),
             translate_(fault.fail_with));
  }

  // For a driver in this process: runs a typed command through Execute(device, command).
  void SubmitTyped(auto& device, std::string_view name, auto command, auto done) {
    if (card_.instant_commands) return done(card_.failed ? dead_ : Execute(device, command));
    LogCommand(card_.function, name, command);
    Submit(name, [this, &device, name, command = std::move(command),
                  done = std::move(done)](Status status) {
      auto answer = status == Status::kOk ? Execute(device, command) : status;
      LogAnswer(card_.function, name, answer);
      done(std::move(answer));
    });
  }

  // Fails every pending command. The answers come from a timer.
  void AbortAll() {
    std::ranges::fill(cores_free_, Time());
    for (auto& [due, command] : std::exchange(waiting_, {})) {
      Schedule({}, std::move(command.run), dead_);
    }
    for (Run& run : std::exchange(unanswered_, {})) Schedule({}, std::move(run), dead_);
  }

 private:
  struct Waiting {
    Run run;
    Status status;
  };

  // Returns how long from now the command will be done.
  Time Book(const CommandCost& cost) {
    if (!cost.takes_core) return cost.time;
    Time& free = *std::ranges::min_element(cores_free_);
    free = std::max(free, card_.now()) + cost.time;
    return free - card_.now();
  }

  void Schedule(const Time& delay, Run run, Status status) {
    const Time due = card_.now() + delay;
    waiting_.emplace(due, Waiting{std::move(run), status});
    timer_.NoLaterThan(due);
  }

  void RunDue() {
    while (!waiting_.empty() && waiting_.begin()->first <= card_.now()) {
      const Waiting command = std::move(waiting_.extract(waiting_.begin()).mapped());
      command.run(card_.failed ? dead_ : command.status);
    }
    if (!waiting_.empty()) timer_.NoLaterThan(waiting_.begin()->first);
  }

  Card& card_;
  std::vector<Time> cores_free_;
  std::function<CommandCost(std::string_view)> cost_;
  Status dead_;
  Translate translate_;
  std::multimap<Time, Waiting> waiting_;
  std::vector<Run> unanswered_;
  Timer timer_;
};

}  // namespace weft::nic
