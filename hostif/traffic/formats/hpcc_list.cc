// HPCC's flow files.
#include "hostif/traffic/formats/list_reader.h"

namespace weft::traffic {

// Priorities are not taken over. HPCC's generator gives every flow the one that its switches keep
// lossless, which here is the default one.
void ReadHpcc(ListReader& reader) {
  enum Column : uint8_t { kFrom, kTo, kPriority, kPort, kSize, kStart, kColumns };
  constexpr double kPicosecondsPerSecond = 1e12;

  const std::string_view count = reader.line();
  const uint64_t flows = reader.Whole(count, "the number of flows", FlowLimits::kFlowsOfFile);
  // Like HPCC, this reads no further than the count: its files keep notes and spare flows there.
  for (uint64_t i = 0; i < flows && reader.NextLine(); ++i) {
    const std::vector<std::string_view> words = reader.Words();
    if (words.size() != kColumns) {
      return reader.Refuse(reader.line(), "expected FROM TO PRIORITY PORT BYTES SECONDS");
    }
    Flow& flow = reader.flow(reader.Add(words[kFrom], words[kTo]));
    reader.Whole(words[kPriority], "the priority", 7);
    flow.port = static_cast<uint16_t>(reader.Whole(words[kPort], "the port", UINT16_MAX));
    flow.size = reader.Size(words[kSize]);
    flow.start = reader.Start(words[kStart], kPicosecondsPerSecond);
  }
  reader.CheckCount(count);
}

}  // namespace weft::traffic
