#include "mail_server.h"

#include <boost/json/parse.hpp>
#include <fmt/core.h>

#include "../access/certificates.h"

namespace tablecue::testing {

MailServer::MailServer(std::string security) : security_(std::move(security)) {
  const KeyPair authority = make_authority(security_);
  const KeyPair server = make_server_pair(authority);
  write_file(folder_ / "authority.pem", authority.certificate);
  write_file(folder_ / "server.pem", server.certificate + server.key);
  start();
}

void MailServer::start() {
  std::filesystem::remove(folder_ / "port");
  process_.emplace(std::vector<std::string>{"/usr/bin/python3", source_path("tests/system/alerts/mail_server.py"),
                                            folder_.path(), security_, std::to_string(port_)},
                   Environment{}, folder_ / "log", folder_ / "log");
  wait_until("the mail server listens", [&] {
    if (process_->status()) throw std::runtime_error("the mail server ended: " + read_file(folder_ / "log"));
    return read_file(folder_ / "port").ends_with('\n');
  });
  port_ = std::stoi(read_file(folder_ / "port"));
}

std::string MailServer::smtp(std::string_view keys) const {
  return fmt::format("smtp: {{url: '{}://127.0.0.1:{}', from: 'Täble Cue <cue@example.test>', {}}}\n",
                     security_ == "smtps" ? "smtps" : "smtp", port_, keys);
}

std::string MailServer::trust() const { return "ca_file: " + (folder_ / "authority.pem").string(); }

boost::json::array MailServer::wait_for_mails(std::size_t count) const {
  wait_until(fmt::format("{} mails have come", count), [&] { return mails().size() >= count; });
  return mails();
}

boost::json::array MailServer::records(std::string_view name) const {
  const std::string lines = read_file(folder_ / name);
  boost::json::array records;
  for (std::size_t start = 0, end = 0; (end = lines.find('\n', start)) != std::string::npos; start = end + 1) {
    records.push_back(boost::json::parse(lines.substr(start, end - start)));
  }
  return records;
}

}  // namespace tablecue::testing
