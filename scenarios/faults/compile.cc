#include "scenarios/faults/compile.h"

#include <fmt/core.h>

#include <string>
#include <utility>
#include <vector>

#include "model/efa/commands.h"
#include "model/roce/commands.h"
#include "scenarios/faults/fault.pb.h"
#include "scenarios/faults/places.h"
#include "scenarios/input/quantity.h"

namespace weft::faults {
namespace {

using scenarios::At;
using schema::Fault;

constexpr uint32_t kLargestQpOrPsn = 0xff'ffff;
constexpr uint32_t kMostCopies = 16;
constexpr uint32_t kMostVectors = 2048;
constexpr double kLargestCount = 1e15;
// Of what repeats. A shorter period would leave the simulator no time for anything else.
constexpr double kShortestPeriodMicroseconds = 1;

template <typename T>
std::optional<T> If(bool given, T value) {
  return given ? std::optional(value) : std::nullopt;
}

class Compiler {
 public:
  Compiler(const Fault& fault, const fabric::Graph& graph, scenarios::Reader& reader)
      : fault_(fault), graph_(graph), reader_(reader), places_(graph, reader) {}

  Script Run() {
    ReadSchedule();
    if (fault_.has_packet()) script_.trigger = Read(fault_.packet());
    if (fault_.has_command()) script_.trigger = Read(fault_.command());
    script_.action = ReadAction();
    FitTriggerToAction();
    if (reader_.ok()) FitActionToDevice();
    return std::move(script_);
  }

 private:
  void ReadSchedule() {
    Schedule& schedule = script_.schedule;
    schedule.at = reader_.ReadTime({fault_, "at"}).value_or(Time());
    schedule.duration = ReadSpan({fault_, "duration"});
    schedule.every = ReadPeriod({fault_, "every"});
    schedule.times = Count({fault_, "times"}, fault_.has_times(), fault_.times());
    schedule.from_power_on = fault_.from_power_on();
    if (fault_.has_times() && !fault_.has_every()) {
      reader_.Refuse({fault_, "times"}, "times counts periods, so it needs every");
    }
    if (schedule.every && schedule.duration >= schedule.every) {
      reader_.Refuse({fault_, "duration"}, "duration must be shorter than the period, every");
    }
  }

  template <typename Trigger>
  Selection ReadSelection(const Trigger& in) {
    if (in.has_probability()) {
      reader_.CheckRange({in, "probability"}, in.probability(), 0, 1);
      if (in.has_nth() || in.has_every()) {
        reader_.Refuse({in, "probability"}, "give either probability, or nth and every");
      }
    }
    Count({in, "burst"}, in.has_burst(), in.burst());
    if (in.burst() > 1 && !in.has_nth() && !in.has_every() && !in.has_probability()) {
      reader_.Refuse({in, "burst"}, "a burst needs a start: nth, every or probability");
    }
    return {.nth = Count({in, "nth"}, in.has_nth(), in.nth()),
            .every = Count({in, "every"}, in.has_every(), in.every()),
            .probability = If(in.has_probability(), in.probability()),
            .burst = in.burst()};
  }

  PacketTrigger Read(const Fault::PacketTrigger& in) {
    PacketTrigger out{.destination_qp = Qp({in, "qp"}, in.has_qp(), in.qp()),
                      .source_qp = Qp({in, "source_qp"}, in.has_source_qp(), in.source_qp()),
                      .psn_offset = If(in.has_psn_offset(), in.psn_offset()),
                      .round = If(in.has_round(), in.round()),
                      .any_protocol = in.any_protocol(),
                      .selection = ReadSelection(in)};
    if (in.has_from()) out.from = places_.Host({in, "from"}, in.from());
    if (in.has_to()) out.to = places_.Host({in, "to"}, in.to());
    if (in.has_opcode()) out.opcode = ReadOpcode({in, "opcode"}, in.opcode());
    reader_.CheckRange({in, "psn_offset"}, in.psn_offset(), 0, kLargestQpOrPsn);
    reader_.CheckRange({in, "round"}, in.round(), 0, UINT8_MAX);
    if (in.link().empty()) {
      if (in.direction() != Fault::PacketTrigger::BOTH) {
        reader_.Refuse({in, "direction"}, "direction needs a link; for hosts, use from and to");
      }
      return out;
    }
    for (const uint32_t link : places_.Links({in, "link"}, in.link())) {
      const uint32_t first = graph_.name(graph_.ends(link)[0].node) == in.link(0) ? 0 : 1;
      if (in.direction() != Fault::PacketTrigger::REVERSE) out.lanes.push_back({link, first});
      if (in.direction() != Fault::PacketTrigger::FORWARD) out.lanes.push_back({link, 1 - first});
    }
    return out;
  }

