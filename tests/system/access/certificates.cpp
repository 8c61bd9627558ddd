#include "certificates.h"

#include <memory>

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/check.h"

namespace tablecue::testing {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Key = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

Bio reading(const std::string& text) { return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free}; }

Key key_in(const std::string& pem) {
  return {PEM_read_bio_PrivateKey(reading(pem).get(), nullptr, nullptr, nullptr), EVP_PKEY_free};
}

template <class Write>
std::string written_by(const Write& write) {
  const Bio output(BIO_new(BIO_s_mem()), BIO_free);
  TC_CHECK(write(output.get()) == 1);
  char* bytes = nullptr;
  const auto size = static_cast<std::size_t>(BIO_get_mem_data(output.get(), &bytes));
  return {bytes, size};
}

// Without an issuer it signs itself.
KeyPair issue(const std::string& name, int extension_id, const char* extension_value, int days_left, X509* issuer,
              EVP_PKEY* issuer_key) {
  constexpr long day = 86'400;
  const Key key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const Certificate owner(X509_new(), X509_free);
  X509* const certificate = owner.get();
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -30 * day);
  X509_gmtime_adj(X509_getm_notAfter(certificate), days_left * day);
  X509_set_pubkey(certificate, key.get());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(issuer != nullptr ? issuer : certificate));
  X509_EXTENSION* const extension = X509V3_EXT_conf_nid(nullptr, nullptr, extension_id, extension_value);
  X509_add_ext(certificate, extension, -1);
  X509_EXTENSION_free(extension);
  TC_CHECK(X509_sign(certificate, issuer != nullptr ? issuer_key : key.get(), EVP_sha256()) > 0);
  return {written_by([&](BIO* output) { return PEM_write_bio_X509(output, certificate); }),
          written_by([&](BIO* output) {
            return PEM_write_bio_PrivateKey(output, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

}  // namespace

KeyPair make_authority(const std::string& name) {
  return issue(name, NID_basic_constraints, "critical,CA:TRUE", 1, nullptr, nullptr);
}

KeyPair make_server_pair(const KeyPair& authority, int days_left) {
  const Certificate issuer(PEM_read_bio_X509(reading(authority.certificate).get(), nullptr, nullptr, nullptr),
                           X509_free);
  return issue("server", NID_subject_alt_name, "IP:127.0.0.1", days_left, issuer.get(), key_in(authority.key).get());
}

std::string with_passphrase(const std::string& key) {
  std::string passphrase = "open sesame";
  return written_by([&](BIO* output) {
    return PEM_write_bio_PrivateKey(output, key_in(key).get(), EVP_aes_128_cbc(), nullptr, 0, nullptr,
                                    passphrase.data());
  });
}

}  // namespace tablecue::testing
