"""What stands between the daemon and a server in a company: a certificate authority and a proxy."""

import socket
import ssl
import subprocess

from harness import reserve_port, wait_until


class Authority:
    """Its files lie in `folder`, under names that start with `name`."""

    def __init__(self, folder, name="ca"):
        self.folder, self.name = folder, name
        self.ca_file, self._key = self._make(name)

    def _make(self, name, *options):
        certificate, key = (str(self.folder / f"{name}.{ending}") for ending in ("pem", "key"))
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", f"/CN={name.rpartition('.')[2]}", "-out", certificate, "-keyout", key, *options],
                       check=True, capture_output=True)
        return certificate, key

    def issue(self, user):
        """Returns the paths of a certificate for 127.0.0.1 and of its key."""
        return self._make(f"{self.name}.{user}", "-CA", self.ca_file, "-CAkey", self._key, "-addext",
                          "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE")

    def client_keys(self, user="tablecue"):
        return dict(zip(("client_certificate", "client_key"), self.issue(user)))

    def mutual_tls(self, version=ssl.TLSVersion.TLSv1_3):
        """For a server that takes only this authority's clients."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=self.ca_file)
        context.load_cert_chain(*self.issue("server"))
        context.verify_mode, context.maximum_version = ssl.CERT_REQUIRED, version
        return context


class Proxy:
    """Debian's tinyproxy, for as long as the test lasts. `settings` are lines of its configuration."""

    def __init__(self, test, *settings):
        self.port = reserve_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._log = test.folder / f"proxy-{self.port}.log"
        config = test.folder / f"proxy-{self.port}.conf"
        config.write_text("\n".join([f"Port {self.port}", "Listen 127.0.0.1", "LogLevel Connect", *settings, ""]))
        with open(self._log, "w") as log:
            process = subprocess.Popen(["tinyproxy", "-d", "-c", config], stdout=log, stderr=log)
        test.addCleanup(lambda: (process.kill(), process.wait()))

        def listens():
            test.assertIsNone(process.poll(), self._log.read_text())
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until("the proxy listens", listens)

    def has_seen(self, request_line):
        return request_line in self._log.read_text()
