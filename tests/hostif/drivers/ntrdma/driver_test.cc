// Verbs straight over the bridge, between two drivers.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <set>

#include "fabric/link/ntb_cable.h"
#include "hostif/drivers/ntrdma/queue_pair.h"
#include "model/devices/ntb/uncore.h"
#include "scenarios/diagnosis/diagnosis.h"
#include "tests/support/keep.h"

namespace weft::ntrdma {
namespace {

constexpr uint32_t kAll = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
constexpr uint32_t kBytes = 3 << 20;
const ntb::BridgeConfig kWide{.split_bar = false, .bar23_bits = 39, .bar45_bits = 39};

// A host with one region, whose addresses are offsets into `memory`, and one QP.
class Node : public pci::Host {
 public:
  Node(Simulation& simulation, const std::string& name, ntb::BridgeConfig bridge, ntb::Side side,
       const Config& config)
      : uncore(simulation, name, 0, (bridge.side = side, bridge)),
        driver(simulation, name, uncore, config),
        qp(driver, 1,
           {[this](const Completion& one) { completions.push_back(one); },
            [this](ibv_event_type event) { events.push_back(event); }}) {
    Random random(1, name);
    for (uint8_t& byte : memory) byte = static_cast<uint8_t>(random.Next());
  }

  uint32_t Register(uint32_t access = kAll, uint32_t pd = 1) {
    return driver.Register({.pd = pd, .access = access, .length = kBytes}, *this, {}).value();
  }
  Segments Part(uint64_t offset, uint32_t length) const { return {{{{offset, length, key}}}, 1}; }
  // Of the completions since the last call.
  std::vector<int> Statuses() {
    std::vector<int> statuses;
    for (const Completion& one : std::exchange(completions, {})) statuses.push_back(one.status);
    return statuses;
  }

  ntb::Uncore uncore;
  Driver driver;
  QueuePair qp;
  uint32_t key = 0;
  std::vector<uint8_t> memory = std::vector<uint8_t>(kBytes);
  std::vector<Completion> completions;
  std::vector<ibv_event_type> events;

 private:
  pci::MemoryWindow WindowAt(pci::DmaAddress /*address*/) override {
    return {pci::MemoryWindow::Kind::kDirect, 0, kBytes - 1, memory.data()};
  }
  void Interrupt(uint32_t /*vector*/) override {}
};

struct Rig {
  explicit Rig(const ntb::BridgeConfig& bridge = kWide, const Config& config = {},
               const Time& b_late_by = {})
      : a(simulation, "a", bridge, ntb::Side::kUpstream, config),
        b(simulation, "b", bridge, ntb::Side::kDownstream, config) {
    for (Node* node : {&a, &b}) {
      cable.Plug(node->uncore.bridge);
      node->driver.Start();
      simulation.RunFor(b_late_by);
      node->key = node->Register();
    }
    Wait(110);
    Connect();
  }

  void Connect(uint32_t access_of_b = kAll) {
    for (Node* node : {&a, &b}) node->qp.Modify(IBV_QPS_RESET, {});
    a.qp.Modify(IBV_QPS_RTS, {.access = kAll, .remote_qp = b.qp.number()});
    b.qp.Modify(IBV_QPS_RTS, {.access = access_of_b, .remote_qp = a.qp.number()});
    Wait();
  }
  void Wait(double milliseconds = 2) { simulation.RunFor(Milliseconds(milliseconds)); }
  SendRequest Write(uint32_t length = 8) const {
    return {.opcode = IBV_WR_RDMA_WRITE, .segments = a.Part(0, length), .rkey = b.key};
  }
  bool WriteWorks() {
    ++a.memory[0];
    a.Statuses();
    a.qp.PostSend(Write());
    Wait();
    return a.Statuses() == std::vector{0} && a.memory[0] == b.memory[0];
  }
  std::string Findings() {
    std::set<std::string> kinds;
    for (const Finding& finding : simulation.findings().all()) kinds.insert(finding.kind);
    return fmt::to_string(fmt::join(kinds, " "));
  }

