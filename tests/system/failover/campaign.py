"""Loses the leader again and again under load, and audits what ran. Usage: see scripts/failover-test."""

import collections
import dataclasses
import datetime
import itertools
import os
import pathlib
import re
import shutil
import signal
import statistics
import sys
import tempfile
import time

import audit
import load
import network
from harness import wait_until
from node import Node
from postgres_server import Postgres, address_of

ROOT = pathlib.Path(__file__).resolve().parents[3]
LEASE_SECONDS = float(os.environ.get("TABLECUE_LEASE_SECONDS") or 1)
SLOW_SECONDS = LEASE_SECONDS + 5
NODES = 2
ROUNDS_BETWEEN_DATABASE_FAULTS = 20


class Campaign:
    def __init__(self, folder):
        network.make_bridge()
        self.primary = Postgres(folder / "postgres1", network.HUB).create()
        self.standby = Postgres(folder / "postgres2", network.HUB)
        self.add_standby()
        config = load.definitions() | {"journal": {"postgres": "${env.POSTGRES}", "lease_seconds": LEASE_SECONDS}}
        environment = {"POSTGRES": address_of(self.primary, self.standby)}
        hosts = [network.Host(number) for number in range(NODES)]
        self.hosts = {Node(folder / f"node{number}", config, environment, host.address, host.prefix): host
                      for number, host in enumerate(hosts)}
        self.load = load.Load(folder)
        for node in self.hosts:
            node.start()
        network.start_haproxy(folder, (ROOT / "packaging/haproxy.cfg").read_text(), self.hosts)
        self.outages = collections.defaultdict(list)
        self.resolved = 0

    def add_standby(self):
        self.standby.copy_from(self.primary)
        self.primary.wait_for_standby()
        self.primary.await_synchronous_standby()

    def leader(self):
        for node in self.hosts:
            node.require_alive()
        return wait_until("a node leads", lambda: [node for node in self.hosts if node.leads()])[0]

    def await_answer(self, kind, lost_at):
        """Only a request that was sent after the loss counts."""
        answered_at = wait_until(f"a commit is acknowledged after {kind}", lambda: min(
            (answered for sent, answered in self.load.answers[-500:] if sent > lost_at), default=None))
        self.outages[kind].append(answered_at - lost_at)
        if answered_at - lost_at > SLOW_SECONDS:
            print(f"{kind}: the next 200 took {answered_at - lost_at:.2f} s. Meanwhile, by seconds from the loss:")
            self.print_logs(lost_at, answered_at)

    def print_logs(self, start, end):
        lines = [(datetime.datetime.fromisoformat(stamp).timestamp(), node.folder.name, text)
                 for node in self.hosts for stamp, text in re.findall(r"^(\S+Z) (.*)$", node.log(), re.MULTILINE)]
        for at, name, text in sorted(lines):
            if start <= at <= end:
                print(f"{at - start:>8.2f} {name} {text}", flush=True)

    def kill(self, leader):
        leader.kill()
        self.await_answer("kill -9", time.time())
        leader.start()

    def destroy(self, node):
        self.hosts[node].power_off()
        lost_at = time.time()
        self.load.power_cuts.append((node.folder.name, lost_at))
        node.kill()
        node.wipe()
        return lost_at

    def wipe(self, leader):
        lost_at = self.destroy(leader)
        self.await_answer("wiped disk", lost_at)
        self.settle_lost_commands(lost_at)
        leader.start()

    def settle_lost_commands(self, lost_at):
        """As an operator would, who looks at what each command did."""
        receipts = {receipt.document["key"]: receipt for receipt in self.load.command_receipts()}
        for run in load.insist("GET", "/v1/runs?state=unknown")[1]["runs"]:
            if run["key"] not in receipts:
                load.insist("POST", f"/v1/runs/{run['key']}/retry", {})
            elif receipts[run["key"]].began < lost_at:
                load.insist("POST", f"/v1/runs/{run['key']}/resolve", {"state": "succeeded"})
            self.resolved += 1

    def freeze(self, leader):
        leader.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, leader.process.pid, os.WSTOPPED)
        self.await_answer("SIGSTOP", time.time())
        leader.process.send_signal(signal.SIGCONT)

    def cut(self, leader):
        self.hosts[leader].cut()
        self.await_answer("cut link", time.time())
        self.hosts[leader].mend()

    def restart_database(self, _):
        self.primary.crash()
        lost_at = time.time()
        self.primary.start()
        self.await_answer("database restarted", lost_at)
        self.primary.await_synchronous_standby()

    def promote_standby(self, _):
        with network.silenced(self.primary.port):
            self.primary.crash()
            lost_at = time.time()
            self.primary, self.standby = self.standby, self.primary
            self.primary.promote()
            self.await_answer("standby promoted", lost_at)
        self.add_standby()

    def lose_writes(self, _):
        """No scheduler survives this: a standby that is behind, and no node left that knows better."""
        self.primary.wait_for_standby("")
        self.standby.crash()
        started = len(self.load.command_receipts())
        wait_until("more has run", lambda: len(self.load.command_receipts()) > started + 10)
        lost_at = max(self.destroy(node) for node in self.hosts)
        self.primary.crash()
        self.standby.start().promote()
        for node in self.hosts:
            node.start()
        self.settle_lost_commands(lost_at)
        self.primary, self.standby = self.standby, self.primary

    def play(self, fault):
        """Each loss meets a follower that is up, and a leader that has started a command."""
        started = self.load.commands.stat().st_size
        wait_until("no run is unknown", lambda: not load.insist("GET", "/v1/runs?state=unknown")[1]["runs"])
        wait_until("commands run", lambda: self.load.commands.stat().st_size > started)
        for node in self.hosts:
            node.await_row(self.leader())
        fault(self.leader())

    def findings(self):
        self.load.stop_sending()
        stopped_at, forgotten = time.time(), self.load.count_forgotten_events()

        def evidence():
            return dataclasses.replace(self.load.evidence(), ticks_due_until=stopped_at, forgotten_events=forgotten)

        def is_outstanding():
            return any(finding.startswith(("lost", "gap: the last")) for finding in audit.audit(evidence()))
        try:
            wait_until("all that is due has run", lambda: forgotten or not is_outstanding())
        except TimeoutError:
            pass  # The audit says what is missing.
        final = evidence()
        commands = sum(receipt.is_command for receipt in final.receipts)
        print(f"{len(self.load.answers)} commits acknowledged, {commands} commands started, "
              f"{len(final.receipts) - commands} requests received, {self.resolved} runs settled after a wiped disk, "
              f"{sum(node.log().count('takes over') for node in self.hosts)} takeovers in the logs")
        return audit.audit(final)

    def report_outages(self):
        print(f"\nSeconds from the loss to the next 200, with lease_seconds {LEASE_SECONDS:g}:")
        print(f"{'loss':<20}{'times':>6}{'median':>8}{'worst':>8}  over {SLOW_SECONDS:g} s")
        for kind, seconds in self.outages.items():
            print(f"{kind:<20}{len(seconds):>6}{statistics.median(seconds):>8.2f}{max(seconds):>8.2f}"
                  f"  {sum(outage > SLOW_SECONDS for outage in seconds)}")


