import {
  ApplicationFailure, CancellationScope, makeContinueAsNewFunc, proxyActivities, sleep,
} from "@temporalio/workflow";

export async function succeed(run) {
  return run.key;
}

export async function fail() {
  throw ApplicationFailure.nonRetryable("out of cheese");
}

export async function hang() {
  await sleep("1 hour");
}

export async function stubborn() {
  await CancellationScope.nonCancellable(hang);
}

export async function continues() {
  await makeContinueAsNewFunc({ workflowType: "fail" })();
}

// The workflow ends without waiting for its activity.
const cancellationType = "TRY_CANCEL";

export async function beats(run) {
  await proxyActivities({ startToCloseTimeout: "1 hour", heartbeatTimeout: "5 s", cancellationType }).work(run.key);
}

export async function deaf(run) {
  await proxyActivities({ startToCloseTimeout: "1 hour", cancellationType }).work(run.key);
}
