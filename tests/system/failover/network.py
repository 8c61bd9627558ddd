"""Hosts on a bridge, and HAProxy in front of them. It must run in a network namespace of its own."""

import contextlib
import os
import pathlib
import signal
import subprocess

from harness import wait_until

HUB = "10.77.0.1"
BALANCER = "127.0.0.1:8470"


def run(*words):
    subprocess.run(words, check=True)


def make_bridge():
    links = subprocess.check_output(["ip", "-brief", "link", "show", "up"], text=True).splitlines()
    assert [link.split()[0] for link in links] == ["lo"], "run it through scripts/failover-test"
    run("sh", "-ec", f"ip link add hub type bridge; ip address add {HUB}/24 dev hub; ip link set hub up")


class Host:
    def __init__(self, number):
        self.address = f"10.77.0.{10 + number}"
        self.holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        wait_until("it has its namespace", lambda: network_of(self.holder.pid) != network_of("self"))
        self.prefix = ["nsenter", "--net", f"--target={self.holder.pid}"]
        run("ip", "link", "add", f"host{number}", "up", "master", "hub", "type", "veth", "peer", "name", "eth0",
            "netns", str(self.holder.pid))
        run(*self.prefix, "sh", "-ec", f"ip address add {self.address}/24 dev eth0; ip link set eth0 up")

    def cut(self):
        """Packets vanish, so neither end is told."""
        run(*self.prefix, "nft", "table inet cut { chain in { type filter hook input priority 0; policy drop; };"
                                 " chain out { type filter hook output priority 0; policy drop; }; }")

    def mend(self):
        run(*self.prefix, "nft", "delete table inet cut")

    def power_off(self):
        """Ends the daemon, its shims and their commands."""
        def kill_all():
            pids = [int(entry.name) for entry in pathlib.Path("/proc").glob("[0-9]*")]
            pids = [pid for pid in pids if pid != self.holder.pid and network_of(pid) == network_of(self.holder.pid)]
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return not pids
        wait_until("nothing runs on the host", kill_all)


@contextlib.contextmanager
def silenced(port):
    """As if the machine of the server on this port of the hub were off."""
    run("nft", "table inet silence { chain out { type filter hook output priority 0; "
               f"tcp sport {port} drop; }}; }}")
    yield
    run("nft", "delete table inet silence")


def network_of(pid):
    with contextlib.suppress(OSError):
        return os.readlink(f"/proc/{pid}/ns/net")


def start_haproxy(folder, example, nodes):
    """`example` is the text that users are given, with their addresses."""
    kept = [line for line in example.splitlines() if line.split()[:1] != ["server"]]
    servers = [f"  server {node.folder.name} {node.address}" for node in nodes]
    (folder / "haproxy.cfg").write_text("\n".join(kept + servers) + "\n")
    with (folder / "haproxy.log").open("w") as log:
        return subprocess.Popen(["haproxy", "-db", "-f", folder / "haproxy.cfg"], stdout=log, stderr=log)
