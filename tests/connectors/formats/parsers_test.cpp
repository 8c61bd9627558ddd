#include <random>

#include <boost/test/unit_test.hpp>
#include <snappy.h>
#include <zstd.h>

#include "connectors/formats/avro.h"
#include "connectors/formats/delta_actions.h"
#include "connectors/formats/iceberg_manifest.h"
#include "connectors/formats/iceberg_metadata.h"
#include "connectors/stores/fault.h"
#include "connectors/stores/s3_store.h"
#include "follower.h"

namespace tablecue::testing {
namespace {

constexpr std::int64_t snapshot = 7;

std::string record_of(std::string_view type) {
  return fmt::format(R"({{"type":"record","name":"r","fields":[{{"name":"f","type":{}}}]}})", type);
}

TextMap manifest_header(std::string_view transform, std::string_view iceberg_type, std::string_view avro_type) {
  return {{"schema", fmt::format(R"({{"fields":[{{"id":1,"type":"{}"}}]}})", iceberg_type)},
          {"partition-spec", fmt::format(R"([{{"name":"p","transform":"{}","source-id":1}}])", transform)},
          {"avro.schema",
           fmt::format(R"({{"type":"record","name":"entry","fields":[{{"name":"status","type":"int"}},)"
                       R"({{"name":"snapshot_id","type":["null","long"]}},{{"name":"data_file","type":)"
                       R"({{"type":"record","name":"file","fields":[{{"name":"partition","type":{}}}]}}}}]}})",
                       record_of(avro_type))}};
}

std::string entry(int status, std::optional<std::int64_t> id, const std::string& value) {
  return avro_number(status) + (id ? avro_number(1) + avro_number(*id) : avro_number(0)) + value;
}

std::string values_in(const std::string& manifest) {
  std::string text;
  parse_manifest(manifest, [&](const ManifestEntry& entry) {
    if (entry.partition.contains("p")) text += entry.partition.at("p").value_or("(null)");
  });
  return text;
}

std::string zstd_of(std::string_view bytes) {
  std::string packed(ZSTD_compressBound(bytes.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), bytes.data(), bytes.size(), 1));
  return packed;
}

std::string fault_in(const std::string& avro) {
  try {
    AvroFile(avro).for_each_row({}, [](const AvroRow&) {});
  } catch (const ReadFault& fault) {
    return fault.what();
  }
  return "";
}

// Any other exception, or a crash, fails the test.
void mutate(const std::string& sound, const std::function<void(const std::string&)>& parse) {
  BOOST_REQUIRE_NO_THROW(parse(sound));
  constexpr std::string_view telling = "\x01\x7f\xff\"{}[]<>-0,:";
  std::mt19937 random(5);
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string bytes = sound;
    for (auto edits = 1 + (random() % 3); edits > 0 && !bytes.empty(); --edits) {
      const std::size_t at = random() % bytes.size();
      switch (random() % 5) {
        case 0: bytes[at] = static_cast<char>(random()); break;
        case 1: bytes[at] = telling[random() % telling.size()]; break;
        case 2: bytes.erase(at, random() % 20); break;
        case 3: bytes.insert(at, sound.substr(random() % sound.size(), random() % 20)); break;
        default: bytes.replace(at, 1, avro_number(static_cast<std::int32_t>(random()))); break;
      }
    }
    try {
      parse(bytes);
    } catch (const ReadFault& fault) {
      if (fault.status() != Reading::Status::damaged && fault.status() != Reading::Status::unsupported)
        BOOST_ERROR(fault.what());
      ++refused;
    }
  }
  BOOST_TEST(refused > 0);
}

std::string captured(std::string_view name) {
  return read_file(source_path("tests/data/iceberg-customers/metadata") / name);
}

BOOST_AUTO_TEST_SUITE(parsers)

