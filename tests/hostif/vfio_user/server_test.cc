// The vfio-user server, against a client that is first correct and then not.
#include "hostif/vfio_user/server.h"

#include <gtest/gtest.h>
#include <linux/pci_regs.h>
#include <linux/vfio.h>
#include <sys/eventfd.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <random>

#include "hostif/os/files.h"
#include "tests/hostif/os/waiting.h"
#include "tests/hostif/vfio_user/client.h"
#include "tests/hostif/vfio_user/copier.h"

namespace weft::vfio_user {
namespace {

using os::Descriptor;

constexpr uint32_t kPage = 4096;
constexpr uint32_t kReadWrite = VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE;
constexpr uint32_t kByEventFd = VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD;

// Four pages of a guest's memory, which begin with "hello".
struct Ram {
  explicit Ram(bool sealed = true) : file(memfd_create("ram", MFD_ALLOW_SEALING)) {
    EXPECT_EQ(ftruncate(file.get(), off_t{4} * kPage), 0);
    if (sealed) fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK);
    EXPECT_EQ(pwrite(file.get(), "hello", 5, 0), 5);
  }

  std::string At(uint32_t offset, size_t size = 5) const {
    std::string text(size, '?');
    (void)!pread(file.get(), text.data(), size, offset);
    return text;
  }

  Descriptor file;
};

size_t OpenDescriptors() {
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
}

class VfioUser : public testing::Test {
 protected:
  void SetUp() override {
    server_.SetViolationHandler([this](const std::string& what) { violation_ = what; });
    ASSERT_TRUE(server_.Listen(path_).ok());
    simulation_.RunFor({});
    Connect();
  }

  void Dial() {
    client_.emplace(path_, [this](const auto& done) { return RunUntil(loop_, done); });
  }

  void Connect() {
    Dial();
    ASSERT_EQ(Call(Request::kVersion, BytesOf(Version{})), 0);
    ASSERT_EQ(Write(PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER, pci::kConfigSpace), 0);
  }

  void HangUp() {
    client_.reset();
    ASSERT_TRUE(RunUntil(loop_, [this] { return !server_.connected(); }));
  }

  int Call(Request request, const std::string& body = "", const std::vector<int>& files = {}) {
    return client_->Call(request, body, files).error;
  }

  int Write(uint64_t offset, uint32_t value, uint32_t region = 0) {
    return Call(Request::kRegionWrite, BytesOf(RegionAccess{offset, region, 4}, value));
  }

  uint32_t Read(uint64_t offset, uint32_t region = 0) {
    return client_->Call(Request::kRegionRead, BytesOf(RegionAccess{offset, region, 4}))
        .As<uint32_t>(sizeof(RegionAccess));
  }

  int Map(const Ram& ram, DmaMap range = {.flags = kReadWrite, .size = uint64_t{4} * kPage}) {
    return Call(Request::kDmaMap, BytesOf(range), {ram.file.get()});
  }

  int SetVector(uint32_t vector, const Descriptor& event) {
    return Call(Request::kSetIrqs,
                BytesOf(IrqSet{0, kByEventFd, VFIO_PCI_MSIX_IRQ_INDEX, vector, 1}), {event.get()});
  }

  // Whether the device could.
  bool Copy(uint32_t source, uint32_t target, uint32_t vector = 0) {
    const uint32_t failures = Read(Copier::kFailures);
    Write(Copier::kSource, source);
    Write(Copier::kTarget, target);
    Write(Copier::kSize, 5);
    Write(Copier::kStart, vector);
    simulation_.RunFor(Milliseconds(1));
    return Read(Copier::kFailures) == failures;
  }

  static bool Signalled(const Descriptor& event) {
    eventfd_t count = 0;
    return eventfd_read(event.get(), &count) == 0;
  }

