#include "storage/replica/rows.h"

#include <boost/test/unit_test.hpp>
#include <zstd.h>

#include "stored.h"

namespace tablecue::testing {
namespace {

std::string row_with(std::string_view content) {
  std::string frame(ZSTD_compressBound(content.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), content.data(), content.size(), 1));
  return frame;
}

std::string bytes_field(int tag, const std::string& value) {
  return std::string{static_cast<char>((tag << 3) | 2), static_cast<char>(value.size())} + value;
}

std::string row_head(int format) {
  return std::string{'\x08', static_cast<char>(format)} + bytes_field(2, encode_mark({}));
}

std::string refusal_of_row(std::string_view row) try {
  decode_group(row);
  return "";
} catch (const StorageError& error) {
  return error.what();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(shared_rows)

BOOST_AUTO_TEST_CASE(batches_come_back_as_one_in_their_order) {
  // Zeros compress as far as anything can.
  const std::vector<Batch::Write> writes{
      {"a", "1"}, {"a", std::nullopt}, {"b", ""}, {"c", std::string(20 << 20, '\0')}};
  const std::vector<Batch> batches{{{writes[0], writes[1]}}, {}, {{writes[2], writes[3]}}};
  const Group group = decode_group(encode_group(batches, Sequence{7}, at_second(9)));
  BOOST_CHECK(std::ranges::equal(group.batch.writes, writes, [](const auto& one, const auto& other) {
    return one.key == other.key && one.value == other.value;
  }));
  BOOST_CHECK(group.sequence == Sequence{7} && group.moment == at_second(9));
  BOOST_TEST(decode_group(encode_group({}, {}, {})).batch.writes.empty());
}

BOOST_AUTO_TEST_CASE(a_row_that_is_cut_short_or_damaged_gives_no_other_records) {
  const Batch batch{{{"key", "a value"}}};
  const std::string row = encode_group({&batch, 1}, Sequence{7}, at_second(9));
  for (std::size_t at = 0; at < row.size(); ++at) {
    BOOST_TEST(!refusal_of_row(row.substr(0, at)).empty());
    std::string damaged = row;
    damaged[at] = static_cast<char>(damaged[at] ^ 1);
    if (!refusal_of_row(damaged).empty()) continue;
    const Group group = decode_group(damaged);
    BOOST_TEST((encode_group({&group.batch, 1}, group.sequence, group.moment) == row), "byte " << at);
  }
}

BOOST_AUTO_TEST_CASE(fields_out_of_place_are_malformed) {
  const std::string head = row_head(data_format);
  const std::string put = bytes_field(3, "key") + bytes_field(4, "value");
  BOOST_TEST(refusal_of_row(row_with(head + put)) == "");
  for (const std::string& content :
       {std::string(), put, head.substr(0, 2) + put, head + bytes_field(4, "value"),
        head + put + bytes_field(4, "again"), head + bytes_field(3, "key") + bytes_field(5, "unknown"),
        head + "\x18\x01", head + put.substr(0, 3)}) {
    BOOST_TEST(
        refusal_of_row(row_with(content)) ==
        "a row of the journal in PostgreSQL is malformed. See \"A damaged journal\" in the manual's page on high "
        "availability");
  }
}

BOOST_AUTO_TEST_CASE(a_newer_format_asks_for_an_upgrade) {
  BOOST_TEST(refusal_of_row(row_with(row_head(data_format + 1))).ends_with("Upgrade this node."));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace tablecue::testing