  CommandTrigger Read(const Fault::CommandTrigger& in) {
    std::vector<std::string_view> names = roce::CommandNames();
    std::ranges::copy(efa::CommandNames(), std::back_inserter(names));
    if (in.has_name()) reader_.CheckName({in, "name"}, "command", in.name(), names);
    return {.host = in.has_host() ? places_.Host({in, "host"}, in.host()) : std::nullopt,
            .name = in.name(),
            .selection = ReadSelection(in)};
  }

  Action ReadAction() {
    switch (fault_.action_case()) {
      case Fault::kDrop:
        return PacketAction{.fault = {.drop = true}};
      case Fault::kCorrupt:
        return PacketAction{.corrupt = true};
      case Fault::kDelay:
        return PacketAction{.fault = {.delay = ReadBy(fault_.delay())}};
      case Fault::kDuplicate:
        return Read(fault_.duplicate());
      case Fault::kReorder:
        return Read(fault_.reorder());
      case Fault::kMarkEcn:
        return PacketAction{.fault = {.mark_congestion = true}};
      case Fault::kLinkDown:
        return LinksDown{
            places_.Links({fault_.link_down(), "between"}, fault_.link_down().between())};
      case Fault::kLinkFlap:
        return Read(fault_.link_flap());
      case Fault::kLinkSlow:
        return Read(fault_.link_slow());
      case Fault::kSwitchDown:
        return Read(fault_.switch_down());
      case Fault::kPauseStorm:
        return Read(fault_.pause_storm());
      case Fault::kFailCommand:
        return CommandAction{.status = static_cast<uint8_t>(fault_.fail_command().status())};
      case Fault::kSlowCommand:
        return CommandAction{.delay = ReadBy(fault_.slow_command())};
      case Fault::kHangCommand:
        return CommandAction{.hang = true};
      case Fault::kRefuseDma:
        return Read(fault_.refuse_dma());
      case Fault::kLoseInterrupt:
        return Read(fault_.lose_interrupt());
      case Fault::kLoseWrite:
        return Read(fault_.lose_write(), /*corrupt=*/false);
      case Fault::kCorruptWrite:
        return Read(fault_.corrupt_write(), /*corrupt=*/true);
      case Fault::kLoseDoorbell:
        ReadVictim(fault_.lose_doorbell());
        return LoseDoorbell{CountOrDuration(fault_.lose_doorbell())};
      case Fault::kQpError:
        ReadVictim(fault_.qp_error());
        return QpError{
            Qp({fault_.qp_error(), "qp"}, fault_.qp_error().has_qp(), fault_.qp_error().qp())};
      case Fault::kFatalError:
        ReadVictim(fault_.fatal_error());
        return FatalError{};
      case Fault::kRemoveDevice:
        ReadVictim(fault_.remove_device());
        return RemoveDevice{};
      case Fault::ACTION_NOT_SET:
        break;
    }
    reader_.Refuse({fault_}, "a fault needs an action, such as drop {} or link_down { between }");
    return LinksDown{};
  }

  Action Read(const Fault::Duplicate& in) {
    reader_.CheckRange({in, "copies"}, in.copies(), 1, kMostCopies);
    return PacketAction{.fault = {.extra_copies = in.copies()}};
  }

  Action Read(const Fault::Reorder& in) {
    Count({in, "behind"}, in.has_behind(), in.behind());
    return PacketAction{
        .fault = {.delay = ReadSpan({in, "at_most"}).value_or(Default(in.at_most())),
                  .release_after = in.behind()}};
  }

