#pragma once

// Backups in S3, Azure and Google Cloud Storage. Each file goes in parts, and manifest.json, which lists them with
// their checksums, goes last: without it there is no backup. A failure of the store or the disk is a StorageError.

#include <filesystem>

#include "connectors/stores/caller.h"
#include "storage/store/database.h"

namespace tablecue {

// The normal location. Throws a Refusal unless `address` is an s3://, abfss:// or gs:// one.
std::string backup_location(const std::string& address);

// As back_up. Nothing may lie at `address` yet. Throws a Refusal if it lies in none of `stores`.
void back_up_to_store(const DataDirectory& directory, const Database& database, const std::string& address,
                      const Stores* stores, const Caller& caller);

// As restore.
JournalMark restore_from_store(const std::string& address, const Stores* stores, const Caller& caller,
                               const std::filesystem::path& data_dir);

}  // namespace tablecue
