// DMA_READ and DMA_WRITE, with a client that is prompt, busy, silent or gone.
#include <gtest/gtest.h>
#include <linux/pci_regs.h>
#include <linux/vfio.h>
#include <sys/eventfd.h>

#include <future>
#include <optional>
#include <thread>

#include "hostif/os/files.h"
#include "hostif/vfio_user/server.h"
#include "tests/hostif/os/waiting.h"
#include "tests/hostif/vfio_user/client.h"
#include "tests/hostif/vfio_user/copier.h"

namespace weft::vfio_user {
namespace {

using namespace std::chrono_literals;
using pci::DmaAddress;

constexpr uint32_t kPage = 4096;
constexpr uint32_t kReadWrite = VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE;
// The first page has a file. These have none.
constexpr uint64_t kUnshared = 1 << 20;
constexpr uint64_t kMsi = 0xfee0'0000;

ByteView View(const std::string& text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

struct Plugged {
  Plugged(Simulation& simulation, os::EventLoop& loop, bool peer_to_peer)
      : copier(simulation, Described(peer_to_peer)), server(loop.io(), copier.function()) {}
  static pci::Description Described(bool peer_to_peer) {
    pci::Description description = Copier::kDescription;
    description.peer_to_peer = peer_to_peer;
    return description;
  }
  pci::Dma& dma() { return copier.function().dma(); }

  Copier copier;
  Server server;
  std::optional<Client> client;
};

class DmaByMessage : public testing::Test {
 protected:
  void SetUp() override {
    simulation_.RunFor({});
    ASSERT_EQ(ftruncate(ram_.get(), kPage), 0);
    fcntl(ram_.get(), F_ADD_SEALS, F_SEAL_SHRINK);
    Connect(bridge_, "/bridge");
    Connect(card_, "/card");
  }

  void Connect(Plugged& one, const std::string& name) {
    ASSERT_TRUE(one.server.Listen(scratch_.path() + name).ok());
    Client& client = one.client.emplace(scratch_.path() + name, [this](const auto& done) {
      if (std::this_thread::get_id() == thread_) return RunUntil(loop_, done);
      for (int i = 0; i < 10'000 && !done(); ++i) std::this_thread::sleep_for(1ms);
      return done();
    });
    client.Call(Request::kVersion, BytesOf(Version{}));
    client.Call(Request::kRegionWrite, BytesOf(RegionAccess{PCI_COMMAND, pci::kConfigSpace, 4},
                                               PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER));
    client.Call(Request::kDmaMap, BytesOf(DmaMap{0, kReadWrite, 0, 0, kPage}), {ram_.get()});
    client.Call(Request::kDmaMap, BytesOf(DmaMap{0, kReadWrite, 0, kUnshared, 64 << 20}));
    client.Call(Request::kSetIrqs,
                BytesOf(IrqSet{0, VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD,
                               VFIO_PCI_MSIX_IRQ_INDEX, 0, 1}),
                {event_.get()});
  }

  void Write(Plugged& one, uint64_t address, const std::string& text) {
    one.dma().Write(DmaAddress{address}, View(text));
    simulation_.RunFor(Milliseconds(10));
  }
  std::optional<std::string> Read(Plugged& one, uint64_t address) {
    std::string text(5, '?');
    const ByteSpan bytes(reinterpret_cast<uint8_t*>(text.data()), text.size());
    return one.dma().Read(DmaAddress{address}, bytes) ? std::optional(text) : std::nullopt;
  }
  // The server has then seen all that was sent before.
  static void Sync(Plugged& one) {
    EXPECT_EQ(one.client->Call(Request::kGetDeviceInfo).header.request, Request::kGetDeviceInfo);
  }
  std::string InRam() {
    std::string text(5, '?');
    (void)!pread(ram_.get(), text.data(), text.size(), 0);
    return text.substr(0, text.find('\0'));
  }
  bool Signalled() {
    eventfd_t count = 0;
    return eventfd_read(event_.get(), &count) == 0;
  }
  std::string Findings() {
    std::string texts;
    for (const Finding& finding : simulation_.findings().all()) texts += finding.text;
    return texts;
  }

  const std::thread::id thread_ = std::this_thread::get_id();
  Simulation simulation_;
  os::EventLoop loop_;
  os::ScratchDirectory scratch_ = std::move(*os::ScratchDirectory::Create());
  os::Descriptor ram_{memfd_create("ram", MFD_ALLOW_SEALING)};
  os::Descriptor event_{eventfd(0, EFD_NONBLOCK)};
  Plugged bridge_{simulation_, loop_, /*peer_to_peer=*/true};
  Plugged card_{simulation_, loop_, /*peer_to_peer=*/false};
};

TEST_F(DmaByMessage, AnInterruptThroughAWindowIsOneWrite) {
  Write(bridge_, kMsi, BytesOf(uint32_t{0x21}));
  const Reply request = bridge_.client->Receive();
  EXPECT_EQ(request.header.request, Request::kDmaWrite);
  EXPECT_EQ(request.body, BytesOf(DmaTransfer{kMsi, 4}, uint32_t{0x21}));
}

TEST_F(DmaByMessage, ACardReachesNothingButMemory) {
  Write(card_, kMsi, "data");
  Sync(card_);
  EXPECT_NE(Findings().find("cannot write 4 bytes at 0xfee00000"), std::string::npos);
}

TEST_F(DmaByMessage, LaterWritesAndInterruptsWaitForTheConfirmation) {
  Write(card_, kUnshared, "first");
  card_.dma().Write(DmaAddress{0}, View("later"));
  card_.dma().Interrupt(0);
  simulation_.RunFor(Milliseconds(1));
  const Reply request = card_.client->Receive();
  Sync(card_);
  EXPECT_EQ(InRam(), "");
  EXPECT_FALSE(Signalled());
  EXPECT_EQ(Read(card_, 0), "later");
  card_.client->Answer(request, "");
  Sync(card_);
  EXPECT_EQ(InRam(), "later");
  EXPECT_TRUE(Signalled());
  EXPECT_EQ(Findings(), "");
}

TEST_F(DmaByMessage, AWriteThatTheClientRefusesIsAFinding) {
  Write(bridge_, 0xdead'0000, "data");
  bridge_.client->Answer(bridge_.client->Receive(), "", EFAULT);
  Sync(bridge_);
  EXPECT_NE(Findings().find("cannot write 4 bytes at 0xdead0000"), std::string::npos);
}

TEST_F(DmaByMessage, AReadIsAnsweredByAClientThatFirstNeedsAnswersOfItsOwn) {
  auto client = std::async(std::launch::async, [this] {
    const Reply request = card_.client->Receive();
    for (Plugged* one : {&bridge_, &card_}) {
      EXPECT_EQ(one->client->Call(Request::kRegionRead, BytesOf(RegionAccess{0, 0, 4})).error, 0);
    }
    EXPECT_EQ(card_.client->Call(Request::kReset).error, 0);
    card_.client->Answer(request, request.body + "hello");
  });
  EXPECT_EQ(Read(card_, kUnshared), "hello");
  client.get();
  EXPECT_EQ(card_.copier.resets(), 0);
  simulation_.RunFor(Milliseconds(1));
  EXPECT_EQ(card_.copier.resets(), 1);
}

TEST_F(DmaByMessage, AnAnswerOfTheWrongSizeIsARefusal) {
  auto client = std::async(std::launch::async, [this] {
    const Reply request = card_.client->Receive();
    card_.client->Answer(request, request.body + "too long");
  });
  EXPECT_EQ(Read(card_, kUnshared), std::nullopt);
}

TEST_F(DmaByMessage, AReadThatTheClientItselfWaitsForIsRefusedAtOnce) {
  for (const auto& [offset, value] : {std::pair<uint32_t, uint32_t>{Copier::kSource, kUnshared},
                                      {Copier::kSize, 5},
                                      {Copier::kStart, 0}}) {
    card_.client->Call(Request::kRegionWrite, BytesOf(RegionAccess{offset, 0, 4}, value));
  }
  const Reply failures =
      card_.client->Call(Request::kRegionRead, BytesOf(RegionAccess{Copier::kFailures, 0, 4}));
  EXPECT_EQ(failures.As<uint32_t>(sizeof(RegionAccess)), 1U);
  EXPECT_NE(Findings().find("it is waiting for this access"), std::string::npos);
}

TEST_F(DmaByMessage, AClientThatGoesEndsTheWait) {
  auto client = std::async(std::launch::async, [this] {
    card_.client->Receive();
    card_.client.reset();
  });
  EXPECT_EQ(Read(card_, kUnshared), std::nullopt);
  client.get();
  EXPECT_NE(Findings().find("has gone"), std::string::npos);
  EXPECT_TRUE(RunUntil(loop_, [this] { return !card_.server.connected(); }));
}

TEST_F(DmaByMessage, ASilentClientIsWaitedForOnceAndWritesDoNotPileUp) {
  card_.server.set_dma_timeout(50ms);
  Write(card_, kUnshared, std::string(8 << 20, 'x'));
  EXPECT_NE(Findings().find("has stopped answering"), std::string::npos);
  card_.server.set_dma_timeout(1h);
  EXPECT_EQ(Read(card_, kUnshared), std::nullopt);
  card_.client.reset();
  ASSERT_TRUE(RunUntil(loop_, [this] { return !card_.server.connected(); }));
  Connect(card_, "/again");
  Write(card_, 0, "works");
  EXPECT_EQ(InRam(), "works");
}

}  // namespace
}  // namespace weft::vfio_user
