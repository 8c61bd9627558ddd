#pragma once

// The parts of the S3 store that need no connection.

#include <string>
#include <string_view>

#include "connectors/stores/store.h"

namespace tablecue {

// With no slash at the end. The bucket is in the host's name for AWS, and in the path for any other store.
std::string bucket_url(const std::string& endpoint, std::string_view bucket);

// A ListObjectsV2 reply, with names relative to `prefix`. Throws a ReadFault.
Listing parse_s3_listing(std::string_view xml, std::string_view prefix);

}  // namespace tablecue
