// Frames and their byte images, with seeded properties of the parser.
#include "model/net/wire.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "model/core/random.h"

namespace weft::net {
namespace {

using Image = std::vector<uint8_t>;

constexpr int kRounds = 3000;

Image ImageOf(const Frame& frame) {
  Image image;
  Serialize(frame, image);
  return image;
}

Image FromHex(const std::string& hex) {
  Image image;
  for (size_t i = 0; i < hex.size(); i += 2) {
    image.push_back(std::stoi(hex.substr(i, 2), nullptr, 16));
  }
  return image;
}

class WireTest : public testing::Test {
 protected:
  template <typename T>
  T Any(uint32_t bits = sizeof(T) * 8) {
    return static_cast<T>(random_.Next() >> (64 - bits));
  }
  Image AnyBytes(size_t size) {
    Image bytes(size);
    for (uint8_t& byte : bytes) byte = Any<uint8_t>();
    return bytes;
  }

  // Of any opcode, as RoCE v1, or as v2 or EFA over either IP.
  Frame AnyRoceFrame() {
    const EtherType type =
        std::array{EtherType::kRoceV1, EtherType::kIpv4, EtherType::kIpv6}[random_.Below(3)];
    const auto address = [&] {
      return type == EtherType::kIpv4 ? IpAddress::V4(Any<uint32_t>())
                                      : IpAddress::V6(AnyBytes(16));
    };
    const Encapsulation over_udp = Any<bool>(1) ? Encapsulation::kRoceV2 : Encapsulation::kEfa;
    return {.ethernet = {MacAddress::FromNumber(Any<uint64_t>()),
                         MacAddress::FromNumber(Any<uint64_t>()),
                         Any<bool>(1) ? std::optional(Any<uint16_t>()) : std::nullopt, type},
            .encapsulation = type == EtherType::kRoceV1 ? Encapsulation::kRoceV1 : over_udp,
            .payload = Payload::Copy(AnyBytes(random_.Below(40))),
            .ip = {.source = address(),
                   .destination = address(),
                   .traffic_class = Any<uint8_t>(),
                   .hop_limit = Any<uint8_t>(),
                   .identification = Any<uint16_t>(),
                   .flow_label = Any<uint32_t>(20),
                   .source_port = Any<uint16_t>()},
            .transport = {.opcode = opcodes_[random_.Below(opcodes_.size())],
                          .solicited = Any<bool>(1),
                          .ack_request = Any<bool>(1),
                          .pkey = Any<uint16_t>(),
                          .destination_qp = Any<QpNumber>(24),
                          .psn = Psn(Any<uint32_t>()),
                          .qkey = Any<uint32_t>(),
                          .source_qp = Any<QpNumber>(24),
                          .immediate = Any<uint32_t>(),
                          .address = Any<uint64_t>(),
                          .rkey = Any<uint32_t>(),
                          .length = Any<uint32_t>(),
                          .swap_or_add = Any<uint64_t>(),
                          .compare = Any<uint64_t>(),
                          .syndrome = Syndrome(Any<uint8_t>()),
                          .msn = Any<uint32_t>(24),
                          .original = Any<uint64_t>(),
                          .srd = {.session = Any<uint64_t>(),
                                  .oldest = Psn(Any<uint32_t>()),
                                  .offset = Any<uint32_t>(),
                                  .part_length = Any<uint16_t>(),
                                  .status = Any<uint8_t>(),
                                  .congested = Any<bool>(1),
                                  .accepted = Any<uint32_t>(24)}}};
  }

