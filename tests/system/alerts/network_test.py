"""Mail and webhooks through a real tinyproxy and with a client certificate, and mail with OAuth.

The mail server is aiosmtpd. Its XOAUTH2, and the token service, are stand-ins for Exchange Online and Entra ID.
"""

import asyncio
import base64
import email
import logging
import socket
import ssl
import subprocess
import threading
import unittest
import urllib.parse

from aiosmtpd.smtp import SMTP, AuthResult

from alert_case import AlertTest, on_failure
from harness import Server, wait_until

MAILED = {"email_notifications": {"on_failure": ["ops@x.test"]}}

logging.getLogger("mail.log").disabled = True  # aiosmtpd logs each refused handshake with a traceback.


class Mailbox:
    def __init__(self):
        self.mails = []
        self.good_token = "token-1"

    async def auth_XOAUTH2(self, server, arguments):
        login = await server.challenge_auth("") if len(arguments) == 1 else base64.b64decode(arguments[1])
        is_good = login == f"user=cue@x.test\1auth=Bearer {self.good_token}\1\1".encode()
        message = None if is_good else f"535 5.7.3 Authentication unsuccessful for {login!r}"
        return AuthResult(success=is_good, handled=False, message=message)

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content))
        return "250 OK"


class TlsServer(Server):
    def __init__(self, respond, context):
        self.context = context
        super().__init__(respond)

    def get_request(self):
        connection, address = super().get_request()
        return self.context.wrap_socket(connection, server_side=True), address


