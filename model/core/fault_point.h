// A place in a model where a scripted fault can enter.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace weft {

// Keeps a rule in force. It may outlive its point.
using FaultHook = std::shared_ptr<void>;

// The model asks at the point and acts on the verdict; it never knows which faults exist. Every
// rule sees every question, so that each can count them. The first verdict wins.
template <typename Verdict, typename... Question>
class FaultPoint {
 public:
  using Rule = std::function<std::optional<Verdict>(Question...)>;

  [[nodiscard]] FaultHook Add(Rule rule) {
    std::erase_if(rules_, [](const auto& other) { return other.expired(); });
    auto hook = std::make_shared<Rule>(std::move(rule));
    rules_.push_back(hook);
    return hook;
  }

  std::optional<Verdict> Ask(Question... question) const {
    return rules_.empty() ? std::nullopt : AskRules(question...);
  }

 private:
  [[gnu::noinline]] std::optional<Verdict> AskRules(Question... question) const {
    std::optional<Verdict> first;
    for (const std::weak_ptr<Rule>& hook : rules_) {
      const std::shared_ptr<Rule> rule = hook.lock();
      std::optional<Verdict> verdict = rule ? (*rule)(question...) : std::nullopt;
      if (!first) first = std::move(verdict);
    }
    return first;
  }

  std::vector<std::weak_ptr<Rule>> rules_;
};

// The verdict of a point at which a fault can do only one thing.
struct Hit {
  std::string_view fault;  // Its name, for findings.
};

}  // namespace weft
