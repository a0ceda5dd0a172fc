// Source lines for the frames of a kernel's report. This program stands in for the kernel.
#include "hostif/guest/kernel_symbols.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

// clang-format off
constexpr int kLine = __LINE__; extern "C" [[gnu::used, gnu::retain]] int SomeProbe() { return 7; }
// clang-format on

namespace weft::guest {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::EndsWith;
using testing::StartsWith;

TEST(KernelSymbols, AFrameGetsItsLineFromTheKernelOrFromItsModule) {
  const std::string place = "kernel_symbols_test.cc:" + std::to_string(kLine);
  const SymbolFiles files{.kernel = "/proc/self/exe", .modules = {{"mine", "/proc/self/exe"}}};
  EXPECT_THAT(
      WithSourceLines(files, {" SomeProbe+0x1/0x10", "RIP: 0010:SomeProbe+0x0/0x10 [mine]"}),
      ElementsAre(AllOf(StartsWith(" SomeProbe+0x1/0x10 at "), EndsWith(place)),
                  AllOf(StartsWith("RIP: 0010:SomeProbe+0x0/0x10 [mine] at "), EndsWith(place))));
}

TEST(KernelSymbols, WhatIsNotKnownStaysAsItIs) {
  const SymbolFiles files{.kernel = "/proc/self/exe", .modules = {{"gone", "/absent.ko"}}};
  const std::vector<std::string> trace{"Call Trace:",
                                       "",
                                       " absent+0x1/0x10",
                                       " SomeProbe+0x1/0x10 [other]",
                                       " SomeProbe+0x1/0x10 [gone]",
                                       " SomeProbe+0xffffffff/0x10",
                                       " SomeProbe+0xffffffffffffffffff/0x10",
                                       std::string(1 << 20, ' ')};
  EXPECT_EQ(WithSourceLines(files, trace), trace);
  EXPECT_EQ(WithSourceLines({}, trace), trace);
}

}  // namespace
}  // namespace weft::guest
