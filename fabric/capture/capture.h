// Writes frames, and the transactions of NTBs, to a pcapng file.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fabric/capture/cable_record.h"
#include "model/core/units.h"
#include "model/net/frame.h"

namespace weft::fabric {

// Time stamps are simulated time, in nanoseconds.
class Capture {
 public:
  // A snap length of zero keeps frames whole.
  Capture(std::string path, uint32_t snap_length);

  // PCI Express has no link type of its own, so a cable has the first that is for private use.
  enum class LinkType : uint16_t { kEthernet = 1, kCable = 147 };

  // Returns the interface's number.
  uint32_t AddInterface(std::string_view name, LinkType type = LinkType::kEthernet);
  void Write(uint32_t interface, const Time& when, const net::Frame& frame);
  void Write(uint32_t interface, const Time& when, const CableRecord& record, const Payload& data);
  void Close();

  // The first failure. Nothing is written after it, and the file ends with a whole block.
  const std::optional<std::string>& error() const { return error_; }

 private:
  // The file is in this machine's byte order, which its first block declares.
  template <typename T>
  void Append(T number);
  void AppendPadded(ByteView bytes);
  void AppendOption(uint16_t code, ByteView value);
  void BeginBlock(uint32_t type);
  void EndBlock();
  void WriteImage(uint32_t interface, const Time& when);
  void Flush();
  void Fail();

  std::string path_;
  uint32_t snap_length_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  std::optional<std::string> error_;
  uint32_t interfaces_ = 0;
  // Whole blocks that are not written yet, and from `block_` on the one that is being made.
  std::vector<uint8_t> pending_;
  size_t block_ = 0;
  int64_t written_ = 0;
  std::vector<uint8_t> image_;
};

}  // namespace weft::fabric
