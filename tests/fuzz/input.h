// A fuzzer's bytes, read as steps. Each is a byte of length and a series of choices. Zeros choose
// what a good driver would do, and a step that has run out reads as zeros.
#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string_view>

#include "model/core/field.h"

namespace weft::fuzz {

class Input {
 public:
  // It starts in the first step, which is for setting up.
  Input(const uint8_t* data, size_t size) : later_(data, size) { NextStep(); }

  // False if there is none.
  bool NextStep();

  uint32_t Below(uint64_t limit);
  bool OneIn(uint32_t times) { return Below(times) == times - 1; }
  // Mostly one at which mistakes tend to lie.
  uint64_t Number();
  // Fewer if the step runs out.
  ByteView Bytes(size_t size);

  template <typename Range>
  auto& Among(Range& range) {
    return *std::next(std::begin(range), Below(std::size(range)));
  }
  template <typename T>
  T OneOf(std::initializer_list<T> values) {
    return Among(values);
  }

  // Changes a few of the numbers of which `bytes` consists.
  void Damage(ByteSpan bytes, std::endian order = std::endian::little);
  void MaybeDamage(uint32_t one_in, ByteSpan bytes, std::endian order = std::endian::little) {
    if (OneIn(one_in)) Damage(bytes, order);
  }

 private:
  uint64_t Take(size_t bytes);

  ByteView step_;
  ByteView later_;
};

template <typename T>
ByteSpan BytesOf(T& object) {
  return {reinterpret_cast<uint8_t*>(&object), sizeof object};
}

// Ends the run as a failure, unless `holds`.
void Require(bool holds, std::string_view what);

}  // namespace weft::fuzz
