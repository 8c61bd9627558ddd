"""HTTP targets and engines behind a real proxy, and with mutual TLS."""

import itertools
import os
import re
import socket
import ssl
import threading
import unittest
import unittest.mock
from http.server import BaseHTTPRequestHandler, HTTPServer

from company_network import Authority, Proxy
from harness import DaemonTest, exchange, reserve_port, wait_until
from workspace import CLIENT, JOB_ID, TOKEN, Workspace

PASSWORD = "proxy-password-1"
CUT_OFF = r"^timed out after [^:]+: no answer from \S+($|\. No earlier request has arrived: )"


def http(url, job=None, **keys):
    return {"run": {"http": {"url": url} | keys}} | (job or {})


def engine(url, job=None, **keys):
    credential = {} if "client_id" in keys else {"token": TOKEN}
    target = {"url": url, "job_id": JOB_ID, "poll_seconds": 0.05, "stop_wait_seconds": 1} | credential | keys
    return {"run": {"databricks": target}} | (job or {})


class OutboundTest(DaemonTest):
    def setUp(self):
        super().setUp()
        self.authority = Authority(self.folder)
        self.trust = {"ca_file": self.authority.ca_file} | self.authority.client_keys()
        self.workspace, self.posts = Workspace(), []
        self.plain = self.serve(self.answer)
        self.secure = self.serve(self.answer, tls=self.authority.mutual_tls())

    def answer(self, request):
        if request.path != "/":
            return self.workspace(request)
        self.posts.append(request)
        return 200, {}


