#include "http/server/tls.h"

#include <filesystem>
#include <new>
#include <stdexcept>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include "base/check.h"
#include "base/text.h"

namespace tablecue {
namespace {

// Forward secrecy and authenticated encryption, as every cipher of TLS 1.3 has.
constexpr const char* tls_1_2_ciphers = "ECDHE+AESGCM:ECDHE+CHACHA20";

[[noreturn]] void refuse_file(std::string_view key, const std::string& path, std::string_view problem) {
  ERR_clear_error();
  throw std::runtime_error(fmt::format("tls.{} {} {}", key, quote(path), problem));
}

// To open a pipe would wait for its writer.
void require_readable_file(std::string_view key, const std::string& path) {
  if (access(path.c_str(), R_OK) != 0) {
    refuse_file(key, path, "cannot be read: " + std::generic_category().message(errno));
  }
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) refuse_file(key, path, "is no file");
}

std::string_view first_error() {
  const char* const reason = ERR_reason_error_string(ERR_peek_error());
  return reason != nullptr ? reason : "no cause given";
}

// OpenSSL would otherwise ask for one on the terminal.
int give_no_passphrase(char*, int, int, void*) { return -1; }

}  // namespace

TlsIdentity::TlsIdentity(const TlsSpec& files) : context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free) {
  SSL_CTX* const context = context_.get();
  if (context == nullptr) throw std::runtime_error(fmt::format("cannot set up TLS: {}", first_error()));
  // The system's own configuration may ask for more.
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  TC_CHECK(SSL_CTX_set_cipher_list(context, tls_1_2_ciphers) == 1);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);  // Clients resume by tickets, which take no memory here.
  SSL_CTX_set_default_passwd_cb(context, give_no_passphrase);

  require_readable_file("certificate", files.certificate);
  require_readable_file("key", files.key);
  ERR_clear_error();
  // In this order, a key that belongs to another certificate is reported by the last check, whatever its type.
  if (SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM) != 1) {
    refuse_file("key", files.key, "is not a private key in PEM form without a passphrase");
  }
  if (SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()) != 1) {
    refuse_file("certificate", files.certificate,
                fmt::format("is not a usable certificate chain in PEM form: {}", first_error()));
  }
  if (SSL_CTX_check_private_key(context) != 1) {
    refuse_file("key", files.key, "does not belong to the first certificate in " + quote(files.certificate));
  }
}

bool TlsIdentity::has_expired() const {
  return X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context_.get()))) < 0;
}

TlsSession::TlsSession(const TlsIdentity& identity) : ssl_(SSL_new(identity.context_.get()), SSL_free) {
  if (!ssl_) throw std::bad_alloc();
  SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (SSL_get_rbio(ssl_.get()) == nullptr || SSL_get_wbio(ssl_.get()) == nullptr) throw std::bad_alloc();
  SSL_set_accept_state(ssl_.get());
}

std::size_t TlsSession::decrypt(std::span<char> buffer, std::size_t received) {
  SSL* const ssl = ssl_.get();
  if (received > 0 && BIO_write(SSL_get_rbio(ssl), buffer.data(), static_cast<int>(received)) <= 0) {
    state_ = State::failed;
  }
  if (state_ == State::closed_by_client || state_ == State::failed) return 0;
  if (state_ == State::fresh) state_ = State::shaking_hands;

  ERR_clear_error();  // SSL_get_error would take what another connection has left for this one's.
  std::size_t size = 0;
  int cause = SSL_ERROR_NONE;
  while (size < buffer.size() && cause == SSL_ERROR_NONE) {
    std::size_t count = 0;
    cause = SSL_get_error(ssl, SSL_read_ex(ssl, buffer.data() + size, buffer.size() - size, &count));
    size += count;
  }
  if (size > 0 || SSL_is_init_finished(ssl) == 1) state_ = State::established;
  if (cause == SSL_ERROR_ZERO_RETURN) {
    state_ = State::closed_by_client;
  } else if (cause != SSL_ERROR_NONE && cause != SSL_ERROR_WANT_READ) {
    state_ = State::failed;
  }
  return size;
}

bool TlsSession::has_input() const {
  return SSL_pending(ssl_.get()) > 0 || BIO_ctrl_pending(SSL_get_rbio(ssl_.get())) > 0;
}

bool TlsSession::encrypt(std::string& text, bool is_last) {
  if (state_ != State::established && state_ != State::closed_by_client) return false;
  ERR_clear_error();
  std::string records;
  // A record at a time, since OpenSSL's buffer never shrinks.
  for (std::size_t start = 0; start < text.size(); start += SSL3_RT_MAX_PLAIN_LENGTH) {
    const std::string_view piece = std::string_view(text).substr(start, SSL3_RT_MAX_PLAIN_LENGTH);
    if (SSL_write(ssl_.get(), piece.data(), static_cast<int>(piece.size())) <= 0) return false;
    take_output(records);
  }
  if (is_last) SSL_shutdown(ssl_.get());
  take_output(records);
  text = std::move(records);
  return true;
}

bool TlsSession::has_output() const { return BIO_ctrl_pending(SSL_get_wbio(ssl_.get())) > 0; }

void TlsSession::take_output(std::string& output) {
  BIO* const waiting = SSL_get_wbio(ssl_.get());
  char* bytes = nullptr;
  const auto size = static_cast<std::size_t>(BIO_get_mem_data(waiting, &bytes));
  if (size == 0) return;
  output.append(bytes, size);
  BIO_reset(waiting);
}

}  // namespace tablecue