  Random random_{1, "wire"};
  const std::vector<Opcode> opcodes_ = Opcode::All();
};

TEST_F(WireTest, WriteWithImmediateIsAsScapyBuildsIt) {
  const Frame frame{.ethernet = {.destination = MacAddress::FromNumber(0x0257'0000'0002),
                                 .source = MacAddress::FromNumber(0x0257'0000'0001),
                                 .type = EtherType::kIpv4},
                    .encapsulation = Encapsulation::kRoceV2,
                    .payload = Payload::Copy(Image{'h', 'e', 'l', 'l', 'o'}),
                    .ip = {.source = *IpAddress::Parse("198.18.0.1"),
                           .destination = *IpAddress::Parse("198.18.0.2"),
                           .traffic_class = 0x6a,
                           .hop_limit = 63,
                           .identification = 0x1234,
                           .source_port = 0xc001},
                    .transport = {.opcode = {Service::kRc, Operation::kWriteOnlyWithImmediate},
                                  .solicited = true,
                                  .ack_request = true,
                                  .destination_qp = QpNumber{0x11b},
                                  .psn = Psn(0xabcdef),
                                  .immediate = 0xdead'beef,
                                  .address = 0x1122'3344'5566'7788,
                                  .rkey = 0xa1b2'c3d4,
                                  .length = 5}};
  EXPECT_EQ(ImageOf(frame), FromHex("0257000000020257000000010800"
                                    "456a0048123440003f119cdfc6120001c6120002"
                                    "c00112b700340000"
                                    "0bf0ffff0000011b80abcdef"
                                    "1122334455667788a1b2c3d400000005deadbeef"
                                    "68656c6c6f000000"
                                    "5ed73a1e"));
}

TEST_F(WireTest, EveryRoceFrameSurvivesItsImage) {
  for (int round = 0; round < kRounds; ++round) {
    const Frame sent = AnyRoceFrame();
    const Image image = ImageOf(sent);
    const FramePtr read = Parse(image);
    ASSERT_EQ(read->encapsulation, sent.encapsulation) << round;
    ASSERT_FALSE(read->flipped_bit) << round;
    ASSERT_EQ(read->transport.psn, sent.transport.psn) << round;
    ASSERT_TRUE(std::ranges::equal(read->payload.bytes(), sent.payload.bytes())) << round;
    ASSERT_EQ(ImageOf(*read), image) << round;
  }
}

TEST_F(WireTest, WhatRoutersChangeLeavesTheIcrcAlone) {
  const auto icrc = [](const Frame& frame) {
    const Image image = ImageOf(frame);
    return Image(image.end() - kIcrcBytes, image.end());
  };
  for (int round = 0; round < kRounds; ++round) {
    const Frame sent = AnyRoceFrame();
    Frame routed = sent;
    routed.ethernet.source = MacAddress::FromNumber(Any<uint64_t>());
    routed.ip.traffic_class = Any<uint8_t>();
    routed.ip.hop_limit = Any<uint8_t>();
    ASSERT_EQ(icrc(routed), icrc(sent)) << round;
  }
}

TEST_F(WireTest, FlippedBitInTheTransportIsNeverTakenForASoundPacket) {
  for (int round = 0; round < kRounds; ++round) {
    Frame frame = AnyRoceFrame();
    // The ICRC leaves out the BTH's fifth byte, so this begins behind it.
    const uint32_t covered =
        frame.transport.opcode.traits().header_bytes - 5 + frame.payload.size() + kIcrcBytes;
    frame.flipped_bit = frame.size() * 8 - 1 - random_.Below(uint64_t{covered} * 8);
    const FramePtr read = Parse(ImageOf(frame));
    if (!read->is_rdma() || read->flipped_bit) continue;
    FAIL() << "round " << round << ", bit " << *frame.flipped_bit << " of " << frame.size() * 8;
  }
}

TEST_F(WireTest, PaddingIsNoPartOfAPacketAndAShortenedOneIsNoRoce) {
  for (int round = 0; round < kRounds; ++round) {
    const Image whole = ImageOf(AnyRoceFrame());
    Image image = whole;
    image.resize(whole.size() + 1 + random_.Below(20));
    ASSERT_EQ(ImageOf(*Parse(image)), whole) << round;
    image.resize(random_.Below(whole.size()));
    const FramePtr read = Parse(image);
    ASSERT_EQ(read == nullptr, image.size() < kEthernetHeaderBytes) << round;
    ASSERT_TRUE(read == nullptr || !read->is_rdma()) << round;
  }
}

// A guest may send any bytes. What is not RoCE must reach the other guest as it was.
TEST_F(WireTest, DamagedImageIsRoceOrPassesUnchanged) {
  int unchanged = 0;
  for (int round = 0; round < 10 * kRounds; ++round) {
    Image image = ImageOf(AnyRoceFrame());
    for (uint64_t edits = 1 + random_.Below(4); edits > 0; --edits) {
      image[random_.Below(image.size())] = Any<uint8_t>();
    }
    const FramePtr read = Parse(image);
    ASSERT_LE(read->size(), image.size()) << round;
    if (read->is_rdma()) continue;
    ASSERT_EQ(ImageOf(*read), image) << round;
    ++unchanged;
  }
  EXPECT_GT(unchanged, kRounds);
}

TEST_F(WireTest, RoutedIpPacketGetsANewHeaderChecksum) {
  const FramePtr frame =
      Parse(FromHex("0257000000020257000000010800"
                    "4500001c000040004011aea9c6120001c6120002"
                    "1234003500080000"));
  ASSERT_EQ(frame->encapsulation, Encapsulation::kIp);
  EXPECT_EQ(frame->ip.source_port, 0x1234);
  --frame->ip.hop_limit;
  frame->ip.set_ecn(Ecn::kCongested);
  const FramePtr routed = Parse(ImageOf(*frame));
  EXPECT_EQ(routed->encapsulation, Encapsulation::kIp);
  EXPECT_EQ(routed->ip.hop_limit, 63);
  EXPECT_EQ(routed->ip.ecn(), Ecn::kCongested);
}

TEST_F(WireTest, DatagramsRouteHeaderEndsWithItsIpHeader) {
  for (int round = 0; round < 30; ++round) {
    Frame frame = AnyRoceFrame();
    frame.ethernet.vlan.reset();
    const size_t size = frame.ethernet.type == EtherType::kIpv4 ? 20 : 40;
    EXPECT_TRUE(std::ranges::equal(ByteView(GlobalRouteHeader(frame)).last(size),
                                   ByteView(ImageOf(frame)).subspan(kEthernetHeaderBytes, size)));
  }
}

TEST(Opcode, NamesAndHeaderSizesAreTheStandards) {
  const auto bytes = [](const char* name) { return Opcode::FromName(name)->traits().header_bytes; };
  EXPECT_EQ(Opcode::FromName("RC_RDMA_WRITE_MIDDLE")->value(), 0x07);
  EXPECT_EQ(Opcode::FromName("UD_SEND_ONLY")->value(), 0x64);
  EXPECT_EQ(bytes("RC_ACKNOWLEDGE"), 16);
  EXPECT_EQ(bytes("RC_ATOMIC_ACKNOWLEDGE"), 24);
  EXPECT_EQ(bytes("RC_COMPARE_SWAP"), 40);
  EXPECT_EQ(bytes("UD_SEND_ONLY_WITH_IMMEDIATE"), 24);
  EXPECT_FALSE(Opcode::FromName("UD_RDMA_WRITE_ONLY"));
  for (const Opcode opcode : Opcode::All()) EXPECT_EQ(Opcode::FromName(opcode.name()), opcode);
}

TEST(Psn, ComparesAcrossTheWrap) {
  const Psn last(Psn::kMask);
  EXPECT_EQ(last + 3, Psn(2));
  EXPECT_EQ(Psn(2) - last, 3);
  EXPECT_EQ(last - Psn(2), -3);
  EXPECT_LT(last, Psn(0));
}

TEST(Address, ParsesPrintsAndDerivesLinkLocal) {
  EXPECT_EQ(ToString(*IpAddress::Parse("::ffff:198.18.0.1")), "198.18.0.1");
  EXPECT_FALSE(IpAddress::Parse("198.18.0"));
  const IpAddress own = IpAddress::LinkLocal(MacAddress::FromNumber(0x5254'006c'16f1));
  EXPECT_EQ(ToString(own), "fe80::5054:ff:fe6c:16f1");
  EXPECT_TRUE(own.link_local());
  EXPECT_TRUE(IpAddress::Parse("224.0.0.1")->multicast());
}

}  // namespace
}  // namespace weft::net
