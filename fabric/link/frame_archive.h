// A frame as bytes, on its way to another rank.
#pragma once

#include <string_view>
#include <tuple>

#include "model/core/archive.h"
#include "model/net/frame.h"

namespace weft::net {

inline auto PlainFieldsOf(auto& frame) {
  return std::tie(frame.ethernet, frame.encapsulation, frame.flipped_bit, frame.notes, frame.ip,
                  frame.transport);
}

inline auto FieldsOfFeedback(auto& feedback) {
  return std::tie(feedback.selective, feedback.wants_notifications, feedback.wants_telemetry,
                  feedback.trimmed, feedback.marked, feedback.attempt, feedback.psn,
                  feedback.entropy, feedback.timestamp, feedback.hops);
}

inline void PackInto(Packer& packer, const Frame& frame) {
  const ByteView data = frame.payload.bytes();
  packer(PlainFieldsOf(frame), frame.payload.size(),
         std::string_view(reinterpret_cast<const char*>(data.data()), data.size()),
         static_cast<bool>(frame.feedback));
  if (frame.feedback) packer(FieldsOfFeedback(*frame.feedback));
}

inline void UnpackFrom(Unpacker& unpacker, Frame& frame) {
  std::apply(unpacker, PlainFieldsOf(frame));
  const auto size = unpacker.Take<uint32_t>();
  const std::string_view data = unpacker.TakeText();
  frame.payload = data.empty()
                      ? Payload::Blank(size)
                      : Payload::Copy({reinterpret_cast<const uint8_t*>(data.data()), size});
  if (unpacker.Take<bool>()) std::apply(unpacker, FieldsOfFeedback(frame.feedback.emplace()));
}

}  // namespace weft::net
