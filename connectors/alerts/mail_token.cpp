#include "connectors/alerts/mail_token.h"

#include <fmt/ranges.h>

#include "connectors/credentials/issuers.h"

namespace tablecue {

SharedCredential mail_token(const SmtpSpec& smtp, const SharedCredential& refused, const std::stop_token& stop) {
  const TextMap& settings = smtp.settings;
  if (settings.contains("token_file"))
    return std::make_shared<const Credential>(parse_bearer(read_secret_file(settings.at("token_file"), "token_file")));
  if (!settings.contains("client_secret")) return nullptr;
  TextMap fields{{"grant_type", "client_credentials"}};
  for (const char* const key : {"client_id", "client_secret", "scope"}) fields[key] = settings.at(key);
  const std::string& url = settings.at("token_url");
  return renewed(fmt::format("smtp {} {}", url, fields), refused, stop,
                 [&] { return parse_bearer(ask_issuer(form_request(url, fields, smtp.outbound), stop)); });
}

}  // namespace tablecue
