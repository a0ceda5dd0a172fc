// The uverbs requests of process hosts, and the rings that programs share with their kernel, for
// the mlx5, EFA and NTRDMA providers.
#include "scenarios/diagnosis/diagnosis.h"
#include "tests/fuzz/library.h"

namespace weft::fuzz {

extern "C" int FuzzUverbs(const uint8_t* data, size_t size) {
  Input input(data, size);
  Simulation simulation;
  scenarios::Diagnosis diagnosis{simulation};
  const Make make = input.OneOf({Make::kRoce, Make::kRoce, Make::kEfa, Make::kNtb});
  Program program(simulation, input);
  // Only a bridge cannot reach itself.
  Kernels kernels(simulation, make, make == Make::kNtb ? 2 : 1, input);
  // Each is opened when it is first needed.
  std::array<std::unique_ptr<Library>, 2> ends;
  const auto opened = [&](uint32_t end) -> Library& {
    HostKernel& host = end == 0 ? kernels.hosts().front() : kernels.hosts().back();
    if (ends[end] == nullptr) ends[end] = Library::Open(make, host, program, input);
    return *ends[end];
  };
  for (opened(0); input.NextStep(); kernels.Turn()) {
    const uint32_t end = input.OneIn(4) ? 1 : 0;
    const uint32_t choice = input.Below(32);
    if (choice < 20) {
      opened(end).Act();
    } else if (choice < 29) {
      opened(end).ActWith(opened(1 - end));
    } else if (choice < 31) {
      kernels.Disturb();
    } else {
      program.Close(input.Below(Program::kFiles));
      if (input.OneIn(2)) ends[end] = nullptr;
    }
  }
  kernels.Bury(program);
  return 0;
}

}  // namespace weft::fuzz
