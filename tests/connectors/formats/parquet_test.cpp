// scripts/make_parquet_samples.py writes the samples. What pyarrow cannot write is put together here.

#include "connectors/formats/parquet/parquet.h"

#include <boost/test/unit_test.hpp>
#include <fmt/format.h>
#include <zstd.h>

#include "connectors/formats/compression.h"
#include "connectors/formats/iceberg_manifest.h"
#include "connectors/stores/fault.h"
#include "tests/support/support.h"

namespace tablecue::testing::parquet_files {
namespace {

using Fields = std::vector<std::string_view>;

const Fields sample_fields{
    "add.path",    "add.partitionValues",       "add.size",    "add.dataChange", "add.deletionVector.offset",
    "metaData.id", "metaData.partitionColumns", "sidecar.path"};

std::string sample(std::string_view name) { return read_file(source_path("tests/data/parquet") / name); }

ParquetFile opened(const std::string& bytes, std::vector<std::size_t>* reads = nullptr) {
  return {bytes.size(), [&bytes, reads](std::uint64_t offset, std::size_t length) {
            if (reads != nullptr) reads->push_back(length);
            return bytes.substr(offset, length);
          }};
}

std::string shown(const ParquetScalar& scalar) {
  if (const auto* text = std::get_if<std::string_view>(&scalar)) return fmt::format("\"{}\"", *text);
  if (const auto* number = std::get_if<std::int64_t>(&scalar)) return std::to_string(*number);
  if (const auto* flag = std::get_if<bool>(&scalar)) return *flag ? "true" : "false";
  return "null";
}

// In the form of rows.txt, or "damaged: " and the cause.
std::string rows_in(const std::string& bytes, const Fields& fields = {"x"}) try {
  std::string text;
  opened(bytes).for_each_row(fields, [&](const ParquetRow& row) {
    for (const ParquetField& field : row) {
      for (const ParquetScalar& scalar : field.scalars) text += shown(scalar) + ",";
      text += field.is_present ? "|" : "-|";
    }
    text += "\n";
    return true;
  });
  return text;
} catch (const ReadFault& fault) {
  if (fault.status() != Reading::Status::damaged) throw;
  return fmt::format("damaged: {}", fault.what());
}

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::string four_bytes(std::uint32_t number) { return {reinterpret_cast<const char*>(&number), sizeof number}; }
std::string prefixed(const std::string& bytes) { return four_bytes(bytes.size()) + bytes; }

// Fields in Thrift's compact protocol.
std::string field(char type, int id, const std::string& value) { return type + varint(id * 2) + value; }
std::string i32(int id, std::uint64_t number) { return field(5, id, varint(number * 2)); }
std::string i64(int id, std::uint64_t number) { return field(6, id, varint(number * 2)); }
std::string nested(int id, const std::string& fields) { return field(12, id, fields + '\0'); }
std::string structs(int id, const std::vector<std::string>& items) {
  std::string bytes = "\xfc" + varint(items.size());
  for (const std::string& item : items) bytes += item + '\0';
  return field(9, id, bytes);
}

enum Occurs { required, optional, repeated };
constexpr int zstd_codec = 6;

std::string named(const std::string& name, Occurs occurs) {
  return i32(3, occurs) + field(8, 4, varint(name.size()) + name);
}
std::string group(const std::string& name, Occurs occurs, int children) {
  return named(name, occurs) + i32(5, children);
}
std::string strings(const std::string& name, Occurs occurs) { return named(name, occurs) + i32(1, 6); }

std::string run(std::uint64_t count, int value) { return varint(count * 2) + static_cast<char>(value); }

// Each digit is a level, and each letter a value.
std::string levels(std::string_view digits) {
  std::string runs;
  for (const char digit : digits) runs += run(1, digit - '0');
  return prefixed(runs);
}
std::string letters(std::string_view values) {
  std::string bytes;
  for (const char letter : values) bytes += prefixed({letter});
  return bytes;
}

std::string data_page(std::uint64_t entries, const std::string& body, int encoding = 0, std::size_t plain_bytes = 0) {
  return i32(1, 0) + i32(2, plain_bytes > 0 ? plain_bytes : body.size()) + i32(3, body.size()) +
         nested(5, i32(1, entries) + i32(2, encoding) + i32(3, 3) + i32(4, 3)) + '\0' + body;
}

std::string list_page(std::string_view repetitions, std::string_view definitions, std::string_view values) {
  return data_page(repetitions.size(), levels(repetitions) + levels(definitions) + letters(values));
}

// A dictionary of one string, and a page in which every entry is that string.
std::string same_value_pages(const std::string& value, std::uint64_t entries, const std::string& all_levels = "") {
  const std::string body = prefixed(value);
  return i32(1, 2) + i32(2, body.size()) + i32(3, body.size()) + nested(7, i32(1, 1) + i32(2, 0)) + '\0' + body +
         data_page(entries, all_levels + '\1' + run(entries, 0), 8);
}

std::string zstd_page(const std::string& body) {
  std::string packed(ZSTD_compressBound(body.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), body.data(), body.size(), 1));
  return data_page(1, packed, 0, body.size());
}

struct Chunk {
  std::uint64_t entries{};
  std::string pages{};
  int codec{};
  std::string more_fields{};
};

std::string with_footer(const std::string& front, const std::string& footer) {
  return front + footer + four_bytes(footer.size()) + "PAR1";
}

std::string file_of(std::vector<std::string> schema, std::uint64_t rows, const std::vector<Chunk>& chunks,
                    int top_fields = 1) {
  std::string bytes = "PAR1";
  std::vector<std::string> columns;
  for (const Chunk& chunk : chunks) {
    columns.push_back(
        nested(3, i32(4, chunk.codec) + i64(5, chunk.entries) + i64(7, chunk.pages.size()) + i64(9, bytes.size())) +
        chunk.more_fields);
    bytes += chunk.pages;
  }
  schema.insert(schema.begin(), group("root", required, top_fields));
  return with_footer(bytes,
                     structs(2, schema) + i64(3, rows) + structs(4, {structs(1, columns) + i64(3, rows)}) + '\0');
}

std::string one_column(Occurs occurs, std::uint64_t rows, const Chunk& chunk) {
  return file_of({strings("x", occurs)}, rows, {chunk});
}

void check_refused(const std::string& bytes, std::string_view cause, const Fields& fields = {"x"}) {
  const std::string result = rows_in(bytes, fields).substr(0, 200);
  BOOST_TEST((result.starts_with("damaged: ") && contains(result, cause)), result << " lacks: " << cause);
}

BOOST_AUTO_TEST_SUITE(parquet)

BOOST_AUTO_TEST_CASE(every_encoding_page_version_and_codec_reads_as_in_pyarrow) {
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(source_path("tests/data/parquet/same-rows"))) {
    BOOST_TEST(rows_in(read_file(entry.path()), sample_fields) == sample("rows.txt"), entry.path());
    ++files;
  }
  BOOST_TEST(files == 23);
}

