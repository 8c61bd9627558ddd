"""An aiosmtpd server on loopback that notes each login and mail in a folder, as Python's own mail parser reads it.

It refuses the recipient dead@..., and never answers the end of a mail to stuck@...
"""
import argparse
import asyncio
import email
import email.policy
import json
import pathlib
import ssl

from aiosmtpd.smtp import SMTP, AuthResult


class Recorder:
    def __init__(self, folder):
        self.folder = folder

    def note(self, name, record):
        with open(self.folder / name, "a") as file:
            file.write(json.dumps(record) + "\n")

    def authenticate(self, server, session, envelope, mechanism, login):
        self.note("logins", {"over_tls": server.transport.get_extra_info("ssl_object") is not None})
        return AuthResult(success=(login.login, login.password) == (b"cue", b"open sesame"), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("dead@"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.note("mails", {
            "recipients": " ".join(envelope.rcpt_tos),
            "header_names": " ".join(mail.keys()),
            "headers": {name: str(value) for name, value in mail.items()},
            "defects": len(mail.defects) + sum(len(value.defects) for value in mail.values()),
            "body": mail.get_content().replace("\r\n", "\n"),
            "raw": envelope.content.decode("ascii"),
        })
        if envelope.rcpt_tos[0].startswith("stuck@"):
            await asyncio.sleep(600)
        return "250 OK"


async def serve(arguments):
    tls = None
    if arguments.security in ("starttls", "smtps"):
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(arguments.folder / "server.pem")
    recorder = Recorder(arguments.folder)
    starttls = arguments.security == "starttls"

    def session():
        # Without STARTTLS it still offers a login, to tempt the client.
        return SMTP(recorder, hostname="mail.test", tls_context=tls if starttls else None, require_starttls=starttls,
                    authenticator=recorder.authenticate, auth_required=starttls, auth_require_tls=starttls)

    server = await asyncio.get_running_loop().create_server(
        session, "127.0.0.1", arguments.port, ssl=tls if arguments.security == "smtps" else None)
    (arguments.folder / "port").write_text(f"{server.sockets[0].getsockname()[1]}\n")
    await asyncio.sleep(600)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=pathlib.Path)
parser.add_argument("security", choices=["none", "starttls", "smtps"])
parser.add_argument("port", type=int)
asyncio.run(serve(parser.parse_args()))