  Action Read(const Fault::LinkFlap& in) {
    const Time down = ReadPeriod({in, "down"}).value_or(Default(in.down()));
    return LinkFlap{.links = places_.Links({in, "between"}, in.between()),
                    .down = down,
                    .up = ReadPeriod({in, "up"}).value_or(down),
                    .count = CountOrDuration(in)};
  }

  Action Read(const Fault::LinkSlow& in) {
    LinkSlow out{.links = places_.Links({in, "between"}, in.between()),
                 .rate = reader_.ReadRate({in, "rate"}),
                 .delay = reader_.ReadTime({in, "delay"})};
    if (!in.has_rate() && !in.has_delay())
      reader_.Refuse({in}, "link_slow needs a rate or a delay");
    fabric::LinkConfig slowed;
    slowed.rate = out.rate.value_or(slowed.rate);
    slowed.delay = out.delay.value_or(slowed.delay);
    if (const auto error = fabric::Validate(slowed)) reader_.Refuse({in}, *error);
    return out;
  }

  Action Read(const Fault::SwitchDown& in) {
    LinksDown out;
    if (!in.has_name()) {
      reader_.Refuse({in}, "switch_down needs the switch's name");
    } else if (const auto node = places_.Switch({in, "name"}, in.name())) {
      for (const fabric::Graph::Wire& wire : graph_.wires(*node)) out.links.push_back(wire.link);
    }
    return out;
  }

  Action Read(const Fault::PauseStorm& in) {
    ReadVictim(in);
    if (script_.host && graph_.wires(*script_.host).empty()) {
      reader_.Refuse({in, "host"}, "this host has no link on which to send pause frames");
    }
    PauseStorm out{in.priorities().empty() ? net::kAllPriorities : net::PriorityMask{0}};
    for (int i = 0; i < in.priorities_size(); ++i) {
      if (reader_.CheckRange({in, "priorities", i}, in.priorities(i), 0, net::kPriorities - 1)) {
        out.priorities |= 1 << in.priorities(i);
      }
    }
    return out;
  }

  Action Read(const Fault::RefuseDma& in) {
    ReadVictim(in);
    return RefuseDma{.reads = in.access() != Fault::RefuseDma::WRITE,
                     .writes = in.access() != Fault::RefuseDma::READ,
                     .queues = in.queues(),
                     .count = CountOrDuration(in)};
  }

  Action Read(const Fault::LoseInterrupt& in) {
    ReadVictim(in);
    reader_.CheckRange({in, "vector"}, in.vector(), 0, kMostVectors - 1);
    return LoseInterrupt{.vector = If(in.has_vector(), in.vector()), .count = CountOrDuration(in)};
  }

  Action Read(const Fault::SpoilWrite& in, bool corrupt) {
    ReadVictim(in);
    return SpoilWrite{.corrupt = corrupt,
                      .min_size = reader_.ReadSize({in, "min_size"}).value_or(Bytes()),
                      .count = CountOrDuration(in)};
  }

  void FitActionToDevice() {
    const std::vector<fabric::HostSpec>& hosts = graph_.topology().hosts;
    const auto is_bridged = [](const fabric::HostSpec& host) { return host.bridges != 0; };
    const bool bridged = script_.host && is_bridged(hosts[*script_.host]);
    if (Is<SpoilWrite, LoseDoorbell>() && !bridged) {
      reader_.Refuse({fault_}, "this action needs a host with an NTB");
    } else if (Is<PauseStorm, QpError, FatalError>() && bridged) {
      reader_.Refuse({fault_}, "this action needs a network adapter, and the host has an NTB");
    } else if (!std::holds_alternative<TimeTrigger>(script_.trigger) &&
               std::ranges::all_of(hosts, is_bridged)) {
      reader_.Refuse({fault_},
                     "an NTB has neither packets nor commands: use lose_write, corrupt_write, "
                     "lose_doorbell or a fault of the link");
    }
  }

