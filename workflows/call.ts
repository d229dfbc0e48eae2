// Runs inside users' own workflows, whose histories replay it: guard a change in its commands with `patched`.
import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  condition,
  defineSignal,
  patched,
  proxyActivities,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { filePartsIn } from '../src/files/parts.ts';
import {
  CALL_BYTES,
  type CallActivities,
  type CallName,
  type CallState,
  type Completed,
  closedSignal,
} from '../src/protocol/calls.ts';

export interface CallOptions {
  /** Names the call within its workflow, also across continue-as-new and a reset. One key is one run. */
  key: string;
  /** If the call is cancelled, also undo what it has written. */
  undoIfCancelled?: boolean;
}

const KEY = /^[\x20-\x7e]{1,200}$/;

/** The signal is sent once. A workflow that had ended by then, and was reset later, would wait for ever. */
const LOOK_AGAIN = '1 day';

// Each is a few statements in Postgres. They are tried for as long as that is down.
const activities = proxyActivities<CallActivities>({
  startToCloseTimeout: '30s',
  retry: { initialInterval: '200ms', maximumInterval: '10s' },
});

/** The sandbox gives each workflow execution its own. */
const usedKeys = new Set<string>();

/** Starts a run, and sleeps until Postgres says that it is over. Throws unless it has completed. */
export async function call(name: CallName, { key, undoIfCancelled, ...options }: CallOptions): Promise<Completed> {
  const scope = CancellationScope.current();
  if (scope.consideredCancelled) await scope.cancelRequested;
  checkCall(name, key, options);
  usedKeys.add(key);

  let woken = false;
  setHandler(defineSignal(closedSignal(key)), () => {
    woken = true;
  });
  const { workflowId, firstExecutionRunId } = workflowInfo();
  const sent: object = JSON.parse(JSON.stringify(options, spellingOutNaN));
  let state = await ask(() => activities.belayStartCall({ workflowId, firstExecutionRunId, key }, name, sent));
  const { runId } = state;

  async function untilClosed(): Promise<void> {
    while (state.status === 'running') {
      await condition(() => woken, LOOK_AGAIN);
      woken = false;
      state = await ask(() => activities.belayReadCall(runId));
    }
  }
  try {
    await untilClosed();
  } catch (error) {
    if (!scope.consideredCancelled) throw error;
  }

  // A run that completes before the cancel reaches it has made its writes, and the caller must not think otherwise.
  if (scope.consideredCancelled && (state.status === 'running' || undoIfCancelled)) {
    state = await ask(() => activities.belayCancelCall(runId, { undo: undoIfCancelled === true }));
    await CancellationScope.nonCancellable(untilClosed);
    if (state.status !== 'completed' || undoIfCancelled) await scope.cancelRequested;
  }
  return completedOrThrow(state);
}

/** JSON would make null of a failed sum, which stands for a field that was left out. As text, it is refused. */
function spellingOutNaN(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const isLost = this[key] instanceof Date ? value === null : typeof value === 'number' && !Number.isFinite(value);
  return isLost ? String(this[key]) : value;
}

function checkCall(name: CallName, key: unknown, options: object): void {
  if (typeof key !== 'string' || !KEY.test(key)) {
    throw ApplicationFailure.nonRetryable(`${name} needs a key of 1 to 200 ASCII characters.`, 'invalid_request');
  }
  // In a loop, the second call would get the result of the first, and its writes would be left out in silence.
  if (usedKeys.has(key)) {
    throw ApplicationFailure.nonRetryable(`This workflow has used the key "${key}" already.`, 'id_conflict');
  }
  const file = filePartsIn(options).find(({ id }) => !id);
  if (file && patched('belay-no-file-in-history')) {
    const problem = `${file.path}: A file would stay in Temporal's history. Pass its key, and let a tool return the file.`;
    throw ApplicationFailure.nonRetryable(problem, 'invalid_request');
  }
  const bytes = new TextEncoder().encode(JSON.stringify(options)).length;
  if (bytes > CALL_BYTES) {
    const problem = `The argument of ${name} is ${bytes} bytes, over the limit of ${CALL_BYTES}.`;
    throw ApplicationFailure.nonRetryable(problem, 'too_large');
  }
}

/** Not cancellable: an abandoned start could leave a run that nobody cancels. */
async function ask(activity: () => Promise<CallState>): Promise<CallState> {
  try {
    return await CancellationScope.nonCancellable(activity);
  } catch (error) {
    throw error instanceof ActivityFailure && error.cause instanceof ApplicationFailure ? error.cause : error;
  }
}

function completedOrThrow(state: CallState): Completed {
  if (state.status === 'completed') return state;
  const { runId, status, error, writes } = state as Extract<CallState, { error: unknown }>;
  throw ApplicationFailure.nonRetryable(error.message, error.code, { runId, status, fix: error.fix, writes });
}
