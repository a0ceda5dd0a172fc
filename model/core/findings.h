// Findings: what the simulator tells its user about things that went wrong.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "model/core/call_stack.h"
#include "model/core/trace_source.h"
#include "model/core/units.h"

namespace weft {

// Each layer declares the kinds that it can report, beside its causes, and offers a list of them.
struct FindingKind {
  static auto Fields(auto& self) { return std::tie(self.name, self.remark); }

  std::string_view name;       // As users see it: "bad-rkey".
  std::string_view meaning;    // One line.
  std::string_view cure = {};  // One line too.
  // It tells of something that may be intended, and so fails no run.
  bool remark = false;
};

// What a finding is about, as far as that is known.
struct Subject {
  static auto Fields(auto& self) {
    return std::tie(self.qp, self.peer, self.peer_qp, self.key, self.address, self.fault, self.cq);
  }

  std::optional<uint32_t> qp;
  std::string peer;  // Its IP address or GID.
  std::optional<uint32_t> peer_qp;
  std::optional<uint32_t> key;      // An lkey or an rkey.
  std::optional<uint64_t> address;  // In memory.
  std::string fault;                // The name of the fault that caused it.
  std::optional<uint32_t> cq;
};

// All but `count` describe the first occurrence.
struct Finding {
  std::string kind;
  std::string where;  // The component: "a/mlx5_0".
  std::string text;   // Continues `where` as a sentence.
  uint64_t count = 0;
  // Rises in the order of first occurrence.
  uint64_t serial = 0;
  // Whether it may yet be withdrawn.
  bool provisional = false;
  std::string host;  // These two are the parts of `where`, if that is a host or on one.
  std::string device;
  Subject subject;
  std::optional<Time> time;  // None before the hosts were ready.
  bool remark = false;
  std::vector<CallStack> stacks;
};

// What one QP or program has added to a finding that stands only if nothing recovers from it.
class ProvisionalFinding {
 public:
  bool recorded() const { return count_ != 0; }

 private:
  friend class Findings;
  uint64_t serial_ = 0;  // Or the relay's ticket.
  uint64_t count_ = 0;
};

class Findings {
 public:
  // In a divided simulation, what a node records is kept elsewhere.
  class Relay {
   public:
    virtual ~Relay() = default;
    virtual bool needed() const = 0;
    // A ticket stands for a ProvisionalFinding, and zero for none.
    virtual uint64_t NewTicket() = 0;
    virtual void Record(const FindingKind& kind, std::string_view where, uint64_t topic,
                        std::string text, const Subject& subject, uint64_t ticket) = 0;
    virtual void Withdraw(uint64_t ticket) = 0;
  };

  // A component keeps this many findings of one kind apart. Later ones fold into the last.
  static constexpr size_t kMaxPerKindAndPlace = 8;

  // Repeats with the same kind, place and `topic` fold into one finding. The topic separates what a
  // user would fix separately, such as two causes of one kind. Only a new finding is formatted.
  template <typename... Args>
  void Record(const FindingKind& kind, std::string_view where, uint64_t topic,
              fmt::format_string<const Args&...> format, const Args&... args) {
    RecordFormatted(kind, where, topic, format, fmt::make_format_args(args...));
  }
  template <typename... Args>
  void Record(const FindingKind& kind, std::string_view where, uint64_t topic,
              const Subject& subject, fmt::format_string<const Args&...> format,
              const Args&... args) {
    RecordFormatted(kind, where, topic, format, fmt::make_format_args(args...), nullptr, subject);
  }
  // Each `provisional` is a topic by itself.
  void RecordFormatted(const FindingKind& kind, std::string_view where, uint64_t topic,
                       fmt::string_view format, fmt::format_args args,
                       ProvisionalFinding* provisional = nullptr, const Subject& subject = {});
  // `stacks` is called only for a new finding.
  void RecordWithStacks(const FindingKind& kind, std::string_view where, uint64_t topic,
                        const Subject& subject, std::string_view text,
                        const std::function<std::vector<CallStack>()>& stacks,
                        ProvisionalFinding* provisional = nullptr);
  // Unless the stack is empty, or the finding has one of that title.
  void AddStack(uint64_t serial, CallStack stack);
  // The protocol or a library has recovered, so the run is healthy after all.
  void Withdraw(ProvisionalFinding& provisional);

  void AddHost(std::string name) { hosts_.insert(std::move(name)); }
  void SetRelay(Relay* relay) { relay_ = relay; }
  void SetClock(std::function<Time()> clock) { clock_ = std::move(clock); }

  // Each new finding, as it is recorded.
  TraceSource<Finding>& added() { return added_; }
  // In order of first occurrence.
  const std::vector<Finding>& all() const { return findings_; }
  uint64_t Count(std::string_view kind) const;
  // These two only rise. The second counts repeats too.
  uint64_t last_serial() const { return last_serial_; }
  uint64_t occurrences() const { return occurrences_; }

 private:
  struct Topic {
    std::optional<uint64_t> topic;  // None for a provisional finding.
    uint64_t serial;
  };

  std::vector<Finding>::iterator Find(uint64_t serial);

  Relay* relay_ = nullptr;
  uint64_t last_serial_ = 0;
  uint64_t occurrences_ = 0;
  std::vector<Finding> findings_;
  std::map<std::tuple<std::string_view, std::string>, std::vector<Topic>, std::less<>> topics_;
  std::set<std::string, std::less<>> hosts_;
  std::function<Time()> clock_;
  TraceSource<Finding> added_;
};

}  // namespace weft