BOOST_AUTO_TEST_CASE(rows_without_a_wanted_field_are_skipped) {
  const std::string bytes = sample("same-rows/row-groups.parquet");
  BOOST_TEST(std::ranges::count(rows_in(bytes, {"metaData.id"}), '\n') == 4);
  BOOST_TEST(rows_in(bytes, {"sidecar.path", "add.path.more", ""}) == "");
}

BOOST_AUTO_TEST_CASE(lists_and_maps_read_in_their_older_layouts) {
  const std::string outer = group("x", optional, 1);
  const Chunk elements{5, list_page("01000", "22102", "abc")};
  const Chunk nullable{5, list_page("01000", "32103", "yz")};
  const std::string list = "\"a\",\"b\",|\n|\n\"c\",|\n";
  BOOST_TEST(rows_in(file_of({outer, strings("array", repeated)}, 4, {elements})) == list);
  BOOST_TEST(rows_in(file_of({outer, group("bag", repeated, 1), strings("array", optional)}, 4, {nullable})) ==
             "\"y\",null,|\n|\n\"z\",|\n");
  BOOST_TEST(rows_in(one_column(repeated, 3, {4, list_page("0100", "1101", "abc")})) == list);
  const std::vector map{outer, group("map", repeated, 2), strings("key", required), strings("value", optional)};
  BOOST_TEST(rows_in(file_of(map, 4, {elements, nullable})) == "\"a\",\"y\",\"b\",null,|\n|\n\"c\",\"z\",|\n");
  check_refused(file_of(map, 4, {elements, {4, list_page("0000", "3103", "yz")}}), "do not agree");
}

