// Little-endian registers of any width, which a host and its peer may write in different ways.
#pragma once

#include <concepts>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "model/core/field.h"
#include "model/pci/log.h"

namespace weft::ntb {

// What a write does.
enum Access : uint8_t { kReadOnly, kReadWrite, kOneClears, kOneSets };

enum class Writer : uint8_t { kHost, kPeer };

struct RegisterSpec {
  std::string name;
  uint32_t offset;
  Access host;
  Access peer = kReadOnly;
  uint64_t reset = 0;
  // Bits that no write changes.
  uint64_t fixed = 0;
};

// Any part of a register, or several registers, can be read or written at once.
class RegisterBank {
 public:
  class Entry {
   public:
    Entry(RegisterBank& bank, const RegisterSpec& spec, uint32_t bytes,
          std::function<void()> on_write);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

   protected:
    uint64_t value_;

   private:
    friend class RegisterBank;

    bool Overlaps(uint64_t offset, size_t size) const {
      return spec_.offset - offset < size || offset - spec_.offset < bytes_;
    }

    RegisterSpec spec_;
    uint32_t bytes_;
    std::function<void()> on_write_;
  };

  // Gaps read as zero.
  void Read(uint64_t offset, ByteSpan bytes) const;
  // False if it met no register that `writer` may write.
  bool Write(Writer writer, uint64_t offset, ByteView bytes);
  // Calls no handler.
  void Reset();
  // For the log. Empty if no register lies at `offset`.
  std::string Describe(uint64_t offset, ByteView bytes) const {
    return pci::DescribeAccess(names_, offset, bytes);
  }

 private:
  std::vector<Entry*> entries_;
  std::vector<pci::RegisterName> names_;
};

// `on_write` is called after each write, with the register changed.
template <std::unsigned_integral T>
class Register : public RegisterBank::Entry {
 public:
  Register(RegisterBank& bank, const RegisterSpec& spec, std::function<void()> on_write = {})
      : Entry(bank, spec, sizeof(T), std::move(on_write)) {}

  // For the device itself.
  T operator*() const { return static_cast<T>(value_); }
  void Set(T value) { value_ = value; }
  void SetBits(T bits) { value_ |= bits; }
};

// Registers that lie side by side. `on_write` is told which.
template <std::unsigned_integral T, uint32_t kCount>
class RegisterArray {
 public:
  RegisterArray(RegisterBank& bank, RegisterSpec spec,
                const std::function<void(uint32_t)>& on_write = {},
                const std::function<T(uint32_t)>& at_reset = {}) {
    const std::string name = spec.name;
    for (uint32_t i = 0; i < kCount; ++i, spec.offset += sizeof(T)) {
      spec.name = name + '[' + std::to_string(i) + ']';
      if (at_reset) spec.reset = at_reset(i);
      registers_.emplace_back(bank, spec, [on_write, i] {
        if (on_write) on_write(i);
      });
    }
  }

  T operator[](uint32_t index) const { return *registers_[index]; }
  void Set(uint32_t index, T value) { registers_[index].Set(value); }

 private:
  std::deque<Register<T>> registers_;
};

}  // namespace weft::ntb