class NetworkTest(AlertTest):
    def setUp(self):
        super().setUp()
        self.mailbox = Mailbox()
        for name in ("server", "client"):
            subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                            "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", f"{name}.key",
                            "-out", f"{name}.pem"], cwd=self.folder, check=True, capture_output=True)

    def tls(self, needs_certificate):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "server.pem", self.folder / "server.key")
        if needs_certificate:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(self.folder / "client.pem")
        return context

    def mail_server(self, needs_certificate=False, needs_login=False):
        """Returns its keys under smtp."""
        loop = asyncio.new_event_loop()
        context = self.tls(needs_certificate)
        server = loop.run_until_complete(loop.create_server(
            lambda: SMTP(self.mailbox, hostname="mail.test", tls_context=context, require_starttls=True,
                         auth_required=needs_login, loop=loop), "127.0.0.1", 0))
        threading.Thread(target=loop.run_forever, daemon=True).start()
        self.addCleanup(loop.call_soon_threadsafe, server.close)
        return {"url": f"smtp://127.0.0.1:{server.sockets[0].getsockname()[1]}", "from": "cue@x.test"}

    def proxy(self):
        """Returns its address, with a login."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        (self.folder / "proxy.conf").write_text(f"Listen 127.0.0.1\nPort {port}\nBasicAuth cue sesame\n")
        log = self.enterContext(open(self.folder / "proxy.log", "w"))
        process = self.enterContext(subprocess.Popen(["tinyproxy", "-d", "-c", self.folder / "proxy.conf"], stdout=log))
        self.addCleanup(process.kill)
        wait_until("the proxy listens", lambda: "Accepting connections" in self.proxy_log())
        return f"http://cue:sesame@127.0.0.1:{port}"

    def proxy_log(self):
        return (self.folder / "proxy.log").read_text()

    def mails(self, count):
        wait_until(f"{count} mails have come", lambda: len(self.mailbox.mails) >= count)
        return self.mailbox.mails

    def test_both_go_through_the_proxy_with_a_certificate(self):
        secure = TlsServer(self.receive, self.tls(needs_certificate=True))
        self.addCleanup(secure.close)
        smtp = self.mail_server(needs_certificate=True)
        job = MAILED | on_failure(f"https://127.0.0.1:{secure.server_port}/tunnel", self.hook + "/forwarded",
                                  {"url": self.hook + "/direct", "proxy": "none"})
        self.top = {"smtp": smtp, "outbound": {"proxy": self.proxy(), "ca_file": "server.pem"}}
        self.start(j=job)
        self.run_job()
        self.bodies(2)
        wait_until("both are refused", lambda: len(self.get("/v1/alerts")["failing_recipients"]) == 2)
        self.assertEqual((self.mailbox.mails, len(self.requests)), ([], 2))

        self.top["outbound"] |= {"client_certificate": "client.pem", "client_key": "client.key"}
        self.configure(j=job)
        self.post("/v1/reload")
        self.wait_until_delivered()
        self.assertEqual(sorted(request.path for request in self.requests), ["/direct", "/forwarded", "/tunnel"])
        self.assertEqual(self.mails(1)[0]["Subject"], "[tablecue] Job j failed")
        for line in (f"CONNECT 127.0.0.1:{secure.server_port}", "CONNECT " + smtp["url"].removeprefix("smtp://"),
                     f"POST {self.hook}/forwarded"):
            self.assertIn(line, self.proxy_log())
        self.assertNotIn("/direct", self.proxy_log())
        self.assertNotIn("sesame", self.daemon_log())

    def test_a_proxy_that_refuses_is_named(self):
        self.top = {"smtp": self.mail_server() | {"proxy": self.proxy().replace("cue:sesame@", "")}}
        self.start(j=MAILED)
        self.run_job()
        self.assertEqual(self.failure("407")["recipient"], "ops@x.test")

    def test_a_client_secret_gets_a_token_that_is_kept_until_it_is_refused(self):
        forms = []

        def issue(request):
            forms.append(dict(urllib.parse.parse_qsl(request.body.decode())))
            return 200, {"token_type": "Bearer", "expires_in": 3599, "access_token": f"token-{len(forms)}"}

        login = {"client_id": "app", "client_secret": "a&b=c", "token_url": self.serve(issue).url + "/token"}
        self.top = {"smtp": self.mail_server(needs_login=True) | login | {"ca_file": "server.pem"}}
        self.start(j=MAILED)
        self.run_job()
        self.run_job()
        self.mails(2)
        self.assertEqual(forms, [{"grant_type": "client_credentials", "client_id": "app", "client_secret": "a&b=c",
                                  "scope": "https://outlook.office365.com/.default"}])
        self.mailbox.good_token = "token-2"
        self.run_job()
        self.mails(3)
        self.assertIn("535 5.7.3 Authentication unsuccessful", self.daemon_log())
        self.assertNotIn("token-1", self.daemon_log())

    def test_a_token_file_is_read_for_each_attempt(self):
        self.top = {"smtp": self.mail_server(needs_login=True) | {"token_file": "token", "ca_file": "server.pem"}}
        self.start(j=MAILED)
        self.run_job()
        self.failure("is empty or cannot be read")
        (self.folder / "token").write_text("token-1\n")
        self.assertEqual(self.mails(1)[0]["To"], "ops@x.test")

    def test_repeats_of_several_jobs_about_a_table_are_one_mail(self):
        job = {"email_notifications": {"on_failure": ["ops@x.test"], "gather_seconds": 3600},
               "trigger": {"table_update": {"table_names": ["j"]}}}
        self.top = {"smtp": self.mail_server() | {"ca_file": "server.pem"}}
        self.start(j=job, other=job)
        self.table_event("access_lost")
        self.mails(1)
        self.wait_until_delivered()
        for event in ("access_restored", "access_lost", "access_restored"):
            self.table_event(event)
        wait_until("all are held", lambda: self.metric("alerts_waiting") == 6)
        self.restart()
        self.assertEqual([mail["Subject"] for mail in self.mails(2)],
                         ["[tablecue] Table j is unavailable (2 jobs)",
                          "[tablecue] Table j is back (2 jobs) (6 alerts)"])

    def test_mistakes_in_a_login_are_named(self):
        for keys, words in [
            ({"client_id": "app", "client_secret": "s"}, "tenant_id or token_url"),
            ({"username": "u", "password": "p", "token_file": "t"}, "one login only"),
            ({"token_file": "t", "starttls": "never"}, "clear text"),
        ]:
            self.top = {"smtp": {"url": "smtp://127.0.0.1:1", "from": "cue@x.test"} | keys}
            self.configure(j=MAILED)
            self.assertIn(words, self.check()[1])


if __name__ == "__main__":
    unittest.main()