  Simulation simulation;
  scenarios::Diagnosis diagnosis{simulation};
  fabric::NtbCable cable{simulation, {}};
  Node a;
  Node b;
};

using Statuses = std::vector<int>;

TEST(Handshake, ComesUpHoweverLateThePeerIs) {
  for (const double late : {0.0, 0.001, 99.9, 100.0, 2500.0}) {
    Rig rig(kWide, {}, Milliseconds(late));
    rig.Wait(1000);
    EXPECT_TRUE(rig.WriteWorks()) << late;
    EXPECT_EQ(rig.Findings(), "");
  }
}

TEST(Handshake, FallsBackFromTheFirstStateThatNeedsTheFlatWindow) {
  Rig rig({.split_bar = false, .bar23_bits = 30, .bar45_bits = 30});
  EXPECT_EQ(rig.a.driver.link_state(), LinkState::kReady);
  rig.Wait(2000);
  EXPECT_FALSE(rig.a.driver.link_up());
  EXPECT_EQ(rig.Findings(), "ntb-window-too-small");
  EXPECT_GT(rig.a.uncore.bridge.counters().values[size_t(ntb::Counter::kMemoryMisses)], 10U);
}

TEST(Handshake, NeedsJustAWindowThatCoversTheMemory) {
  EXPECT_TRUE(Rig({.split_bar = false, .bar45_bits = 35}).WriteWorks());
  EXPECT_FALSE(Rig({.split_bar = false, .bar45_bits = 34}).WriteWorks());
  EXPECT_TRUE(Rig({.bar5_bits = 28, .msix = false}, {.memory = MiB(256)}).WriteWorks());
}

TEST(Handshake, ComesUpOnSkylakeAndAgainAfterAReset) {
  Rig rig({.model = ntb::Model::kSkylake, .bar45_bits = 39});
  EXPECT_TRUE(rig.WriteWorks());
  EXPECT_EQ(rig.Findings(), "");
  rig.b.uncore.bridge.function().Reset();
  rig.Wait(1000);
  rig.Connect();
  EXPECT_TRUE(rig.WriteWorks());
}

TEST(Handshake, LossOfTheLinkFailsQpsAndNewConnectionsWork) {
  Rig rig;
  rig.b.qp.PostReceive({});
  for (int i = 0; i < 2; ++i) rig.a.qp.PostSend(rig.Write(kBytes));
  rig.Wait(0.1);
  rig.cable.SetIntact(false);
  rig.Wait();
  EXPECT_EQ(rig.a.Statuses(), (Statuses{IBV_WC_RETRY_EXC_ERR, IBV_WC_WR_FLUSH_ERR}));
  EXPECT_EQ(rig.b.Statuses(), Statuses{IBV_WC_WR_FLUSH_ERR});
  EXPECT_EQ(rig.b.events, std::vector{IBV_EVENT_QP_FATAL});
  rig.cable.SetIntact(true);
  rig.Wait(110);
  rig.Connect();
  EXPECT_TRUE(rig.WriteWorks());
}

TEST(Heartbeat, ItsAbsenceResetsTheLink) {
  Rig rig;
  FaultHook hook =
      rig.b.uncore.bridge.write_fault().Add([](uint32_t) { return ntb::WriteFault{}; });
  rig.Wait(250);
  EXPECT_TRUE(rig.b.driver.link_up());
  rig.Wait(250);
  EXPECT_FALSE(rig.a.driver.link_up());
  hook.reset();
  rig.Wait(1000);
  rig.Connect();
  EXPECT_TRUE(rig.WriteWorks());
}

TEST(Heartbeat, MakesUpForLostDoorbells) {
  Rig rig;
  Keep(rig.b.uncore.bridge.lost_doorbell_fault().Add([] { return Hit{}; }));
  rig.a.qp.PostSend(rig.Write());
  rig.Wait(50);
  EXPECT_EQ(rig.a.Statuses(), Statuses{});
  rig.Wait(100);
  EXPECT_EQ(rig.a.Statuses(), Statuses{0});
}

TEST(Mailbox, LostOrCorruptMessageResetsTheLink) {
  for (const ntb::WriteFault fault : {ntb::WriteFault{}, ntb::WriteFault{.flip_bit = 300}}) {
    Rig rig;
    int writes = 0;  // The data, and then its message.
    Keep(rig.b.uncore.bridge.write_fault().Add(
        [&](uint32_t) { return ++writes == 2 ? std::optional(fault) : std::nullopt; }));
    rig.a.qp.PostSend(rig.Write());
    rig.Wait(110);
    EXPECT_EQ(rig.a.Statuses(), Statuses{IBV_WC_RETRY_EXC_ERR});
    EXPECT_NE(rig.Findings().find("ntb-link-reset"), std::string::npos);
    rig.Connect();
    EXPECT_TRUE(rig.WriteWorks());
  }
}

// More requests than either ring holds, in both directions, against a plain copy of both memories.
TEST(Verbs, RandomRequestsMoveEveryByte) {
  constexpr uint32_t kSlot = 1024;
  constexpr uint32_t kRequests = kBytes / kSlot / 2;
  Rig rig;
  Random random(7, "requests");
  std::array<Node*, 2> nodes{&rig.a, &rig.b};
  std::array expected{rig.a.memory, rig.b.memory};
  std::array<size_t, 2> completions{};
  for (uint32_t slot = 0; slot < 2 * kRequests; ++slot) {
    const uint32_t near = slot % 2;
    const uint32_t far = 1 - near;
    const uint32_t at = slot * kSlot + random.Below(100);
    const uint32_t length = random.Below(800);
    const uint32_t cut = random.Below(length + 1);
    SendRequest request{.id = slot,
                        .opcode = static_cast<ibv_wr_opcode>(random.Below(5)),
                        .segments = nodes[near]->Part(at, cut),
                        .remote_address = at,
                        .rkey = nodes[far]->key};
    request.segments.all[request.segments.count++] = {at + cut, length - cut, nodes[near]->key};
    const bool reads = request.opcode == IBV_WR_RDMA_READ;
    if (!reads && length <= Limits::kInlineBytes) {
      request.segments = {};
      request.inline_data.assign(&expected[near][at], &expected[near][at + length]);
    }
    if (!reads && request.opcode != IBV_WR_RDMA_WRITE) {
      Segments room = nodes[far]->Part(at, 77);
      room.all[room.count++] = {at + 77, 800, nodes[far]->key};
      nodes[far]->qp.PostReceive({slot, room});
      ++completions[far];
    }
    std::copy_n(&expected[reads ? far : near][at], length, &expected[reads ? near : far][at]);
    nodes[near]->qp.PostSend(std::move(request));
    ++completions[near];
  }
  rig.Wait(50);
  for (const int i : {0, 1}) {
    EXPECT_EQ(nodes[i]->Statuses(), Statuses(completions[i], 0));
    EXPECT_TRUE(nodes[i]->memory == expected[i]);
  }
  EXPECT_EQ(rig.Findings(), "");
}

TEST(Verbs, LongMessagesWaitForDescriptors) {
  Rig rig;
  for (int i = 0; i < 450; ++i) rig.a.qp.PostSend(rig.Write(kBytes));
  rig.Wait(400);
  EXPECT_EQ(rig.a.Statuses(), Statuses(450, 0));
  EXPECT_TRUE(rig.a.memory == rig.b.memory);
}

TEST(Verbs, FenceWaitsForARead) {
  Rig rig;
  const uint8_t original = rig.b.memory[0];
  rig.a.memory[0] = ~original;
  SendRequest read = rig.Write();
  read.opcode = IBV_WR_RDMA_READ;
  SendRequest write = rig.Write();
  write.flags |= IBV_SEND_FENCE;
  write.remote_address = 64;
  rig.a.qp.PostSend(read);
  rig.a.qp.PostSend(write);
  rig.Wait();
  EXPECT_EQ(rig.b.memory[64], original);
}

TEST(Verbs, EachMistakeHasItsStatusAndItsFinding) {
  struct Case {
    std::function<void(Rig&, SendRequest&)> spoil;
    ibv_wc_status status;
    const char* finding;
    ibv_qp_state peer;
  };
  const auto sends = [](Rig& rig, SendRequest& request, const Segments& room) {
    request.opcode = IBV_WR_SEND;
    rig.b.qp.PostReceive({0, room});
  };
  const std::vector<Case> cases = {
      {[](Rig&, auto& r) { r.opcode = IBV_WR_SEND; }, IBV_WC_REM_INV_REQ_ERR, "receiver-not-ready",
       IBV_QPS_RTS},
      {[&](Rig& rig, auto& r) { sends(rig, r, rig.b.Part(0, 7)); }, IBV_WC_REM_INV_REQ_ERR,
       "receive-too-small", IBV_QPS_ERR},
      {[&](Rig& rig, auto& r) { sends(rig, r, rig.b.Part(kBytes - 4, 8)); }, IBV_WC_REM_OP_ERR,
       "bad-lkey", IBV_QPS_ERR},
      {[](Rig&, auto& r) { ++r.segments.all[0].key; }, IBV_WC_LOC_PROT_ERR, "bad-lkey",
       IBV_QPS_RTS},
      {[](Rig&, auto& r) { r.remote_address = kBytes - 7; }, IBV_WC_REM_ACCESS_ERR, "bad-rkey",
       IBV_QPS_ERR},
      {[](Rig& rig, auto& r) { r.rkey = rig.b.Register(IBV_ACCESS_REMOTE_READ); },
       IBV_WC_REM_ACCESS_ERR, "bad-rkey", IBV_QPS_ERR},
      {[](Rig& rig, auto& r) { r.rkey = rig.b.Register(kAll, 2); }, IBV_WC_REM_ACCESS_ERR,
       "bad-rkey", IBV_QPS_ERR},
      {[](Rig& rig, auto&) {
         rig.b.driver.Deregister(rig.b.key);
         rig.Wait();
       },
       IBV_WC_REM_ACCESS_ERR, "bad-rkey", IBV_QPS_ERR},
      {[](Rig& rig, auto&) { rig.Connect(IBV_ACCESS_REMOTE_READ); }, IBV_WC_REM_INV_REQ_ERR,
       "access-denied", IBV_QPS_ERR},
      {[](Rig&, auto& r) { r.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD; }, IBV_WC_LOC_QP_OP_ERR,
       "unsupported", IBV_QPS_RTS},
      {[](Rig& rig, auto&) {
         rig.b.qp.Modify(IBV_QPS_RESET, {});
         rig.Wait();
       },
       IBV_WC_RETRY_EXC_ERR, "retries-exhausted", IBV_QPS_RESET}};
  for (const Case& one : cases) {
    SCOPED_TRACE(&one - cases.data());
    Rig rig;
    const std::vector<uint8_t> before = rig.b.memory;
    SendRequest request = rig.Write();
    one.spoil(rig, request);
    rig.a.qp.PostSend(request);
    rig.a.qp.PostSend(rig.Write());
    rig.Wait(600);
    EXPECT_EQ(rig.a.Statuses(), (Statuses{one.status, IBV_WC_WR_FLUSH_ERR}));
    EXPECT_EQ(rig.Findings(), one.finding);
    EXPECT_EQ(rig.b.qp.state(), one.peer);
    EXPECT_TRUE(rig.b.memory == before);
  }
}

TEST(Verbs, KeyThatIsNotYetMirroredIsNoMistake) {
  Rig rig;
  rig.b.key = rig.b.Register();
  EXPECT_TRUE(rig.WriteWorks());
}

TEST(Verbs, RequestWaitsForThePeersQp) {
  Rig rig;
  rig.b.qp.Modify(IBV_QPS_RESET, {});
  rig.Wait();
  rig.a.qp.PostSend(rig.Write());
  rig.Wait(300);
  rig.b.qp.Modify(IBV_QPS_RTR, {.access = kAll, .remote_qp = rig.a.qp.number()});
  rig.Wait();
  EXPECT_EQ(rig.a.Statuses(), Statuses{0});
}

TEST(Verbs, AbandonedSendIsNotDelivered) {
  Rig rig;
  rig.b.qp.PostReceive({0, rig.b.Part(0, kBytes)});
  rig.Wait();
  rig.a.qp.PostSend({.segments = rig.a.Part(0, kBytes)});
  rig.Wait(0.1);
  rig.a.qp.Abandon();
  rig.Wait();
  EXPECT_EQ(rig.b.Statuses(), Statuses{});
}

TEST(Memory, ComesFromTheTopAndRunsOut) {
  Rig rig(kWide, {.memory = MiB(256)});
  const auto take = [&](uint64_t length) {
    return rig.a.driver.Register({.length = length}, rig.a, {});
  };
  EXPECT_GT(rig.a.driver.regions().at(rig.a.key).physical, MiB(250).count());
  const uint32_t first = take(MiB(150).count()).value();
  EXPECT_TRUE(take(MiB(100).count()));
  EXPECT_FALSE(take(MiB(100).count()));
  rig.a.driver.Deregister(first);
  rig.Wait();
  EXPECT_TRUE(take(MiB(100).count()));
}

}  // namespace
}  // namespace weft::ntrdma