  Simulation simulation_;
  os::EventLoop loop_;
  Copier copier_{simulation_};
  os::ScratchDirectory scratch_ = std::move(*os::ScratchDirectory::Create());
  std::string path_ = scratch_.path() + "/socket";
  Server server_{loop_.io(), copier_.function()};
  std::optional<Client> client_;
  std::string violation_;
  Ram ram_;
};

TEST_F(VfioUser, DescribesTheFunction) {
  const auto size_of = [this](uint32_t index) {
    return client_->Call(Request::kGetRegionInfo, BytesOf(vfio_region_info{.index = index}))
        .As<vfio_region_info>()
        .size;
  };
  EXPECT_EQ(size_of(0), 0x4000U);
  EXPECT_EQ(size_of(2), 0U);
  EXPECT_EQ(size_of(VFIO_PCI_CONFIG_REGION_INDEX), 4096U);
  const Reply irq =
      client_->Call(Request::kGetIrqInfo, BytesOf(vfio_irq_info{.index = VFIO_PCI_MSIX_IRQ_INDEX}));
  EXPECT_EQ(irq.As<vfio_irq_info>().count, 4U);
  EXPECT_EQ(Read(PCI_VENDOR_ID, pci::kConfigSpace), 0x5678'1234U);
}

TEST_F(VfioUser, PostedAndCoalescedWritesLandBeforeALaterRead) {
  const auto small = [](uint64_t offset, uint8_t value) {
    return SmallWrite{{offset, 0, 4}, {value}};
  };
  client_->Send(Framed(Request::kRegionWrite, BytesOf(RegionAccess{Copier::kSource, 0, 4}, 1),
                       Header::kNoReply) +
                Framed(Request::kRegionWriteMulti,
                       BytesOf(uint64_t{2}, small(Copier::kSource, 2), small(Copier::kTarget, 3)),
                       Header::kNoReply));
  EXPECT_EQ(Read(Copier::kSource), 2U);
  EXPECT_EQ(Read(Copier::kTarget), 3U);
}

TEST_F(VfioUser, AMessageMayComeByteByByte) {
  for (const char byte : Framed(Request::kGetDeviceInfo, BytesOf(DeviceInfo{}))) {
    client_->Send({byte});
    loop_.RunReady();
  }
  EXPECT_EQ(client_->Receive().As<DeviceInfo>().regions, VFIO_PCI_NUM_REGIONS);
}

TEST_F(VfioUser, TheDeviceReachesMemoryAndInterrupts) {
  const Descriptor event(eventfd(0, EFD_NONBLOCK));
  ASSERT_EQ(Map(ram_), 0);
  ASSERT_EQ(SetVector(2, event), 0);
  EXPECT_TRUE(Copy(0, kPage, /*vector=*/2));
  EXPECT_EQ(ram_.At(kPage), "hello");
  EXPECT_TRUE(Signalled(event));
}

TEST_F(VfioUser, AnInterruptWaitsForItsEventFd) {
  const Descriptor event(eventfd(0, EFD_NONBLOCK));
  Copy(0, 0, /*vector=*/1);
  ASSERT_EQ(SetVector(1, event), 0);
  simulation_.RunFor(Milliseconds(1));
  EXPECT_EQ(Read(Copier::kSource), 0U);
  EXPECT_TRUE(Signalled(event));
}

TEST_F(VfioUser, AWriteIsSplitWherePagesLieApart) {
  ASSERT_EQ(Map(ram_, {.flags = kReadWrite, .size = kPage}), 0);
  ASSERT_EQ(Map(ram_, {0, kReadWrite, uint64_t{3} * kPage, kPage, kPage}), 0);
  EXPECT_TRUE(Copy(0, kPage - 2));
  EXPECT_EQ(ram_.At(kPage - 2, 2) + ram_.At(3 * kPage, 3), "hello");
}

TEST_F(VfioUser, MemoryGoesToTheMessageThatBroughtIt) {
  const DmaMap rom{.flags = VFIO_DMA_MAP_FLAG_READ, .address = 1 << 20, .size = kPage};
  client_->Send(Framed(Request::kDmaMap, BytesOf(rom), Header::kNoReply));
  ASSERT_EQ(Map(ram_), 0);
  EXPECT_TRUE(Copy(0, kPage));
  EXPECT_EQ(ram_.At(kPage), "hello");
}

TEST_F(VfioUser, UnmappedMemoryIsOutOfReach) {
  ASSERT_EQ(Map(ram_), 0);
  ASSERT_TRUE(Copy(0, kPage));
  EXPECT_EQ(Call(Request::kDmaUnmap, BytesOf(DmaUnmap{.size = kPage})), EINVAL);
  ASSERT_EQ(Call(Request::kDmaUnmap, BytesOf(DmaUnmap{.size = uint64_t{4} * kPage})), 0);
  EXPECT_FALSE(Copy(0, kPage));
}

TEST_F(VfioUser, ReadOnlyMemoryIsNotWritten) {
  ASSERT_EQ(Map(ram_, {.flags = VFIO_DMA_MAP_FLAG_READ, .size = kPage}), 0);
  Copy(0, 8);
  EXPECT_EQ(ram_.At(8), std::string(5, '\0'));
}

TEST_F(VfioUser, AFileThatShrinksRefusesTheAccess) {
  const Ram unsealed(/*sealed=*/false);
  ASSERT_EQ(Map(unsealed), 0);
  EXPECT_TRUE(Copy(0, kPage));
  EXPECT_EQ(unsealed.At(kPage), "hello");
  ASSERT_EQ(ftruncate(unsealed.file.get(), 0), 0);
  EXPECT_FALSE(Copy(0, kPage));
}

TEST_F(VfioUser, RefusesMapsThatMakeNoSense) {
  EXPECT_EQ(Map(ram_, {.size = 0}), EINVAL);
  EXPECT_EQ(Map(ram_, {.size = uint64_t{5} * kPage}), EINVAL);
  EXPECT_EQ(Map(ram_, {.offset = UINT64_MAX, .size = kPage}), EINVAL);
  EXPECT_EQ(Map(ram_, {.address = UINT64_MAX, .size = kPage}), EINVAL);
  const os::Pipe pipe = os::Pipe::Open();
  EXPECT_EQ(Call(Request::kDmaMap, BytesOf(DmaMap{.size = 1}), {pipe.read_end.get()}), EINVAL);
  EXPECT_EQ(Map(ram_), 0);
  EXPECT_EQ(Map(ram_, {.address = kPage, .size = kPage}), EEXIST);
}

TEST_F(VfioUser, RefusesAccessesOutsideARegion) {
  EXPECT_EQ(Write(0x3ffe, 0), EINVAL);
  EXPECT_EQ(Write(UINT64_MAX, 0), EINVAL);
  EXPECT_EQ(Write(0, 0, /*region=*/3), EINVAL);
  EXPECT_EQ(Write(0, 0, /*region=*/99), EINVAL);
  EXPECT_EQ(Call(Request::kRegionRead, BytesOf(RegionAccess{0, 0, UINT32_MAX})), EINVAL);
  EXPECT_EQ(Call(Request::kRegionWrite, BytesOf(RegionAccess{0, 0, 8}, 1)), EINVAL);
  EXPECT_EQ(Call(Request::kRegionWriteMulti, BytesOf(uint64_t{9}, SmallWrite{})), EINVAL);
  EXPECT_EQ(Call(Request::kRegionWriteMulti, BytesOf(uint64_t{1}, SmallWrite{.access = {0, 0, 9}})),
            EINVAL);
}

TEST_F(VfioUser, RefusesInterruptsThatMakeNoSense) {
  EXPECT_EQ(SetVector(4, Descriptor(eventfd(0, 0))), EINVAL);
  EXPECT_EQ(SetVector(UINT32_MAX, Descriptor(eventfd(0, 0))), EINVAL);
  EXPECT_EQ(SetVector(0, os::Pipe::Open().write_end), EINVAL);
}

TEST_F(VfioUser, RefusesShortAndUnknownRequests) {
  for (const Request request : {Request::kDmaMap, Request::kDmaUnmap, Request::kGetRegionInfo,
                                Request::kGetIrqInfo, Request::kSetIrqs, Request::kRegionRead,
                                Request::kRegionWrite, Request::kRegionWriteMulti}) {
    EXPECT_EQ(Call(request, "abc"), EINVAL);
  }
  EXPECT_EQ(Call(Request{999}), ENOTSUP);
}

TEST_F(VfioUser, TheVersionComesFirstAndOnce) {
  EXPECT_EQ(Call(Request::kVersion, BytesOf(Version{})), EINVAL);
  Dial();
  EXPECT_EQ(Call(Request::kReset), EINVAL);
  EXPECT_EQ(Call(Request::kVersion, BytesOf(Version{.major = 1})), ENOTSUP);
  EXPECT_NE(client_->Call(Request::kVersion, BytesOf(Version{})).body.find("write_multiple"),
            std::string::npos);
}

TEST_F(VfioUser, AnImpossibleSizeEndsOnlyThatClient) {
  for (const uint32_t size : {0U, 15U, kMaxMessageBytes + 1, UINT32_MAX}) {
    client_->Send(BytesOf(Header{.size = size}));
    EXPECT_EQ(client_->Receive().error, EPIPE);
    EXPECT_EQ(violation_, "a message claims to have " + std::to_string(size) + " bytes");
    Connect();
  }
}

TEST_F(VfioUser, KeepsNoDescriptorThatItDidNotAskFor) {
  const size_t before = OpenDescriptors();
  EXPECT_EQ(Call(Request::kReset, "", {ram_.file.get(), ram_.file.get()}), 0);
  EXPECT_EQ(Call(Request::kReset, "", std::vector(40, ram_.file.get())), EPIPE);
  EXPECT_EQ(violation_, "a message has too many descriptors");
  Connect();
  EXPECT_EQ(OpenDescriptors(), before);
}

TEST_F(VfioUser, AClientThatTakesNoRepliesIsNotReadFrom) {
  const std::string request = Framed(Request::kRegionRead, BytesOf(RegionAccess{0, 0, kPage}));
  int sent = 0;
  for (; client_->Send(request); ++sent) {
    loop_.RunReady();
    ASSERT_LT(sent, 100'000);
  }
  for (int i = 0; i < sent; ++i) {
    ASSERT_EQ(client_->Receive().body.size(), sizeof(RegionAccess) + kPage);
  }
}

TEST_F(VfioUser, TheNextClientFindsTheFunctionResetAndNoMemory) {
  ASSERT_EQ(Map(ram_), 0);
  Write(Copier::kSource, 42);
  client_->Send(Framed(Request::kReset, "unfinished").substr(0, 20));
  HangUp();
  EXPECT_EQ(copier_.resets(), 1);
  EXPECT_EQ(violation_, "");
  Connect();
  EXPECT_EQ(Read(Copier::kSource), 0U);
  EXPECT_FALSE(Copy(0, kPage));
}

TEST_F(VfioUser, AnswersEveryRandomRequest) {
  std::mt19937 random(1);
  const Descriptor event(eventfd(0, EFD_NONBLOCK));
  const std::vector<int> attachments[] = {{}, {}, {ram_.file.get()}, {event.get()}};
  const uint32_t likely[] = {0, 0, 0, 0, 1, 2, 3, 4, 7, 8, 12, kByEventFd, kPage, UINT32_MAX};
  for (int round = 0; round < 5000; ++round) {
    std::string body;
    for (auto words = random() % 10; words > 0; --words) {
      body += BytesOf(likely[random() % std::size(likely)]);
    }
    const int error = Call(static_cast<Request>(random() % 17), body, attachments[random() % 4]);
    ASSERT_TRUE(error != EPIPE && error != ETIMEDOUT) << "round " << round;
    simulation_.RunFor(Microseconds(1));
  }
  HangUp();
  Connect();
  ASSERT_EQ(Map(ram_), 0);
  EXPECT_TRUE(Copy(0, kPage));
}

TEST_F(VfioUser, ClosingRemovesTheSocket) {
  server_.Close();
  EXPECT_FALSE(std::filesystem::exists(path_));
  EXPECT_EQ(client_->Receive().error, EPIPE);
  EXPECT_FALSE(server_.Listen(scratch_.path() + "/" + std::string(108, 'x')).ok());
}

TEST(QemuArguments, APathStaysText) {
  EXPECT_NE(QemuDeviceArguments(QemuDevice("/a\",b\\"))[1].find(R"("path":"/a\",b\\")"),
            std::string::npos);
}

}  // namespace
}  // namespace weft::vfio_user
