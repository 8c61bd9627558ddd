// tablecue-fuzzer FOLDER           writes each target's corpus to FOLDER/TARGET/
// FUZZ_TARGET=NAME tablecue-fuzzer  fuzzes that target, and takes libFuzzer's arguments

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/check.h"
#include "tests/fuzz/targets.h"

using tablecue::testing::fuzz_targets;
using tablecue::testing::FuzzTarget;

namespace {

const FuzzTarget* chosen = nullptr;

void write_corpora(const std::filesystem::path& folder) {
  for (const FuzzTarget& target : fuzz_targets()) {
    std::filesystem::create_directories(folder / target.name);
    for (std::size_t index = 0; index < target.corpus.size(); ++index) {
      std::ofstream(folder / target.name / std::to_string(index), std::ios::binary) << target.corpus[index];
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  const char* const name = std::getenv("FUZZ_TARGET");
  if (name == nullptr && *count == 2) {
    write_corpora((*words)[1]);
    std::exit(0);
  }
  const auto found = std::ranges::find(fuzz_targets(), name != nullptr ? name : "", &FuzzTarget::name);
  if (found == fuzz_targets().end()) tablecue::fail_process("FUZZ_TARGET names no target of tests/fuzz");
  chosen = &*found;
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  chosen->check({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
