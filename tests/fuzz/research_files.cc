// The readers of topologies, traces and flow lists.
//
// An input chooses a valid file, and then edits it. One choice is an empty file, for edits alone.
#include <string>

#include "tests/fuzz/input.h"
#include "tests/scenarios/research/samples.h"

namespace weft::fuzz {

extern "C" int FuzzResearchFiles(const uint8_t* data, size_t size) {
  Input input(data, size);
  const scenarios::Sample& sample = input.Among(scenarios::Samples());
  std::string text = input.OneIn(8) ? "" : sample.text;
  while (input.NextStep()) {
    const size_t at = input.Below(text.size() + 1);
    const size_t removed = input.Below(8);
    const ByteView bytes = input.Bytes(input.Below(16));
    text.replace(
        at, removed,
        input.OneIn(4) ? std::to_string(input.Number()) : std::string(bytes.begin(), bytes.end()));
  }
  const std::string broken = sample.read(text).broken;
  Require(broken.empty(), broken);
  return 0;
}

}  // namespace weft::fuzz
