#include "fabric/capture/capture.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <tuple>
#include <utility>

#include "model/net/wire.h"

namespace weft::fabric {
namespace {

constexpr uint32_t kSectionHeaderBlock = 0x0a0d'0d0a;
constexpr uint32_t kInterfaceBlock = 1;
constexpr uint32_t kEnhancedPacketBlock = 6;
constexpr uint32_t kByteOrderMagic = 0x1a2b'3c4d;
constexpr uint16_t kEndOfOptions = 0;
constexpr uint16_t kInterfaceNameOption = 2;
constexpr uint16_t kTimeResolutionOption = 9;
constexpr std::array<uint8_t, 1> kNanoseconds{9};

constexpr size_t kBytesAtOnce = 16 << 10;

}  // namespace

Capture::Capture(std::string path, uint32_t snap_length)
    : path_(std::move(path)),
      snap_length_(snap_length),
      file_(std::fopen(path_.c_str(), "wbe"), std::fclose) {
  if (file_ == nullptr || std::setvbuf(file_.get(), nullptr, _IONBF, 0) != 0) Fail();
  BeginBlock(kSectionHeaderBlock);
  Append(kByteOrderMagic);
  Append(uint16_t{1});  // Version 1.0.
  Append(uint16_t{0});
  Append(int64_t{-1});  // The section's length is not known.
  EndBlock();
}

uint32_t Capture::AddInterface(std::string_view name, LinkType type) {
  BeginBlock(kInterfaceBlock);
  Append(type);
  Append(uint16_t{0});
  Append(snap_length_);
  AppendOption(kInterfaceNameOption, {reinterpret_cast<const uint8_t*>(name.data()), name.size()});
  AppendOption(kTimeResolutionOption, kNanoseconds);
  AppendOption(kEndOfOptions, {});
  EndBlock();
  return interfaces_++;
}

void Capture::Write(uint32_t interface, const Time& when, const net::Frame& frame) {
  if (file_ == nullptr) return;
  net::Serialize(frame, image_);
  WriteImage(interface, when);
}

void Capture::Write(uint32_t interface, const Time& when, const CableRecord& record,
                    const Payload& data) {
  if (file_ == nullptr) return;
  image_.resize(sizeof record + data.size());
  std::memcpy(image_.data(), &record, sizeof record);
  data.CopyTo(ByteSpan(image_).subspan(sizeof record));
  WriteImage(interface, when);
}

void Capture::WriteImage(uint32_t interface, const Time& when) {
  const ByteView kept = Clip(ByteView(image_), 0, snap_length_ == 0 ? SIZE_MAX : snap_length_);
  const uint64_t nanoseconds = when.value() / 1000;
  BeginBlock(kEnhancedPacketBlock);
  Append(interface);
  Append(static_cast<uint32_t>(nanoseconds >> 32));
  Append(static_cast<uint32_t>(nanoseconds));
  Append(static_cast<uint32_t>(kept.size()));
  Append(static_cast<uint32_t>(image_.size()));
  AppendPadded(kept);
  EndBlock();
}

void Capture::Close() {
  // libpcap refuses a file without an interface.
  if (interfaces_ == 0) AddInterface("none");
  Flush();
  if (file_ != nullptr && std::fclose(file_.release()) != 0) Fail();
}

template <typename T>
void Capture::Append(T number) {
  const auto bytes = std::bit_cast<std::array<uint8_t, sizeof(T)>>(number);
  pending_.insert(pending_.end(), bytes.begin(), bytes.end());
}

void Capture::AppendPadded(ByteView bytes) {
  pending_.insert(pending_.end(), bytes.begin(), bytes.end());
  pending_.resize((pending_.size() + 3) / 4 * 4);
}

void Capture::AppendOption(uint16_t code, ByteView value) {
  value = Clip(value, 0, UINT16_MAX);
  Append(code);
  Append(static_cast<uint16_t>(value.size()));
  AppendPadded(value);
}

void Capture::BeginBlock(uint32_t type) {
  block_ = pending_.size();
  Append(type);
  Append(uint32_t{0});
}

// A block's length stands after its type, and again at its end.
void Capture::EndBlock() {
  const auto length = static_cast<uint32_t>(pending_.size() - block_ + sizeof(uint32_t));
  Append(length);
  std::memcpy(&pending_[block_ + sizeof(uint32_t)], &length, sizeof(length));
  if (pending_.size() >= kBytesAtOnce) Flush();
}

void Capture::Flush() {
  if (file_ != nullptr && !pending_.empty() &&
      std::fwrite(pending_.data(), pending_.size(), 1, file_.get()) != 1) {
    Fail();
  }
  written_ += std::ssize(pending_);
  pending_.clear();
}

void Capture::Fail() {
  error_ = fmt::format("cannot write the capture {}: {}", path_, std::strerror(errno));
  if (file_ != nullptr) std::ignore = ftruncate(fileno(file_.get()), written_);
  file_.reset();
}

}  // namespace weft::fabric