BOOST_AUTO_TEST_CASE(partition_values_read_as_people_write_them) {
  const auto shown = [](const char* transform, const char* type, const char* avro_type, const std::string& value) {
    return values_in(avro_file(manifest_header(transform, type, avro_type), 1, entry(1, snapshot, value)));
  };
  const char* date = R"({"type":"int","logicalType":"date"})";
  BOOST_TEST(shown("year", "date", R"("int")", avro_number(56)) == "2026");
  BOOST_TEST(shown("month", "date", R"("int")", avro_number(-1)) == "1969-12");
  BOOST_TEST(shown("day", "timestamp", date, avro_number(20454)) == "2026-01-01");
  BOOST_TEST(shown("day", "timestamp", date, avro_number(2'000'000'000)) == "2000000000");
  BOOST_TEST(shown("hour", "timestamp", R"("int")", avro_number((20454 * 24) + 5)) == "2026-01-01-05");
  BOOST_TEST(shown("identity", "date", date, avro_number(20454)) == "2026-01-01");
  BOOST_TEST(shown("bucket[4]", "date", R"("int")", avro_number(3)) == "3");
  BOOST_TEST(shown("identity", "timestamptz", R"("long")", avro_number(1'767'225'600'000'000)) ==
             "2026-01-01T00:00:00Z");
  BOOST_TEST(shown("identity", "decimal(4, 2)", R"({"type":"fixed","name":"d","size":2})", "\xff\xfb") == "-0.05");
  BOOST_TEST(shown("identity", "uuid", R"("bytes")", avro_text("0000111122223333")) ==
             "30303030-3131-3131-3232-323233333333");
  BOOST_TEST(shown("identity", "boolean", R"("boolean")", "\x01") == "true");
  BOOST_TEST(shown("truncate[2]", "string", R"(["null","string"])", avro_number(0)) == "(null)");
  BOOST_TEST(shown("void", "string", R"("null")", "") == "");
}

BOOST_AUTO_TEST_CASE(a_manifest_reads_under_any_codec) {
  const std::string block = entry(1, snapshot, avro_text("a")) + entry(2, snapshot, avro_text("b")) +
                            entry(1, std::nullopt, avro_text("c")) + entry(0, snapshot, avro_text("x")) +
                            entry(1, snapshot + 1, avro_text("y"));
  std::string snappy;
  snappy::Compress(block.data(), block.size(), &snappy);
  const std::string deflate = gzipped(block).substr(10);
  for (const auto& [codec, packed] :
       TextMap{{"null", block}, {"deflate", deflate}, {"snappy", snappy + "crc."}, {"zstandard", zstd_of(block)}}) {
    TextMap header = manifest_header("identity", "string", R"("string")");
    header["avro.codec"] = codec;
    BOOST_TEST(values_in(avro_file(header, 5, packed)) == "abcxy");
    mutate(avro_file(header, 5, packed), values_in);
  }
}

BOOST_AUTO_TEST_CASE(lengths_counts_and_schemas_are_not_trusted) {
  const auto fault = [](std::string_view type, const std::string& block, std::int64_t rows = 1) {
    return fault_in(avro_file({{"avro.schema", record_of(type)}}, rows, block));
  };
  constexpr std::int64_t huge = std::int64_t{1} << 60;
  BOOST_TEST(contains(fault(R"("string")", avro_number(-1)), "a length in it is wrong"));
  BOOST_TEST(contains(fault(R"("bytes")", avro_number(huge)), "a length in it is wrong"));
  BOOST_TEST(contains(fault(R"({"type":"fixed","name":"x","size":2000000000})", "x"), "a length in it is wrong"));
  BOOST_TEST(contains(fault(R"({"type":"array","items":"null"})", avro_number(huge)), "a count in it is wrong"));
  BOOST_TEST(contains(fault(R"("null")", "x", huge), "a count in it is wrong"));
  BOOST_TEST(contains(fault(R"(["null"])", avro_number(-1)), "no such branch"));
  BOOST_TEST(contains(fault(R"("r")", "x"), "recursive"));
  // The name r is taken. Under ASan this shows a leak too.
  BOOST_TEST(contains(fault(R"({"type":"record","name":"r","fields":[{"name":"x","type":"int"}]})", "x"), "not valid"));
  BOOST_TEST(contains(fault(std::string(100'000, '[') + std::string(100'000, ']'), "x"), "not valid"));

  const std::string zeros((std::size_t{32} << 20) + 1, '\0');
  for (const auto& [codec, packed] : TextMap{{"deflate", gzipped(zeros).substr(10)},
                                             {"snappy", avro_number(1'000'000'000) + "data"},
                                             {"zstandard", zstd_of(zeros)}}) {
    const TextMap header{{"avro.schema", record_of(R"("int")")}, {"avro.codec", codec}};
    BOOST_TEST(contains(fault_in(avro_file(header, 1, packed)), "over the limit"), codec);
  }
}

BOOST_AUTO_TEST_CASE(mutated_files_are_read_or_refused) {
  for (const char* name : {"00000000000000000000.json", "00000000000000000006.json"}) {
    mutate(read_file(source_path("tests/data/delta-orders/_delta_log") / name), [](const std::string& bytes) {
      DeltaJsonParser parser([](const DeltaFile&) {});
      parser.feed(bytes);
      parser.finish();
    });
  }
  const auto follow = [](const std::string& bytes) {
    const IcebergMetadata metadata = parse_iceberg_metadata(bytes);
    Move last;
    for (const Move& move : moves_after(metadata, last)) {
      difference_between(metadata, std::exchange(last, move).snapshot, "", move.snapshot);
    }
  };
  const std::string metadata = captured("00011-3a4947bd-45aa-4c43-8e20-52b6f02fcc8d.metadata.json");
  mutate(metadata, follow);
  mutate(gzipped(metadata), follow);
  mutate(captured("fe545e7b-68e7-4b69-95c3-b339603ed758-m0.avro"), values_in);
  mutate(captured("snap-7035935196638062586-0-fe545e7b-68e7-4b69-95c3-b339603ed758.avro"), parse_manifest_list);
  mutate(
      "<ListBucketResult><IsTruncated>false</IsTruncated><EncodingType>url</EncodingType><Contents><Key>t/a+%C3%A9"
      "</Key><LastModified>2026-01-01T00:00:00.000Z</LastModified><ETag>&#34;e&#34;</ETag><Size>1</Size></Contents>"
      "</ListBucketResult>",
      [](const std::string& bytes) { parse_s3_listing(bytes, "t/"); });
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace tablecue::testing
