#include "tests/fuzz/adapter_driver.h"

#include <memory>
#include <utility>

#include "model/net/wire.h"

namespace weft::fuzz {

net::FramePtr Damaged(const net::Frame& frame, Input& input) {
  constexpr size_t kHeaderBytes = 128;
  net::Frame changed = frame;
  if (input.OneIn(4)) changed.transport.opcode = net::Opcode(input.Below(256));
  if (input.OneIn(4)) changed.transport.psn = changed.transport.psn - 4 + input.Below(16);
  if (input.OneIn(4)) {
    changed.payload = Payload::Blank(input.OneIn(2) ? input.Below(10'000) : 4 << input.Below(11));
  }
  if (input.OneIn(4)) changed.ip.set_ecn(net::Ecn::kCongested);
  std::vector<uint8_t> image;
  net::Serialize(changed, image);
  input.MaybeDamage(2, Clip(ByteSpan(image), 0, kHeaderBytes), std::endian::big);
  if (input.OneIn(16)) image.resize(input.Below(kHeaderBytes));
  // A copy, which ends where the frame does.
  net::FramePtr parsed = net::Parse(std::vector(image));
  // Whoever sends nonsense can also give it the right check sum.
  if (parsed && !input.OneIn(16)) parsed->flipped_bit.reset();
  return parsed;
}

AdapterDriver::AdapterDriver(Simulation& simulation, nic::Adapter& adapter, Input& input)
    : simulation_(simulation),
      input_(input),
      bus_(adapter.function()),
      adapter_(adapter),
      cable_(simulation, [this](net::FramePtr frame) {
        if (frame) adapter_.port().Deliver(std::move(frame));
      }) {
  adapter.port().Plug(*this, Gbps(100));
  adapter.ListenOnSideband([](net::FramePtr) {});
}

void AdapterDriver::FuzzFromTheHost() {
  careless_ = true;
  for (Begin(); input_.NextStep(); Wait()) {
    const uint32_t choice = input_.Below(32);
    if (choice < 16) {
      PostWork();
    } else if (choice < 28) {
      Meddle();
    } else if (choice < 31) {
      MakeQueues();
    } else {
      Disturb();
    }
  }
  End();
}

void AdapterDriver::FuzzFromTheWire() {
  for (Begin(); input_.NextStep(); Wait()) {
    const uint32_t choice = input_.Below(16);
    if (choice < 10) {
      PostWork();
    } else if (choice < 15) {
      Replay();
    } else {
      MakeQueues();
    }
  }
  End();
}

uint32_t AdapterDriver::Length() {
  if (Slips(16)) return input_.Number();
  return input_.Below(input_.OneOf({32, 256, 2048, 9000}));
}

void AdapterDriver::Begin() {
  if (input_.OneIn(4)) observer_ = Observe(simulation_);
  simulation_.RunFor({});
  bus_.Enable();
  Start();
  MakeQueues();
}

void AdapterDriver::Wait() {
  const uint32_t instants = input_.OneOf({60, 0, 0, 2, 5, 10, 20, 200});
  RunInstants(simulation_, instants, input_.OneIn(8) ? Seconds(10) : Microseconds(50));
}

void AdapterDriver::Disturb() {
  const std::vector<net::QpNumber> qps = adapter_.qps();
  const net::QpNumber qp = qps.empty() ? net::QpNumber{} : input_.Among(qps);
  switch (input_.Below(8)) {
    case 0:
      adapter_.ForceQpError(qp);
      break;
    case 1:
      adapter_.Abandon(qp);
      break;
    case 2:
      adapter_.port().SetCarrier(!adapter_.port().carrier());
      break;
    case 3:
      adapter_.FailFatally();
      break;
    case 4:
      adapter_.function().removed() ? adapter_.function().Reinsert() : adapter_.function().Remove();
      break;
    case 5:
      bus_.slot().Reset();
      bus_.Enable();
      [[fallthrough]];
    case 6:
      Start();
      MakeQueues();
      break;
    default:
      Replay();
  }
}

void AdapterDriver::Replay() {
  if (!seen_.empty()) cable_.Push(simulation_.now(), Damaged(input_.Among(seen_), input_));
}

void AdapterDriver::End() {
  RunInstants(simulation_, 100);
  adapter_.Waits();
  adapter_.counters();
  for (const net::QpNumber qp : adapter_.qps()) adapter_.Survey(qp);
  cable_.Clear();
  bus_.slot().Reset();
  Require(adapter_.objects().empty(), "a reset leaves no object");
  Require(RunInstants(simulation_, 10'000), "a reset ends all work");
}

void AdapterDriver::Carry(net::FramePtr&& frame, const Time& finish) {
  constexpr size_t kMaxSeen = 64;
  if (frame->ethernet.destination == kPeerMac) {
    std::swap(frame->ethernet.source, frame->ethernet.destination);
    if (frame->is_rdma()) std::swap(frame->ip.source, frame->ip.destination);
  }
  if (seen_.size() < kMaxSeen) seen_.push_back(*frame);
  if (!careless_ && input_.OneIn(4)) frame = input_.OneIn(4) ? nullptr : Damaged(*frame, input_);
  cable_.Push(finish, std::move(frame));
}

}  // namespace weft::fuzz
