#include "connectors/formats/delta_cursor.h"

#include "base/text.h"

namespace tablecue {

DeltaCursor DeltaCursor::decode(std::string_view text) {
  const CursorFields fields(text, "delta");
  const auto number = [&](const char* name, std::int64_t otherwise) {
    return to_number(fields[name]).value_or(otherwise);
  };
  return {.version = number("version", -1),
          .writing = fields["writing"],
          .modified = WallTime{Duration{number("modified", 0)}},
          .digest = fields["digest"],
          .first_digest = fields["first"],
          .identity = TableIdentity::from(fields),
          .columns = decode_fields(fields["columns"]),
          .is_described = !fields["described"].empty(),
          .is_catalog_managed = !fields["managed"].empty(),
          .first_newest = number("first_newest", -1),
          .last_change = number("change", number("version", -1)),
          .oldest = number("oldest", 0),
          .oldest_file = fields["oldest_file"],
          .vacuumed = number("vacuumed", 0),
          .checkpoint = number("checkpoint", -1),
          .ledger = PartitionLedger::from(fields)};
}

std::string DeltaCursor::encode() const {
  TextMap fields{{"format", "delta"},
                 {"version", std::to_string(version)},
                 {"writing", writing},
                 {"modified", std::to_string(modified.time_since_epoch().count())},
                 {"digest", digest},
                 {"first", first_digest},
                 {"columns", encode_fields(columns)},
                 {"described", is_described ? "1" : ""},
                 {"managed", is_catalog_managed ? "1" : ""},
                 {"first_newest", version <= first_newest ? std::to_string(first_newest) : ""},
                 {"change", last_change != version ? std::to_string(last_change) : ""},
                 {"oldest", std::to_string(oldest)},
                 {"oldest_file", oldest_file},
                 {"vacuumed", std::to_string(vacuumed)},
                 {"checkpoint", std::to_string(checkpoint)}};
  identity.add_to(fields);
  ledger.add_to(fields);
  return encode_fields(fields);
}

void DeltaCursor::move_to(std::int64_t to, const StoredFile& file, std::string content_digest) {
  version = to;
  writing = file.writing();
  modified = file.modified;
  digest = std::move(content_digest);
}

}  // namespace tablecue