def main(rounds, loses_writes):
    folder = pathlib.Path(tempfile.mkdtemp(prefix="tablecue-failover."))
    print(f"The logs are in {folder}, and stay there after a failure.", flush=True)
    campaign = Campaign(folder)
    losses = itertools.cycle([campaign.kill, campaign.wipe, campaign.freeze, campaign.cut])
    findings = []
    try:
        for number in range(1, rounds + 1):
            campaign.play(next(losses))
            if number % ROUNDS_BETWEEN_DATABASE_FAULTS == min(rounds // 2, ROUNDS_BETWEEN_DATABASE_FAULTS // 2):
                campaign.play(campaign.restart_database)
                campaign.play(campaign.promote_standby)
                print(f"{number} of {rounds} failovers", flush=True)
        if loses_writes:
            campaign.play(campaign.lose_writes)
        findings = campaign.findings()
    except TimeoutError as error:
        findings = [f"stuck in round {number}: {error}"]
    campaign.report_outages()
    print("\n".join(findings[:50]) or "The audit found nothing.")
    if not findings:
        for host in campaign.hosts.values():
            host.power_off()
        for server in campaign.primary, campaign.standby:
            server.crash()
        shutil.rmtree(folder, ignore_errors=True)
    sys.stdout.flush()
    os._exit(1 if findings else 0)  # The namespace ends what is left, and callbacks would wait for ever.


if __name__ == "__main__":
    main(int(sys.argv[1]), "--lose-writes" in sys.argv)
