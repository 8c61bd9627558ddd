import { ApplicationFailure, CancellationScope, makeContinueAsNewFunc, sleep } from "@temporalio/workflow";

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
