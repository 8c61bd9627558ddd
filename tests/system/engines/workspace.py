"""A stand-in for a Databricks workspace. databricks_test.py holds it to the requests of databricks-sdk."""

import base64
import re
import threading
import urllib.parse

JOB_ID = 2**53 + 1  # A double cannot hold it.
TOKEN = "dapi-0123456789"
CLIENT = {"client_id": "robot", "client_secret": "dose-0123456789"}
START = "/api/2.2/jobs/run-now"


def error(status, code, message):
    return status, {"error_code": code, "message": message}


class Workspace:
    def __init__(self):
        self.requests = []
        self.runs = {}  # By id.
        self.tokens = {TOKEN}
        self.logins = 0
        self.obeys_cancel = True
        # Takes a request and what would answer it, and gives the reply.
        self.meddle = lambda request, answer: answer()
        self._ids = {}  # By idempotency token.
        self._lock = threading.Lock()

    def __call__(self, request):
        self.requests.append(request)
        return self.meddle(request, lambda: self._answer(request))

    def sent_to(self, path):
        return [request for request in self.requests if request.path.partition("?")[0].endswith(path)]

    def run_of(self, token):
        return self.runs[self._ids[token]]

    def end(self, token, result, stage="TERMINATED"):
        self.run_of(token)["state"] = {"life_cycle_state": stage, "result_state": result, "state_message": "Said so"}

    def _answer(self, request):
        path, _, query = request.path.partition("?")
        arguments = dict(urllib.parse.parse_qsl(query))
        scheme, _, credential = request.headers.get("authorization", "").partition(" ")
        with self._lock:
            if request.method == "POST" and re.fullmatch("/oidc(/accounts/[^/]+)?/v1/token", path):
                return self._log_in(base64.b64decode(credential).decode())
            if scheme != "Bearer" or credential not in self.tokens:
                return error(401, "UNAUTHENTICATED", f"Invalid access token {credential}")
            match request.method, path.removeprefix("/api/2.2/jobs/"):
                case "POST", "run-now":
                    return self._with_job(request.json["job_id"], lambda: self._run_now(request.json))
                case "GET", "get":
                    return self._with_job(int(arguments["job_id"]), lambda: (200, {"job_id": JOB_ID, "settings": {}}))
                case "GET", "runs/get":
                    return self._with_run(int(arguments["run_id"]), lambda run: run)
                case "POST", "runs/cancel":
                    return self._with_run(request.json["run_id"], self._cancel)
        return error(404, "ENDPOINT_NOT_FOUND", f"No API found for {path}")

    def _log_in(self, pair):
        if pair != ":".join(CLIENT.values()):
            return 401, {"error": "invalid_client"}
        self.logins += 1
        token = f"oauth-token-{self.logins}"
        self.tokens.add(token)
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": 3600}

    @staticmethod
    def _with_job(job_id, answer):
        return answer() if job_id == JOB_ID else error(400, "INVALID_PARAMETER_VALUE", f"Job {job_id} does not exist.")

    def _with_run(self, run_id, answer):
        if run_id not in self.runs:
            return error(400, "INVALID_PARAMETER_VALUE", f"Run {run_id} does not exist.")
        return 200, answer(self.runs[run_id])

    def _run_now(self, body):
        token, parameters = body["idempotency_token"], body.get("job_parameters", {})
        if len(token) > 64 or not all(isinstance(value, str) for value in parameters.values()):
            return error(400, "INVALID_PARAMETER_VALUE", "Bad token or parameters")
        if token not in self._ids:
            run_id = self._ids[token] = 2**60 + len(self._ids)
            self.runs[run_id] = {"run_id": run_id, "run_page_url": f"https://workspace.invalid/run/{run_id}",
                                 "state": {"life_cycle_state": "RUNNING"},
                                 "job_parameters": [{"name": name, "value": parameters[name]} for name in parameters]}
        return self._with_run(self._ids[token], lambda run: {"run_id": run["run_id"]})

    def _cancel(self, run):
        if run["state"]["life_cycle_state"] == "RUNNING":
            ended = {"life_cycle_state": "TERMINATED", "result_state": "CANCELED"}
            run["state"] = ended if self.obeys_cancel else {"life_cycle_state": "TERMINATING"}
        return {}
