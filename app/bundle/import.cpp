#include "app/bundle/import.h"

#include <stdexcept>

namespace tablecue {

ImportedBundle import_bundle(const std::filesystem::path&, const std::string&, const TextMap&) {
  throw std::runtime_error("import-bundle is not supported by this version");
}

}  // namespace tablecue