BOOST_AUTO_TEST_CASE(a_row_may_span_pages) {
  const std::string pages =
      list_page("01", "11", "ab") + list_page("", "", "") + list_page("1", "1", "c") + list_page("10", "11", "de");
  BOOST_TEST(rows_in(one_column(repeated, 2, {5, pages})) == "\"a\",\"b\",\"c\",\"d\",|\n\"e\",|\n");
}

BOOST_AUTO_TEST_CASE(what_is_not_supported_is_named) {
  for (const char* name : {"BROTLI", "BYTE_STREAM_SPLIT", "DOUBLE", "list"}) {
    const std::string bytes = sample(fmt::format("unsupported/{}.parquet", name));
    check_refused(bytes, name);
    BOOST_TEST(rows_in(bytes, {"y"}) == "");
  }
  const std::string page = data_page(1, letters("a"));
  check_refused(one_column(required, 1, {1, page, 3}), "LZO");
  check_refused(one_column(required, 1, {1, page, 0, nested(8, "")}), "encryption");
  check_refused("PARE" + prefixed("footer") + "PARE", "encryption");
  check_refused(sample("same-rows/plain-v1.parquet"), "\"add\" is not a plain value", {"add"});
}

BOOST_AUTO_TEST_CASE(damage_is_refused) {
  const std::string sound = sample("same-rows/checksums.parquet");
  for (std::size_t size = 0; size < sound.size(); size += 7) check_refused(sound.substr(0, size), "not a Parquet file");
  check_refused(sound.substr(sound.size() / 2), "", sample_fields);
  check_refused(std::string(sound).replace(sound.find("part-"), 1, "q"), "checksum", sample_fields);
  check_refused(one_column(required, 3, {2, data_page(2, letters("ab"))}), "do not agree");
  check_refused(one_column(required, 1, {2, data_page(2, letters("ab"))}), "do not agree");
  check_refused(one_column(required, 2, {2, data_page(2, letters("a"))}), "cut short");
  check_refused(one_column(optional, 1, {1, data_page(1, levels("2"))}), "out of range");
  check_refused(one_column(required, 1, {1, data_page(1, '\1' + run(1, 0), 8)}), "missing from its dictionary");
}

BOOST_AUTO_TEST_CASE(stated_numbers_cost_neither_time_nor_memory) {
  constexpr std::uint64_t many = INT32_MAX;
  BOOST_TEST(rows_in(one_column(optional, many, {many, data_page(many, prefixed(run(many, 0)))})) == "");
  check_refused(one_column(required, many, {many, same_value_pages("", many)}), "far more than a file of its size");
  const std::string one_long_list = prefixed(run(1, 0) + run(many - 1, 1)) + prefixed(run(many, 1));
  check_refused(one_column(repeated, 1, {many, same_value_pages("", many, one_long_list)}), "a list or a map is over");
  check_refused(one_column(repeated, 1, {many, same_value_pages(std::string(1000, 'a'), many, one_long_list)}),
                "a row is over");
  check_refused(one_column(required, 1, {1, data_page(1, "a", 0, many), zstd_codec}), "a page is over");
  check_refused(with_footer("PAR1", field(8, 6, varint(many))), "footer is not valid");
  check_refused(with_footer("PAR1", std::string(1000, '\x5c')), "footer is not valid");  // Structs in structs.
  check_refused(with_footer("PAR1", std::string((32 << 20) + 1, '\0')), "its footer is over");
  check_refused(file_of(std::vector(100, group("x", optional, 1)), 0, {}), "its schema is over");
}

BOOST_AUTO_TEST_CASE(the_open_pages_of_all_columns_share_one_limit) {
  const Chunk large{1, zstd_page(std::string(50 << 20, '\0')), zstd_codec};
  const Chunk unwanted{1, std::string(1 << 20, '\0')};
  const std::string bytes =
      file_of({strings("a", required), strings("b", required), strings("c", required), strings("d", required)}, 1,
              {large, large, large, unwanted}, 4);
  check_refused(bytes, "open pages is over", {"a", "b", "c"});
}

