#include "http/api/webhook_signature.h"

#include <array>
#include <charconv>
#include <memory>

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "base/check.h"
#include "base/encoding.h"

namespace tablecue {
namespace {

using Digest = std::array<unsigned char, 32>;

// In parts, so that the body is not copied.
Digest hmac_sha256(std::string_view key, std::initializer_list<std::string_view> parts) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> secret(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_HMAC, nullptr, reinterpret_cast<const unsigned char*>(key.data()),
                                   key.size()),
      EVP_PKEY_free);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  TC_CHECK(secret && context && EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, secret.get()) == 1);
  for (const std::string_view part : parts)
    TC_CHECK(EVP_DigestSignUpdate(context.get(), part.data(), part.size()) == 1);
  Digest digest{};
  std::size_t size = digest.size();
  TC_CHECK(EVP_DigestSignFinal(context.get(), digest.data(), &size) == 1);
  return digest;
}

bool matches(std::string_view signature, const Digest& expected) {
  constexpr std::string_view version = "v1,";
  if (!signature.starts_with(version)) return false;
  const auto given = base64_decoded(signature.substr(version.size()));
  return given && given->size() == expected.size() &&
         CRYPTO_memcmp(given->data(), expected.data(), expected.size()) == 0;
}

}  // namespace

std::optional<std::string> signing_key_in(std::string_view token) {
  constexpr std::string_view prefix = "whsec_";
  if (!token.starts_with(prefix)) return std::nullopt;
  auto key = base64_decoded(token.substr(prefix.size()));
  TC_CHECK(key && !key->empty());
  return key;
}

bool claims_signature(const Request& request) {
  return !request.header("webhook-id").empty() && !request.header("webhook-timestamp").empty() &&
         !request.header("webhook-signature").empty();
}

bool has_fresh_timestamp(const Request& request, std::chrono::system_clock::time_point now) {
  const std::string_view text = request.header("webhook-timestamp");
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) return false;
  const std::chrono::seconds sent(number);
  const auto present = std::chrono::floor<std::chrono::seconds>(now.time_since_epoch());
  return sent >= present - max_signature_age && sent <= present + max_signature_age;
}

bool is_signed_with(const Request& request, std::string_view key) {
  const Digest expected =
      hmac_sha256(key, {request.header("webhook-id"), ".", request.header("webhook-timestamp"), ".", request.body});
  for (std::string_view rest = request.header("webhook-signature"); !rest.empty();) {
    const std::string_view signature = rest.substr(0, rest.find(' '));
    if (matches(signature, expected)) return true;
    rest.remove_prefix(std::min(signature.size() + 1, rest.size()));
  }
  return false;
}

}  // namespace tablecue