class KeepsConnections(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.keys.append(self.headers["idempotency-key"])
        self.send_response(204)
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Connections(OutboundTest):
    def test_an_idle_connection_does_not_hold_a_server_that_has_one_thread(self):
        server = self.enterContext(HTTPServer(("127.0.0.1", 0), KeepsConnections))
        server.keys = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        # By two names, so that neither job can use the other's connection.
        self.start(a=http(f"http://127.0.0.1:{server.server_port}"), b=http(f"http://localhost:{server.server_port}"))
        keys = [self.ends(self.fire(job), "succeeded")["key"] for job in "ab"]
        self.assertEqual(server.keys, keys)

    def test_the_defaults_take_targets_engines_and_logins_through_the_proxy(self):
        proxy = Proxy(self)
        self.top_level = {"outbound": {"proxy": proxy.url} | self.trust}
        self.start(plain=http(self.plain.url), secure=http(self.secure.url), engine=engine(self.plain.url, **CLIENT),
                   tunnelled=engine(self.secure.url))
        for job in "plain", "secure":
            self.ends(self.fire(job), "succeeded")
        for job in "engine", "tunnelled":
            self.is_made(self.fire(job))
        self.assertEqual(self.check("--connect"), (0, ""))
        self.assertIn("tinyproxy", self.posts[0].headers["via"])
        self.assertIn("tinyproxy", self.workspace.sent_to("/oidc/v1/token")[0].headers["via"])
        wait_until("the proxy logs the tunnel", lambda: proxy.has_seen(f"CONNECT 127.0.0.1:{self.secure.server_port}"))

    def test_no_proxy_and_a_targets_own_keys_go_before_the_defaults(self):
        self.top_level = {"outbound": {"proxy": Proxy(self).url, "no_proxy": ["example.test", "127.0.0.0/8"]}}
        self.start(direct=http(self.plain.url), own=http(self.plain.url, proxy=Proxy(self).url),
                   engine=engine(self.plain.url))
        for job in "direct", "own":
            self.ends(self.fire(job), "succeeded")
        self.is_made(self.fire("engine"))
        self.assertEqual(["via" in request.headers for request in self.posts + self.workspace.requests[:1]],
                         [False, True, False])

    def test_a_reload_gives_new_runs_the_new_defaults(self):
        self.start(j=http(self.plain.url))
        self.top_level = {"outbound": {"proxy": Proxy(self).url}}
        self.configure(j=http(self.plain.url))
        self.post("/v1/reload")
        self.ends(self.fire("j"), "succeeded")
        self.assertIn("via", self.posts[0].headers)

    def mend_under_open_runs(self, put_in_force):
        jobs = {"post": http(self.secure.url), "engine": engine(self.secure.url)}
        self.top_level = {"outbound": {"proxy": f"http://127.0.0.1:{reserve_port()}"}}
        self.start(**jobs)
        post, run = self.fire("post"), self.fire("engine")
        for key in post, run:
            self.shows(key, "connect to the proxy")
        self.top_level = {"outbound": {"proxy": Proxy(self).url} | self.trust}
        self.configure(**jobs)
        put_in_force()
        self.assertEqual(self.ends(post, "succeeded")["attempt"], 1)
        self.is_made(run)

    def test_open_runs_take_a_mended_proxy_and_certificate_at_a_restart(self):
        self.mend_under_open_runs(self.restart)

    def test_and_at_a_reload(self):
        self.mend_under_open_runs(lambda: self.post("/v1/reload"))

    def test_a_proxy_from_the_environment_is_neither_stored_nor_shown(self):
        proxy, dead_port = Proxy(self, f"BasicAuth robot {PASSWORD}"), reserve_port()
        self.enterContext(unittest.mock.patch.dict(
            os.environ, GOOD=f"http://robot:{PASSWORD}@127.0.0.1:{proxy.port}",
            DEAD=f"http://robot:{PASSWORD}@localhost:{dead_port}"))
        self.top_level = {"outbound": {"proxy": "${env.DEAD}"} | self.trust}
        self.start(good=http(self.secure.url, proxy="${env.GOOD}"), post=http(self.secure.url),
                   engine=engine(self.secure.url))
        self.ends(self.fire("good"), "succeeded")
        shown = self.check("--connect")[1].encode()
        for job in "post", "engine":
            key = self.fire(job)
            self.shows(key, "connect to the proxy")
            shown += b"".join(exchange("GET", self.url + path)[1]
                              for path in (f"/v1/runs/{key}", f"/v1/runs/{key}/log", f"/v1/jobs/{job}"))
        self.kill()
        stored = b"".join(path.read_bytes() for path in (self.folder / "data").rglob("*") if path.is_file())
        self.assertIn(b"DEAD", stored)
        for secret in PASSWORD, f"localhost:{dead_port}", f"port {dead_port}":
            self.assertNotIn(secret.encode(), shown + stored + self.daemon_log().encode())


class Outcomes(OutboundTest):
    SOON = {"timeout_seconds": 1.7}  # Between the latest third try and the earliest fourth, so few are in flight.

    def first_run_not_cut_off(self, job, key):
        """A request in flight at the timeout rightly makes a run unknown, so the job then gets another run."""
        versions = itertools.count(2)

        def ended():
            nonlocal key
            run = self.get(f"/v1/runs/{key}")
            if run["state"] == "unknown" and re.search(CUT_OFF, run["message"]):
                self.post(f"/v1/runs/{key}/resolve", {"state": "failed"})
                key = self.fire(job, next(versions))
                return None
            return run["state"] not in ("queued", "running") and key

        return wait_until(f"a run of {job} has ended between two requests", ended)

    def silent_port(self):
        """It takes connections, and says nothing."""
        return self.enterContext(socket.create_server(("127.0.0.1", 0))).getsockname()[1]

    def test_a_request_that_cannot_have_arrived_fails(self):
        proxy, guarded = Proxy(self).url, Proxy(self, f"BasicAuth robot {PASSWORD}").url
        dead = f"127.0.0.1:{reserve_port()}"
        secure, trust, stranger = self.secure.url, self.trust, Authority(self.folder, "other")
        old_tls = self.serve(self.answer, tls=self.authority.mutual_tls(ssl.TLSVersion.TLSv1_2)).url
        ways = {
            "server_down": (f"http://{dead}", {}, "connect"),
            "proxy_down": (secure, {"proxy": f"http://{dead}"}, "connect to the proxy"),
            "socks_down": (secure, {"proxy": f"socks5h://{dead}"}, "connect to the proxy"),
            "port_refused": (secure, {"proxy": Proxy(self, "ConnectPort 1").url}, "opens no tunnel to it (HTTP 403)"),
            "tunnel_login": (secure, {"proxy": guarded}, "HTTP 407"),
            "plain_login": (self.plain.url, {"proxy": guarded}, "HTTP 407"),
            "wrong_login": (self.plain.url, {"proxy": guarded.replace("//", "//robot:wrong@")}, "the proxy"),
            "down_behind_tunnel": (f"https://{dead}", {"proxy": proxy}, "opens no tunnel"),
            "down_behind_proxy": (f"http://{dead}", {"proxy": proxy}, "the proxy cannot connect"),
            "untrusted_server": (secure, trust | {"ca_file": stranger.ca_file}, "certificate"),
            "no_ca_file": (secure, trust | {"ca_file": "missing.pem"}, "missing.pem"),
            "no_certificate": (secure, {"ca_file": trust["ca_file"]}, ""),
            "no_certificate_tunnelled": (secure, {"ca_file": trust["ca_file"], "proxy": proxy}, ""),
            "no_certificate_tls_1_2": (old_tls, {"ca_file": trust["ca_file"]}, ""),
            "strange_certificate": (secure, trust | stranger.client_keys(), ""),
            "wrong_key": (secure, trust | {"client_key": stranger.issue("key")[1]}, "key"),
            "no_tls": (self.plain.url.replace("http", "https"), {}, ""),
        }
        jobs = {f"{kind.__name__}_{name}": (kind(url, self.SOON, **keys), words)
                for name, (url, keys, words) in ways.items() for kind in (http, engine)}
        # The timeout comes while the connection is being made.
        jobs["silent_server"] = http(f"https://127.0.0.1:{self.silent_port()}", self.SOON), ""
        jobs["silent_proxy"] = http(secure, self.SOON, proxy=f"http://127.0.0.1:{self.silent_port()}"), ""
        self.start(**{name: job for name, (job, _) in jobs.items()})
        for name, key in {name: self.fire(name) for name in jobs}.items():
            with self.subTest(name):
                message = self.ends(self.first_run_not_cut_off(name, key), "failed", jobs[name][1])["message"]
                self.assertRegex(message, "no request has arrived|made no run")
        self.assertEqual(self.posts + self.workspace.requests, [])

    def test_one_that_may_have_arrived_stays_unknown(self):
        proxy, gone = Proxy(self).url, self.serve(lambda request: self.posts.append(request))
        self.start(silent=http(f"http://127.0.0.1:{self.silent_port()}", self.SOON, proxy=proxy),
                   busy=http(self.serve(lambda request: (502, {})).url, self.SOON, proxy=proxy),
                   hung_up=http(self.serve(lambda request: None, tls=self.authority.mutual_tls()).url, self.SOON,
                                proxy=proxy, **self.trust),
                   gone=http(gone.url, self.SOON))
        keys = [self.fire(job) for job in ("silent", "busy", "hung_up", "gone")]
        wait_until("a request has arrived", lambda: self.posts)
        gone.close()
        for key in keys:
            self.ends(key, "unknown", "timed out")

    def test_so_does_one_in_flight_and_the_errors_before_it_are_not_blamed(self):
        is_over, replies = threading.Event(), [(407, {})]
        self.addCleanup(is_over.set)
        proxy = self.serve(lambda request: replies.pop() if replies else is_over.wait() and None)
        self.start(j=http(self.plain.url, {"timeout_seconds": 4}, proxy=proxy.url))
        message = self.ends(self.fire("j"), "unknown", "No earlier request has arrived")["message"]
        self.assertRegex(message, CUT_OFF + ".*HTTP 407")

    def test_so_does_one_that_an_earlier_process_may_have_sent(self):
        gone = self.serve(lambda request: self.posts.append(request))
        self.start(j=http(gone.url, self.SOON))
        key = self.fire("j")
        wait_until("a request has arrived", lambda: self.posts)
        self.kill()
        gone.close()
        self.start()
        self.ends(key, "unknown", "timed out")


if __name__ == "__main__":
    unittest.main()