  // An action on packets or commands that has only a time strikes all of them.
  void FitTriggerToAction() {
    if (fault_.action_case() == Fault::ACTION_NOT_SET) return;
    const std::string& action =
        Fault::descriptor()->FindFieldByNumber(fault_.action_case())->name();
    const auto refuse = [&](std::string_view why) {
      reader_.Refuse({fault_, action}, fmt::format("{} {}", action, why));
    };
    if (Is<PacketAction>()) {
      if (fault_.has_command()) refuse("acts on a packet, so its trigger cannot be a command");
      if (!fault_.has_packet()) script_.trigger = PacketTrigger{};
    } else if (Is<CommandAction>()) {
      if (fault_.has_packet()) refuse("acts on a command, so its trigger cannot be a packet");
      if (!fault_.has_command()) script_.trigger = CommandTrigger{};
    } else if (Is<QpError, FatalError>()) {
      if (fault_.has_duration()) refuse("happens at an instant, so it takes no duration");
    } else if (Is<LinksDown, LinkSlow, PauseStorm, RemoveDevice>()) {
      if (fault_.has_every() && !fault_.has_duration()) refuse("needs a duration to repeat");
    }
  }

  template <typename... Actions>
  bool Is() const {
    return (std::holds_alternative<Actions>(script_.action) || ...);
  }

  // Fields.

  template <typename In>
  void ReadVictim(const In& in) {
    if (in.has_host()) {
      script_.host = places_.Host({in, "host"}, in.host());
    } else if (fault_.trigger_case() == Fault::TRIGGER_NOT_SET) {
      reader_.Refuse({in}, "this action needs a host, since no packet or command names one");
    }
  }

  template <typename In>
  Time ReadBy(const In& in) {
    if (!in.has_by()) reader_.Refuse({in}, "say how long, as in by: \"10us\"");
    return ReadSpan({in, "by"}).value_or(Time());
  }

  template <typename In>
  std::optional<uint32_t> CountOrDuration(const In& in) {
    if (in.has_count()) return Count({in, "count"}, true, in.count());
    return If(!fault_.has_duration(), uint32_t{1});
  }

  template <typename T>
  std::optional<T> Count(const At& at, bool given, T value) {
    return If(given && reader_.CheckRange(at, static_cast<double>(value), 1, kLargestCount), value);
  }

  std::optional<net::QpNumber> Qp(const At& at, bool given, uint32_t number) {
    return If(given && reader_.CheckRange(at, number, 0, kLargestQpOrPsn), net::QpNumber{number});
  }

  std::optional<Time> ReadSpan(const At& at) {
    const std::optional<Time> span = reader_.ReadTime(at);
    if (span == Time()) reader_.Refuse(at, fmt::format("{} must be longer than zero", at.field));
    return span;
  }

  std::optional<Time> ReadPeriod(const At& at) {
    const std::optional<Time> period = reader_.ReadTime(at);
    if (period && *period < Microseconds(kShortestPeriodMicroseconds)) {
      reader_.Refuse(
          at, fmt::format("{} must be at least {} us", at.field, kShortestPeriodMicroseconds));
    }
    return period;
  }

  // Of a field that is unset, the schema's default. A wrong value has been refused already.
  static Time Default(const std::string& text) {
    const scenarios::Parsed<Time> time = scenarios::ParseTime(text);
    return time.ok() ? *time : Time();
  }

  std::optional<net::Opcode> ReadOpcode(const At& at, const std::string& name) {
    std::vector<std::string> names;
    for (const net::Opcode opcode : net::Opcode::All()) names.push_back(opcode.name());
    reader_.CheckName(at, "opcode", name, {names.begin(), names.end()});
    return net::Opcode::FromName(name);
  }

  const Fault& fault_;
  const fabric::Graph& graph_;
  scenarios::Reader& reader_;
  Places places_;
  Script script_;
};

}  // namespace

Script Compile(const schema::Fault& fault, const fabric::Graph& graph, scenarios::Reader& reader) {
  return Compiler(fault, graph, reader).Run();
}

}  // namespace weft::faults