BOOST_AUTO_TEST_CASE(only_wanted_columns_are_fetched_and_in_few_reads) {
  const auto reads_for = [](const std::string& bytes, const Fields& fields) {
    std::vector<std::size_t> reads;
    opened(bytes, &reads).for_each_row(fields, [](const ParquetRow&) { return true; });
    return reads;
  };
  BOOST_TEST(reads_for(sample("same-rows/row-groups.parquet"), sample_fields).size() == 1U);

  constexpr std::size_t mib = 1 << 20;
  const std::string long_text(3 * mib, 'z');
  const Chunk small{1, data_page(1, letters("a"))};
  const std::string bytes = file_of({strings("a", required), strings("b", required), strings("x", required)}, 1,
                                    {small, small, {1, data_page(1, prefixed(long_text))}}, 3);
  BOOST_TEST(reads_for(bytes, {"b", "a"}) == (std::vector{mib, 2 * small.pages.size()}));
  BOOST_TEST(reads_for(bytes, {"x"}).size() == 4U);
  BOOST_TEST((rows_in(bytes) == '"' + long_text + "\",|\n"));
}

BOOST_AUTO_TEST_CASE(callbacks_may_stop_or_throw) {
  const std::string bytes = sample("same-rows/row-groups.parquet");
  int rows = 0;
  opened(bytes).for_each_row(sample_fields, [&](const ParquetRow&) { return ++rows < 3; });
  BOOST_TEST(rows == 3);
  BOOST_CHECK_THROW(
      opened(bytes).for_each_row(sample_fields, [](const ParquetRow&) -> bool { throw std::range_error(""); }),
      std::range_error);

  const std::string large = one_column(required, 1, {1, data_page(1, prefixed(std::string(2 << 20, 'z')))});
  int reads = 0;
  const ParquetFile file(large.size(), [&](std::uint64_t offset, std::size_t length) {
    if (++reads > 1) throw ReadFault::forbidden("no");
    return large.substr(offset, length);
  });
  BOOST_CHECK_EXCEPTION(file.for_each_row({"x"}, [](const ParquetRow&) { return true; }), ReadFault,
                        [](const ReadFault& fault) { return fault.status() == Reading::Status::forbidden; });
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(codecs)

BOOST_AUTO_TEST_CASE(a_hadoop_lz4_frame_may_hold_several_blocks_or_be_missing) {
  const auto size = [](char count) { return std::string(3, '\0') + count; };
  const std::string block = "\x30xyz";  // Three literals.
  const std::string frames = size(6) + size(4) + block + size(4) + block + size(3) + size(4) + block;
  BOOST_TEST(decompress(Codec::lz4_hadoop, frames, 9) == "xyzxyzxyz");
  BOOST_TEST(decompress(Codec::lz4_hadoop, block, 9) == "xyz");
  BOOST_CHECK_THROW(decompress(Codec::lz4_hadoop, frames, 8), ReadFault);
  BOOST_CHECK_THROW(decompress(Codec::lz4_hadoop, frames.substr(0, frames.size() - 1), 9), ReadFault);
}

BOOST_AUTO_TEST_CASE(a_bzip2_manifest_reads_as_its_original) {
  const auto files_in = [](std::string_view manifest) {
    std::map<std::uint64_t, PartitionValues> files;
    parse_manifest(manifest, [&](const ManifestEntry& entry) { files[entry.hash] = entry.partition; });
    return files;
  };
  const std::string bytes = read_file(source_path("tests/data/bzip2-manifest.avro"));
  const auto partitions = files_in(bytes);
  const auto original =
      source_path("tests/data/iceberg-customers/metadata/fe545e7b-68e7-4b69-95c3-b339603ed758-m0.avro");
  BOOST_TEST((!partitions.empty() && partitions == files_in(read_file(original))));

  const std::string block = bytes.substr(bytes.find("BZh"));
  BOOST_CHECK_THROW(decompress(Codec::bzip2, block, 10), ReadFault);
  BOOST_CHECK_THROW(decompress(Codec::bzip2, block.substr(0, block.size() / 2), 1 << 20), ReadFault);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing::parquet_files
