#pragma once

// The bytes of rows and of a snapshot's parts: Protocol Buffers, in a Zstandard frame.

#include <span>

#include "base/time.h"
#include "storage/records/journal.h"

namespace tablecue {

struct Group {
  Batch batch{};
  Sequence sequence{};
  Moment moment{};
};

std::string encode_group(std::span<const Batch> batches, Sequence sequence, Moment moment);

// Throws a StorageError if it is malformed, or of a newer format.
Group decode_group(std::string_view bytes);

}  // namespace tablecue
