#include "connectors/formats/parquet/source.h"

#include <algorithm>

#include "connectors/formats/parquet/bounds.h"

namespace tablecue::parquet {

void Source::want(Extent extent) {
  require(extent.offset <= file_.size && extent.length <= file_.size - extent.offset, "a column lies outside it");
  const std::uint64_t end = extent.offset + extent.length;
  for (std::uint64_t at = extent.offset; at < end;) {
    const std::uint64_t index = index_of(at);
    Span& span = spans_[index];
    span.begin = std::min(span.begin, at);
    at = std::min(end, file_.size - (index * piece_bytes));
    span.end = std::max(span.end, at);
  }
}

std::shared_ptr<const Piece> Source::piece_at(std::uint64_t offset) {
  if (offset >= file_.tail->offset) return file_.tail;
  Span& span = spans_.at(index_of(offset));
  if (auto piece = span.piece.lock()) return piece;
  // Row groups follow each other, so no stream comes back to a piece that it has left.
  require(++span.fetches <= streams_, "its row groups are out of order");
  auto piece = std::make_shared<const Piece>(Piece{span.begin, file_.read(span.begin, span.end - span.begin)});
  require(piece->bytes.size() == span.end - span.begin, cut_short);
  span.piece = piece;
  return piece;
}

void Stream::copy_to(char* target, std::size_t count) {
  require(count <= rest_.length, cut_short);
  while (count > 0) {
    if (!piece_ || rest_.offset < piece_->offset || rest_.offset - piece_->offset >= piece_->bytes.size()) {
      piece_ = source_.piece_at(rest_.offset);
    }
    const std::size_t copied = piece_->bytes.copy(target, count, rest_.offset - piece_->offset);
    rest_ = {rest_.offset + copied, rest_.length - copied};
    target += copied;
    count -= copied;
  }
}

std::string Stream::take(std::size_t count) {
  require(count <= rest_.length, cut_short);
  std::string bytes(count, '\0');
  copy_to(bytes.data(), count);
  return bytes;
}

}  // namespace tablecue::parquet
