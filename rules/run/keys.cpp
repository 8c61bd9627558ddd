#include "rules/run/keys.h"

#include <array>

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "base/check.h"
#include "base/sha256.h"

namespace tablecue {
namespace {

const unsigned char* bytes_of(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

std::string first_half_in_hex(const Sha256& digest) {
  return fmt::format("{:02x}", fmt::join(digest.begin(), digest.begin() + (digest.size() / 2), ""));
}

// Each part goes in with its length, so that no two lists of parts hash the same text.
class KeyText {
 public:
  KeyText() = default;
  KeyText(std::string_view kind, std::string_view instance, std::string_view job,
          const std::optional<std::string>& partition) {
    add(kind, instance, job, partition ? "=" + *partition : "");
  }

  template <class... Parts>
  void add(const Parts&... parts) {
    (append(fmt::format("{}", parts)), ...);
  }

  RunKey key() const { return RunKey{"tc-" + hash()}; }

  std::string hash() const { return first_half_in_hex(sha256(text_)); }

 private:
  void append(const std::string& part) { text_ += fmt::format("{}:{}", part.size(), part); }

  std::string text_;
};

}  // namespace

RunKey triggered_key(std::string_view instance, const Run& run) {
  KeyText text("triggered", instance, run.job, run.partition);
  text.add(run.revision);
  if (run.scheduled_at) text.add("tick", run.scheduled_at->time_since_epoch().count());
  if (run.due_at) text.add("deadline", run.due_at->time_since_epoch().count());
  for (const auto& [table, range] : run.tables) {
    text.add(table, range.to.life, range.from.version, range.to.version, range.from.id, range.to.id);
  }
  return text.key();
}

RunKey forced_key(std::string_view instance, std::string_view job, const std::optional<std::string>& partition,
                  std::string_view token) {
  KeyText text("forced", instance, job, partition);
  text.add(token);
  return text.key();
}

std::string digest_of(std::initializer_list<std::string_view> parts) {
  KeyText text;
  for (const std::string_view part : parts) text.add(part);
  return text.hash();
}

std::string idempotency_key(const Run& run) {
  return run.token_attempt == 1 ? run.key.value : fmt::format("{}-{}", run.key, run.token_attempt);
}

std::string callback_token(std::string_view secret, const Run& run) {
  const std::string subject = idempotency_key(run);
  Sha256 digest{};
  TC_CHECK(HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), bytes_of(subject), subject.size(),
                digest.data(), nullptr) != nullptr);
  return first_half_in_hex(digest);
}

bool is_callback_token(std::string_view token, std::string_view secret, const Run& run) {
  const std::string expected = callback_token(secret, run);
  return token.size() == expected.size() && CRYPTO_memcmp(token.data(), expected.data(), token.size()) == 0;
}

}  // namespace tablecue
