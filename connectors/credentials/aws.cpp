// AWS's short-lived keys: from STS, an instance's or a container's role, a file or a command.

#include <sstream>

#include <boost/property_tree/ini_parser.hpp>
#include <pugixml.hpp>

#include "base/text.h"
#include "connectors/credentials/issuers.h"
#include "connectors/formats/json.h"

namespace tablecue {
namespace {

Credential whole_keys(Credential keys, std::string_view source) {
  if (keys.access_key.empty() || keys.secret_key.empty())
    throw ReadFault::damaged(fmt::format("{} holds no access key with its secret", source));
  const auto is_plain = [](std::string_view text) {
    return std::ranges::all_of(text,
                               [](char byte) { return byte > ' ' && byte <= '~' && byte != '"' && byte != '\''; });
  };
  if (!is_plain(keys.access_key) || !is_plain(keys.session_token))
    throw ReadFault::damaged(fmt::format("{} has quotes, spaces or other stray signs in a key or token", source));
  return keys;
}

// As a credential_process prints them, or `aws sts` does; the roles' services call the session token `Token`.
Credential keys_from_json(std::string_view text, std::string_view source) {
  JsonParser parser;
  Json keys = parser.parse(text).value_or(Json{});
  if (!keys.exists()) throw ReadFault::damaged(fmt::format("{} is not valid JSON", source));
  if (keys["Credentials"].exists()) keys = keys["Credentials"];
  return whole_keys({.access_key = std::string(keys["AccessKeyId"].string()),
                     .secret_key = std::string(keys["SecretAccessKey"].string()),
                     .session_token = std::string(keys[keys["Token"].exists() ? "Token" : "SessionToken"].string()),
                     .expires = parse_expiry(keys["Expiration"].string())},
                    source);
}

// As in ~/.aws/credentials, or in ~/.aws/config.
Credential keys_from_profile(const std::string& text, const std::string& name) {
  boost::property_tree::ptree profiles;
  try {
    std::istringstream stream(text);
    boost::property_tree::read_ini(stream, profiles);
  } catch (const boost::property_tree::ini_parser_error& error) {
    throw ReadFault::damaged(fmt::format("the credentials are neither JSON nor profiles: see line {}", error.line()));
  }
  TextMap fields;
  for (const auto& [section, profile] : profiles) {
    if (section != name && section != "profile " + name) continue;
    for (const auto& [key, value] : profile) fields[ascii_lower(key)] = value.data();
  }
  return whole_keys({fields["aws_access_key_id"], fields["aws_secret_access_key"], fields["aws_session_token"]},
                    "the profile " + quote(name));
}

Credential ask_sts(const CredentialOrder& order, TextMap fields, const std::optional<AwsSigner>& signer) {
  const CredentialSpec& spec = order.spec;
  fields.insert({{"Version", "2011-06-15"},
                 {"RoleArn", spec.setting("role_arn")},
                 {"RoleSessionName", "tablecue"},
                 {"ExternalId", spec.setting("external_id")}});
  const std::string reply =
      ask_issuer(form_request(spec.setting("token_url"), fields, order.outbound), order.caller.stop, signer);
  pugi::xml_document document;
  document.load_buffer(reply.data(), reply.size());
  const pugi::xml_node keys =
      document.find_node([](pugi::xml_node node) { return std::string_view(node.name()) == "Credentials"; });
  return whole_keys({.access_key = keys.child_value("AccessKeyId"),
                     .secret_key = keys.child_value("SecretAccessKey"),
                     .session_token = keys.child_value("SessionToken"),
                     .expires = parse_expiry(keys.child_value("Expiration"))},
                    "the reply from STS");
}

// Version 2 of the instance metadata service. Like a container's, it is local, so no proxy comes between.
Credential keys_of_instance(const CredentialOrder& order) {
  const std::string root = order.spec.setting("instance_role") + "/latest/";
  const std::stop_token& stop = order.caller.stop;
  const std::string token = ask_issuer(
      {.method = "PUT", .url = root + "api/token", .headers = {{"X-aws-ec2-metadata-token-ttl-seconds", "60"}}}, stop);
  const auto get = [&](std::string_view role) {
    return ask_issuer({.url = root + "meta-data/iam/security-credentials/" + percent_encode(role, "+=,@"),
                       .headers = {{"X-aws-ec2-metadata-token", std::string(trimmed(token))}}},
                      stop);
  };
  return keys_from_json(get(trimmed(get(""))), "the instance's role");
}

Credential keys_of_container(const CredentialOrder& order) {
  OutboundRequest request{.url = order.spec.setting("container_role")};
  if (order.spec.settings.contains("container_token_file"))
    request.headers.emplace_back("Authorization", order.file("container_token_file"));
  return keys_from_json(ask_issuer(std::move(request), order.caller.stop), "the container's role");
}

Credential own_keys(const CredentialOrder& order) {
  using enum CredentialSpec::Kind;
  const CredentialSpec& spec = order.spec;
  if (spec.kind == keys) return {spec.setting("access_key"), spec.setting("secret_key"), spec.setting("session_token")};
  if (spec.kind == instance_role) return keys_of_instance(order);
  if (spec.kind == container_role) return keys_of_container(order);
  const std::string text = order.printed();
  return text.starts_with('{') ? keys_from_json(text, "what came for credentials")
                               : keys_from_profile(text, spec.setting("profile", "default"));
}

}  // namespace

Credential issue_aws_credential(const CredentialOrder& order) {
  if (order.spec.kind == CredentialSpec::Kind::web_identity) {
    return ask_sts(order,
                   {{"Action", "AssumeRoleWithWebIdentity"}, {"WebIdentityToken", order.file("web_identity_file")}},
                   std::nullopt);
  }
  Credential own = own_keys(order);
  if (!order.spec.settings.contains("role_arn")) return own;
  return ask_sts(order, {{"Action", "AssumeRole"}},
                 AwsSigner{order.region, own.access_key, own.secret_key, own.session_token, "sts"});
}

}  // namespace tablecue
