// The C++ library, through its promised headers. tests/e2e/test_install.py builds its examples.
#include <gtest/gtest.h>
#include <unistd.h>
#include <weft/bench.h>
#include <weft/platform.h>

#include <array>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "model/core/simulation.h"
#include "model/devices/ntb/layout.h"
#include "model/pci/module.h"

namespace weft::api {
namespace {

using namespace std::chrono_literals;
using Names = std::vector<std::string>;

std::string ErrorOf(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "none";
}

Names KindsOf(const Fabric& fabric) {
  Names kinds;
  for (const Finding& finding : fabric.findings()) kinds.push_back(finding.kind);
  return kinds;
}

// An EFA answers a request for a register in memory, with the request and then the value.
constexpr uint64_t kReadRequest = 0x5c;
constexpr uint64_t kResponseAddress = 0x60;
constexpr uint32_t kAskForVersion = 7;
using Response = std::array<uint32_t, 2>;
constexpr Response kVersion{kAskForVersion, 3};

void Ask(Device& efa, uint64_t address) {
  efa.Write<uint32_t>(Space::kBar0, kResponseAddress, static_cast<uint32_t>(address));
  efa.Write<uint32_t>(Space::kBar0, kResponseAddress + 4, address >> 32);
  efa.Write<uint32_t>(Space::kBar0, kReadRequest, kAskForVersion);
}

TEST(Bench, EachModelShowsItsIdentityAndAReadTakesTime) {
  for (const auto& [model, name, identity] : {std::tuple(Model::kRoce, "b/mlx5_0", 0x1018'15b3U),
                                              std::tuple(Model::kEfa, "b/efa_0", 0xefa1'1d0fU),
                                              std::tuple(Model::kNtb, "b/ntb0", 0x6f0d'8086U)}) {
    Bench bench(model);
    EXPECT_EQ(bench.device(name).Read<uint32_t>(Space::kConfig, 0), identity);
    EXPECT_GT(bench.now(), 0ns);
    const uint64_t end = bench.device(name).size(Space::kBar0);
    EXPECT_EQ(bench.device(name).Read<uint32_t>(Space::kBar0, end), UINT32_MAX);
    EXPECT_EQ(KindsOf(bench), Names{"bad-register-access"});
  }
}

TEST(Bench, ADeviceReachesOnlyWhatItsOwnHostHasMapped) {
  Bench bench(Model::kEfa);
  Device& a = bench.device("a/efa_0");
  Device& b = bench.device("b/efa_0");
  Response response{};
  const uint64_t address = a.Map(&response, sizeof response);
  const auto answers = [&](Device& efa, uint64_t at) {
    response = {};
    Ask(efa, at);
    return bench.RunUntil([&] { return response == kVersion; }, 1ms);
  };
  EXPECT_FALSE(answers(a, address)) << "bus mastering is off";
  a.Enable();
  b.Enable();
  EXPECT_TRUE(answers(a, address));
  EXPECT_FALSE(answers(b, address));
  a.Unmap(address);
  EXPECT_FALSE(answers(a, address));
  a.MapAt(0x1000, &response[0], 4);
  EXPECT_FALSE(answers(a, 0x1000));
  a.MapAt(0x1004, &response[1], 4);
  EXPECT_TRUE(answers(a, 0x1000));
  EXPECT_EQ(bench.findings()[0].kind, "dma-refused");
  EXPECT_EQ(bench.findings()[0].count, 3);
}

TEST(Bench, ACableCarriesAScratchpadUntilAFaultPullsIt) {
  using ntb::Mmio;
  Bench bench(Model::kNtb);
  Names functions;
  for (const std::string host : {"a", "b"}) {
    functions.insert(functions.end(), {host + "/ntb0", host + "/ioat0"});
    for (int i = 1; i < 8; ++i) functions.push_back(host + "/ioat0." + std::to_string(i));
  }
  EXPECT_EQ(bench.devices(), functions);
  Device& b = bench.device("b/ntb0");
  for (Device* bridge : {&bench.device("a/ntb0"), &b}) {
    bridge->Enable();
    bridge->Write<uint16_t>(Space::kBar0, Mmio::kPdbMsk, 0);
    bridge->Write<uint16_t>(Space::kBar0, Mmio::kSpciCmd, 6);
    bridge->Write<uint32_t>(Space::kBar0, Mmio::kNtbCntl, 0);
  }
  const auto up = [&b] {
    return (b.Read<uint16_t>(Space::kConfig, ntb::Config::kLinkStatus) & 1 << 13) != 0;
  };
  ASSERT_TRUE(bench.RunUntil(up, 1s));
  bench.RunFor(1us);
  EXPECT_EQ(b.TakeInterrupts(), std::vector<uint32_t>{3});
  bench.device("a/ntb0").Write<uint32_t>(Space::kBar0, Mmio::kB2bSpad, 0xfeed);
  bench.RunFor(1us);
  EXPECT_EQ(b.Read<uint32_t>(Space::kBar0, Mmio::kSpad), 0xfeed);
  EXPECT_EQ(KindsOf(bench), Names{});
  bench.Inject(R"(link_down { between: ["a", "b"] })");
  EXPECT_FALSE(up());
  bench.ClearFaults();
  EXPECT_TRUE(bench.RunUntil(up, 1s));
  EXPECT_EQ(bench.counter("b.link_up_events"), 2);
}

TEST(Bench, TheLogNamesRegisters) {
  Bench bench(Model::kEfa);
  Names lines;
  bench.Log([&](const LogLine& line) {
    lines.push_back(fmt::format("{} {} {}", line.device, line.topic, line.text));
  });
  bench.device("a/efa_0").Read<uint32_t>(Space::kBar0, 0);
  bench.Log(nullptr);
  bench.device("a/efa_0").Read<uint32_t>(Space::kBar0, 0);
  ASSERT_EQ(lines.size(), 1);
  EXPECT_TRUE(lines[0].starts_with("a/efa_0 register read BAR0+0x0 VERSION")) << lines[0];
}

TEST(Bench, OutlivesALogReaderThatThrowsOrCallsIt) {
  Bench bench(Model::kEfa);
  Device& efa = bench.device("a/efa_0");
  Response response{};
  const uint64_t address = efa.Map(&response, sizeof response);
  efa.Enable();
  // The line of the answer's DMA comes while time runs.
  const auto answer_with = [&](const std::function<void()>& deed) {
    response = {};
    bench.Log([deed](const LogLine& line) {
      if (line.topic == "dma") deed();
    });
    Ask(efa, address);
    bench.RunFor(1ms);
  };
  EXPECT_THROW(answer_with([] { throw std::domain_error("mine"); }), std::domain_error);
  EXPECT_EQ(response, kVersion);
  for (const auto& call : std::vector<std::function<void()>>{
           [&] { bench.RunFor(1us); }, [&] { bench.Log(nullptr); }, [&] { efa.Reset(); },
           [&] { efa.Read<uint32_t>(Space::kBar0, 0); }, [&] { bench.ClearFaults(); }}) {
    EXPECT_TRUE(ErrorOf([&] { answer_with(call); }).starts_with("the log's reader cannot"));
    EXPECT_EQ(response, kVersion);
  }
  EXPECT_EQ(ErrorOf([&] { answer_with([&] { bench.findings(); }); }), "none");
}

TEST(Bench, AWrongCallSaysWhatIsWrong) {
  EXPECT_TRUE(ErrorOf([] { const Bench bench("hots {}"); }).starts_with("scenario:1:"));
  EXPECT_NE(ErrorOf([] { const Bench bench(R"(flow { from: "a" to: "b" })"); }), "none");
  Bench bench(R"(host { name: "x" roce { physical_function: true } })");
  EXPECT_EQ(bench.address("x"), "198.18.0.1");
  EXPECT_EQ(ErrorOf([] { const Bench second(Model::kEfa); }),
            "only one Bench or Platform exists at a time");
  EXPECT_EQ(ErrorOf([&] { bench.device("x/mlx5"); }),
            R"(unknown device "x/mlx5"; did you mean "x/mlx5_0"?)");
  Device& card = bench.device("x/mlx5_0");
  EXPECT_EQ(card.Read<uint16_t>(Space::kConfig, 2), 0x1017);
  EXPECT_EQ(card.size(Space{6}), 0);
  std::array<char, 8> bytes{};
  card.MapAt(uint64_t{1} << 32, bytes.data(), 8);
  EXPECT_GT(card.Map(bytes.data(), 8), uint64_t{1} << 32);
  for (const auto& call : std::vector<std::function<void()>>{
           [&] { card.MapAt((uint64_t{1} << 32) - 1, bytes.data(), 2); },
           [&] { card.MapAt(UINT64_MAX, bytes.data(), 2); }, [&] { card.Map(bytes.data(), 0); },
           [&] { card.Unmap(5); }, [&] { bench.RunFor(-1ns); },
           [&] { bench.RunFor(std::chrono::nanoseconds::max()); }, [&] { bench.counter("x.y"); },
           [&] { card.Read(Space::kBar0, 0, nullptr, 4); },
           [&] { card.Write(Space::kBar0, 0, bytes.data(), 0); },
           [] { const Platform platform("weft", Model::kEfa); },
           [&] { bench.Inject("dorp {}"); }}) {
    EXPECT_NE(ErrorOf(call), "none");
  }
}

// A platform whose memory is at address zero, and is reached by DMI while it grants that.
struct Board : sc_core::sc_module, pci::BlockingTransport {
  Board(const sc_core::sc_module_name& name, Sockets& efa) : sc_module(name) {
    processor.bind(*this);
    memory.bind(*this);
    processor.bind(efa.registers);
    efa.dma.bind(memory);
  }

  void b_transport(tlm::tlm_generic_payload& /*access*/, sc_core::sc_time& /*delay*/) override {}
  bool get_direct_mem_ptr(tlm::tlm_generic_payload& /*access*/, tlm::tlm_dmi& dmi) override {
    dmi.set_dmi_ptr(reinterpret_cast<uint8_t*>(&response));
    dmi.set_end_address(sizeof response - 1);
    dmi.allow_read_write();
    return grants;
  }
  bool Write(Space space, uint64_t offset, uint32_t value) {
    return Transact(processor, tlm::TLM_WRITE_COMMAND, AddressOf(space, offset),
                    {reinterpret_cast<uint8_t*>(&value), sizeof value});
  }
  bool Answers() {
    response = {};
    Write(Space::kBar0, kReadRequest, kAskForVersion);
    sc_core::sc_start(1, sc_core::SC_MS);
    return response == kVersion;
  }

  tlm::tlm_initiator_socket<> processor{"processor"};
  tlm::tlm_target_socket<> memory{"memory"};
  Response response{};
  bool grants = true;
};

TEST(Platform, UsesDmiUntilItIsWithdrawnAndRefusesByteEnables) {
  const Simulation owner_of_a_kernel;
  EXPECT_TRUE(ErrorOf([] { const Bench bench(Model::kEfa); }).ends_with("a Platform, not a Bench"));
  Platform platform("weft", Model::kEfa);
  Board board("board", platform.device("a/efa_0"));
  sc_core::sc_start(sc_core::SC_ZERO_TIME);
  ASSERT_TRUE(board.Write(Space::kConfig, 4, 6));
  EXPECT_TRUE(ErrorOf([] {
                const Platform late("late", Model::kEfa);
              }).starts_with("a Platform is made before"));
  EXPECT_TRUE(board.Answers());
  board.grants = false;
  board.memory->invalidate_direct_mem_ptr(0, 7);
  EXPECT_FALSE(board.Answers());
  EXPECT_EQ(KindsOf(platform), Names{"dma-refused"});

  tlm::tlm_generic_payload access;
  uint8_t enables = 0xff;
  access.set_byte_enable_ptr(&enables);
  sc_core::sc_time delay;
  board.processor->b_transport(access, delay);
  EXPECT_EQ(access.get_response_status(), tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE);
}

TEST(PlatformDeathTest, RefusesAnotherTimeResolution) {
  const auto make = [] {
    sc_core::sc_curr_simcontext = sc_core::sc_default_global_context = nullptr;
    sc_core::sc_set_time_resolution(1, sc_core::SC_NS);
    std::cerr << ErrorOf([] { const Platform platform("weft", Model::kEfa); });
    _exit(0);
  };
  EXPECT_EXIT(make(), testing::ExitedWithCode(0), "resolution of 1 ps, and this platform has 1 ns");
}

}  // namespace
}  // namespace weft::api
