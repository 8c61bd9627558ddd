"""Kubernetes' API server on etcd, with TLS and RBAC. No Pod runs: the tests write each Job's status."""

import json
import pathlib
import re
import secrets
import ssl
import subprocess
import unittest

from company_network import Authority, Proxy
from harness import DaemonTest, call, exchange, wait_until
from real_engine import PEERS, RealEngine

ADMIN, TOKEN = secrets.token_hex(16), secrets.token_hex(16)
JOBS = "/apis/batch/v1/namespaces/etl/jobs"
PODS = "/api/v1/namespaces/etl/pods"
RBAC = "/apis/rbac.authorization.k8s.io/v1/namespaces/etl"
MANIFESTS = pathlib.Path(__file__).resolve().parents[3] / "packaging/kubernetes.yaml"
NOW = "2026-01-01T00:00:00Z"


class Kubernetes(RealEngine, DaemonTest):
    KIND = "kubernetes"
    URL = "https://127.0.0.1:6443"
    MISSING = 'cannot create resource "jobs" in API group "batch" in the namespace "nowhere"'
    FAILURE = "as failed: BackoffLimitExceeded"
    IDLE = "The Job is suspended"

    @classmethod
    def setUpClass(cls):
        cls.make_home()
        programs = PEERS / "kubernetes/bin"
        (cls.home / "users.csv").write_text(f"{ADMIN},admin,1,system:masters\n{TOKEN},tablecue,2\n")
        (cls.home / "token").write_text(TOKEN + "\n")
        (cls.home / "wrong-token").write_text(secrets.token_hex(16))
        cls.WRONG_CREDENTIAL = {"token_file": str(cls.home / "wrong-token")}
        subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=api", "-addext",
                        "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "ca.pem"],
                       cwd=cls.home, check=True, capture_output=True)
        cls.context = ssl.create_default_context(cafile=cls.home / "ca.pem")
        cls.clients = Authority(cls.home, "clients")
        cls.spawn("etcd", programs / "etcd", "--listen-client-urls=http://127.0.0.1:2379",
                  "--advertise-client-urls=http://127.0.0.1:2379", "--listen-peer-urls=http://127.0.0.1:2380")
        cls.spawn("api", programs / "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379",
                  "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
                  "--tls-cert-file=ca.pem", "--tls-private-key-file=key.pem", "--token-auth-file=users.csv",
                  f"--client-ca-file={cls.clients.ca_file}",
                  "--authorization-mode=RBAC", "--disable-admission-plugins=ServiceAccount",
                  "--service-account-key-file=key.pem", "--service-account-signing-key-file=key.pem",
                  "--service-account-issuer=https://127.0.0.1", "--service-cluster-ip-range=10.0.0.0/24")
        cls.await_peer("the API server is ready", lambda: cls.status_of("/readyz") == 200)
        cls.api("POST", "/api/v1/namespaces", {"metadata": {"name": "etl"}})
        # The rights that docs/engines.md lists.
        cls.api("POST", RBAC + "/roles", {"metadata": {"name": "tablecue"}, "rules": [
            {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create", "get", "delete"]},
            {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]})
        cls.api("POST", RBAC + "/rolebindings", {
            "metadata": {"name": "tablecue"}, "roleRef": {"kind": "Role", "name": "tablecue"},
            "subjects": [{"kind": "User", "name": "tablecue"}]})
        cls.await_peer("the role holds", lambda: cls.status_of(PODS, TOKEN) == 200)
        (cls.home / "admin-token").write_text(ADMIN)
        (cls.home / "kubeconfig").write_text(json.dumps({
            "clusters": [{"name": "c", "cluster": {"server": cls.URL, "certificate-authority": "ca.pem"}}],
            "users": [{"name": "u", "user": {"token": ADMIN}}], "current-context": "x",
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}]}))
        cls.spawn("controllers", programs / "kube-controller-manager", "--kubeconfig=kubeconfig", "--secure-port=0",
                  "--leader-elect=false",
                  "--controllers=resourcequota-controller,statefulset-controller,ttl-after-finished-controller")

    @classmethod
    def status_of(cls, path, token=ADMIN):
        return exchange("GET", cls.URL + path, None, {"Authorization": "Bearer " + token}, cls.context)[0]

    @classmethod
    def api(cls, method, path, body=None):
        patch = {"Content-Type": "application/merge-patch+json"} if method == "PATCH" else {}
        return call(method, cls.URL + path, body, {"Authorization": "Bearer " + ADMIN} | patch, cls.context)

    def keys_for(self, work):
        container = {"name": work, "image": "etl", "args": ["{{job.trigger.table_update.updated_tables}}", 7, True],
                     "env": [{"name": "LIMIT", "value": 10}], "resources": {"limits": {"cpu": 0.5}}}
        return {"namespace": "nowhere" if work == "missing" else "etl", "token_file": str(self.home / "token"),
                "ca_file": str(self.home / "ca.pem"),
                "spec": {"suspend": work == "idle", "template": {"spec": {"containers": [container]}}}}

    def is_start(self, request):
        return request.method == "POST"

    def tokens_of(self, work):
        return [job["metadata"]["name"] for job in self.api("GET", JOBS)["items"]
                if job["spec"]["template"]["spec"]["containers"][0]["name"] == work]

    def document_of(self, token):
        spec = self.api("GET", f"{JOBS}/{token}")["spec"]
        container = spec["template"]["spec"]["containers"][0]
        variables = {each["name"]: each.get("value") for each in container["env"]}
        self.assertEqual((spec["backoffLimit"], container["args"], variables["LIMIT"], variables["TABLECUE_RUN_KEY"]),
                         (0, [f'["{self.name}"]', "7", "true"], "10", token))
        return json.loads(variables["TABLECUE_RUN"])

    def play_worker(self, token, work):
        def conditions(reason, *kinds):
            return [{"type": kind, "status": "True", "reason": reason, "lastTransitionTime": NOW} for kind in kinds]

        status = {"succeed": {"active": 0, "succeeded": 1, "completionTime": NOW,
                              "conditions": conditions("CompletionsReached", "SuccessCriteriaMet", "Complete")},
                  "fail": {"failed": 1, "conditions": conditions("BackoffLimitExceeded", "FailureTarget", "Failed")},
                  "hang": {"active": 1}}
        if work in status:
            self.api("PATCH", f"{JOBS}/{token}/status", {"status": {"startTime": NOW} | status[work]})

    def is_working(self, token):
        return self.api("GET", f"{JOBS}/{token}")["status"].get("active")

    def is_stopped(self, token):
        return self.api("GET", f"{JOBS}/{token}")["metadata"].get("finalizers") == ["foregroundDeletion"]

    def remove(self, token):
        self.api("DELETE", f"{JOBS}/{token}?propagationPolicy=Background")

    def test_a_cancel_waits_for_the_pods(self):
        key = self.begin("hang")
        self.api("POST", PODS, {"metadata": {"name": key, "labels": {"job-name": key}},
                                "spec": {"containers": [{"name": "c", "image": "etl"}]}})
        self.cancel(key)
        wait_until("the Job is being deleted", lambda: self.is_stopped(key))
        self.restart()
        self.shows(key, "was told to stop it")
        self.api("PATCH", f"{JOBS}/{key}", {"metadata": {"finalizers": None}})  # As the garbage collector would.
        self.ends(key, "cancelled")

    def test_a_job_that_completes_just_before_its_deletion_has_succeeded(self):
        def complete_first(forward):
            self.play_worker(key, "succeed")
            answers.append(forward())
            return answers[-1]

        answers, self.is_start = [], lambda request: request.method == "DELETE"
        key = self.begin("hang", url=self.relay(complete_first))
        self.cancel(key)
        self.ends(key, "succeeded")
        self.assertEqual([status for status, _ in answers], [409])

    def test_a_failed_job_waits_for_its_pods(self):
        key = self.begin("hang")
        self.api("POST", PODS, {"metadata": {"name": key, "labels": {"job-name": key}},
                                "spec": {"containers": [{"name": "c", "image": "etl"}]}})
        self.api("PATCH", f"{JOBS}/{key}/status", {"status": {"active": 0}})
        self.shows(key, "makes no Pod")
        self.play_worker(key, "fail")
        self.shows(key, "a Pod of it has not ended")
        self.api("PATCH", f"{PODS}/{key}/status", {"status": {"phase": "Failed"}})
        self.ends(key, "failed", self.FAILURE)

    def test_the_cluster_is_left_to_remove_a_job_whose_end_is_stored(self):
        key = self.begin("hang", token_file=str(self.home / "admin-token"), keep_finished_seconds=30)
        self.assertNotIn("ttlSecondsAfterFinished", self.api("GET", f"{JOBS}/{key}")["spec"])
        self.play_worker(key, "succeed")
        self.ends(key, "succeeded")
        wait_until("it is being deleted", lambda: self.is_stopped(key))
        self.assertEqual(self.api("GET", f"{JOBS}/{key}")["spec"]["ttlSecondsAfterFinished"], 30)

    def test_without_the_right_to_patch_the_daemon_removes_it_unless_its_spec_says_when(self):
        self.start(own=self.job("fail", spec=self.keys_for("fail")["spec"] | {"ttlSecondsAfterFinished": 10**9}),
                   removed=self.job("fail", keep_finished_seconds=1))
        own, removed = keys = [self.is_made(self.fire(job))["key"] for job in ("own", "removed")]
        for key in keys:
            self.play_worker(key, "fail")
            self.ends(key, "failed")
        wait_until("it is gone", lambda: self.status_of(f"{JOBS}/{removed}") == 404)
        self.assertEqual(self.status_of(f"{JOBS}/{own}"), 200)

    def test_a_run_waits_for_a_quota_even_if_its_own_job_fills_it(self):
        def lose_reply(forward):
            answers.append(forward())
            return answers[-1] if len(answers) > 1 else None

        self.api("POST", "/api/v1/namespaces", {"metadata": {"name": "small"}})
        quotas = "/api/v1/namespaces/small/resourcequotas"
        self.api("POST", quotas, {"metadata": {"name": "one"}, "spec": {"hard": {"count/jobs.batch": "1"}}})
        wait_until("the quota is counted", lambda: self.api("GET", quotas + "/one")["status"].get("used"))
        answers, keys = [], {"namespace": "small", "token_file": str(self.home / "admin-token")}
        self.start(first=self.job("idle", url=self.relay(lose_reply), **keys), second=self.job("idle", **keys))
        first = self.is_made(self.fire("first"))["key"]
        self.assertEqual([status for status, _ in answers], [201, 403])
        second = self.fire("second")
        self.shows(second, 'A quota of the namespace "small" in Kubernetes has no room')
        status, warnings = self.check("--connect")
        self.assertEqual((status, "A quota" in warnings), (0, True))
        self.api("DELETE", f"/apis/batch/v1/namespaces/small/jobs/{first}?propagationPolicy=Background")
        self.is_made(second)

    def test_a_client_certificate_is_a_credential_through_a_proxy_too(self):
        job = self.job("succeed", proxy=Proxy(self).url, **self.clients.client_keys("tablecue"))
        del job["run"]["kubernetes"]["token_file"]
        self.start(certified=job)
        key = self.is_made(self.fire("certified"))["key"]
        self.play_worker(key, "succeed")
        self.ends(key, "succeeded")

    def test_check_finds_a_misspelt_field_and_an_untrusted_certificate(self):
        untrusted = self.job("succeed")
        del untrusted["run"]["kubernetes"]["ca_file"]
        self.configure(untrusted=untrusted,
                       misspelt=self.job("succeed", spec=self.keys_for("succeed")["spec"] | {"paralelism": 2}))
        errors = self.check("--connect")[1]
        self.assertRegex(errors, 'job "untrusted": .*certificate')
        self.assertRegex(errors, 'job "misspelt": .*unknown field "spec.paralelism"')

    def test_the_packaged_manifests_give_two_pods_though_none_is_ready(self):
        self.api("POST", "/api/v1/namespaces", {"metadata": {
            "name": "scheduler", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})
        for manifest in MANIFESTS.read_text().split("\n---\n"):
            version, kind = re.search(r"^apiVersion: (\S+)\nkind: (\S+)", manifest, re.MULTILINE).groups()
            url = f"{self.URL}/{'apis' if '/' in version else 'api'}/{version}/namespaces/scheduler/{kind.lower()}s"
            status, reply = exchange("POST", url + "?fieldValidation=Strict", manifest.encode(), {
                "Authorization": "Bearer " + ADMIN, "Content-Type": "application/yaml"}, self.context)
            self.assertEqual(status, 201, reply)
        made = "/api/v1/namespaces/scheduler/"
        wait_until("each node has its Pod and volume", lambda: all(
            len(self.api("GET", made + kind)["items"]) == 2 for kind in ("pods", "persistentvolumeclaims")))
        files = self.api("GET", made + "configmaps/tablecue")["data"]
        (self.folder / "tablecue.yaml").write_text(files["tablecue.yaml"])
        status, warnings = self.check("--offline")
        self.assertEqual(status, 0, warnings)


if __name__ == "__main__":
    unittest.main()
