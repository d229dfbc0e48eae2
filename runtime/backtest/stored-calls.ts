import { enforcedIn } from '../../policies/watching.ts';
import type { ActionStatus } from '../../src/api/resources.ts';
import type { WatchedReason } from '../../src/api/watching.ts';
import { agentOf } from '../../src/define/steps.ts';
import { BelayError, type Failure } from '../../src/errors/errors.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import type { EntryData, EntryKind, Place } from '../../src/record/entries.ts';
import { payloadOf } from '../../src/record/message.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { after } from '../../src/time/duration.ts';
import { suggest } from '../../src/values/text.ts';
import { SOURCE_CHECKS } from '../gate/sources.ts';
import { judgedInput } from '../gate/values.ts';
import { checkStepInput } from '../runs/start.ts';
import type { Deployment } from '../runtime.ts';
import type { Queryable } from '../store/database/database.ts';
import { readKinds, type StoredEntry } from '../store/runs/journal.ts';
import { type PastWrite, pastRuns, pastWrites, type RunSelection } from '../store/runs/past-runs.ts';
import { type Outcome, type PastCall, type Recorded, readArguments } from './past-call.ts';

const POLICY_DENIALS = ['rule_denied', 'not_allowed', 'read_only'];
const NO_EFFECT: ActionStatus[] = ['duplicate', 'rejected', 'expired', 'cancelled', 'refused', 'undone'];
const KINDS: EntryKind[] = ['message', 'model-reply', 'call-result', 'output', 'review-opened', 'verdict', 'end'];

/** The writes of stored runs in the order of the ledger, since totals span runs; then each run's reads and messages. */
export async function* storedCalls(
  db: Queryable,
  deployment: Deployment,
  selection: RunSelection,
): AsyncGenerator<PastCall> {
  const flows = [...deployment.catalog.allFlows.keys()];
  if (selection.flow !== undefined && !flows.includes(selection.flow)) {
    throw new BelayError('invalid_usage', `There is no flow "${selection.flow}". ${suggest(selection.flow, flows)}`);
  }
  const { totals } = deployment.policy;
  const reachMs = Math.max(0, ...totals.map(({ windowMs }) => windowMs ?? Infinity));
  const since = selection.since && Number.isFinite(reachMs) ? after(selection.since, -reachMs) : undefined;
  const counted = { names: totals.flatMap(({ on }) => on), since };
  for await (const write of pastWrites(db, selection, counted)) {
    if (write.isSelected || write.status !== 'denied') yield callOfWrite(deployment, write);
  }
  for await (const run of pastRuns(db, selection))
    yield* callsOfRun(deployment, run, await readKinds(db, run.id, KINDS));
}

function isPolicyDenial(error: Failure | undefined): boolean {
  return error !== undefined && POLICY_DENIALS.includes(error.code);
}

/** A backtest enforces everything, so what was only watched counts as what it would have been. */
function ifEnforced<Given extends Outcome>(outcome: Given, watched: WatchedReason[] = []): Given | 'denied' | 'held' {
  if (outcome === 'denied' || watched.length === 0) return outcome;
  return watched.some(({ verdict }) => verdict === 'deny') ? 'denied' : 'held';
}

function callOfWrite({ catalog }: Deployment, write: PastWrite): PastCall {
  const { run, name, agent, verdict, status } = write;
  const spec = catalog.find(run.flow, 'action', name)?.spec;
  const outcome = verdict.status === 'denied' ? 'denied' : verdict.status === 'in_review' ? 'held' : 'passed';
  const { reasons: watched = [] } = verdict.watched ?? {};
  const fired = enforcedIn([verdict]);
  const isGuard = (id: string): boolean =>
    Object.hasOwn(spec?.guards ?? {}, id) || Object.values<string>(SOURCE_CHECKS).includes(id);
  const guardFired = fired.some(isGuard);
  let apartFromPolicy: Outcome = 'passed';
  // A guard's answer is not kept when a rule's denial overrides it, and an allow-list denies before any guard is asked.
  const guardsUnheard = verdict.error?.code !== 'rule_denied' && Object.keys(spec?.guards ?? {}).length > 0;
  if (isPolicyDenial(verdict.error)) apartFromPolicy = guardFired || guardsUnheard ? 'unjudged' : 'passed';
  else if (outcome === 'denied' || guardFired || fired.length === 0) apartFromPolicy = outcome;
  apartFromPolicy = ifEnforced(
    apartFromPolicy,
    watched.filter(({ code }) => isGuard(code)),
  );

  // The ledger keeps no snapshot of a write that it denied or found to be a repeat.
  const isLost = write.before === null && spec?.snapshot && ['denied', 'duplicate'].includes(verdict.status);
  return {
    ...{ where: `run ${run.id}`, run, agent, kind: 'action', name, atMs: write.createdAt.getTime() },
    input: judgedInput({ input: verdict.input ?? write.input, parsed: write.parsed }),
    before: isLost ? undefined : write.before,
    // 0 is also what is stored when no rule had the model asked.
    confidence: write.confidence || undefined,
    recorded: {
      ...{
        outcome: ifEnforced(outcome, watched),
        apartFromPolicy,
        isRepeat: status === 'duplicate',
        isBackground: !write.isSelected,
      },
      leftNoEffect: NO_EFFECT.includes(status) || (status === 'denied' && outcome !== 'denied'),
    },
  };
}

async function* callsOfRun(deployment: Deployment, run: RunRow, entries: StoredEntry[]): AsyncGenerator<PastCall> {
  const { catalog } = deployment;
  const keyOf = (kind: EntryKind, { strand, visit, turn, call }: Place): string =>
    [kind, strand, visit, turn, call].join('/');
  const byPlace = new Map(entries.toReversed().map((stored) => [keyOf(stored.kind, stored), stored]));
  const find = <Kind extends EntryKind>(kind: Kind, place: Place): EntryData[Kind] | undefined =>
    byPlace.get(keyOf(kind, place))?.data as EntryData[Kind] | undefined;
  const recordedAt = (place: Place, error: Failure | undefined): Recorded => {
    const isHeld = find('review-opened', place)?.kind === 'approval';
    const outcome = isHeld ? 'held' : isPolicyDenial(error) ? 'denied' : 'passed';
    return { outcome: ifEnforced(outcome, find('verdict', place)?.watched?.reasons), apartFromPolicy: 'passed' };
  };

  for (const stored of entries) {
    const received = find('message', { ...stored, turn: 0, call: 0 })?.message;
    const step = received && catalog.step(run.flow, received.to);
    const agent = agentOf(step)?.name;
    if (!received || !agent) continue;
    const origin = { where: `run ${run.id}`, run, agent };

    if (stored.kind === 'model-reply') {
      for (const [call, part] of stored.data.parts.filter((item) => item.type === 'tool-call').entries()) {
        const place = { ...stored, call };
        const result = find('call-result', place);
        // A called agent's failure is no verdict on its call.
        const error = result?.ok === false && !result.branch ? result.error : undefined;
        const recorded = recordedAt(place, error);
        const metTheGate = (result?.policy ?? result?.branch) !== undefined || recorded.outcome !== 'passed';
        // A proposal that the allow-list refused is the one write that has no row in the ledger.
        const isInLedger = result?.actionId || (!result && !catalog.find(run.flow, 'tool', part.name));
        if (metTheGate && !isInLedger)
          yield { ...origin, ...(await readArguments(deployment, run.flow, part)), recorded };
      }
    } else if (stored.kind === 'output' && !stored.data.resolvedBy) {
      // The list that each() gathers is no agent's message. Its branches have their own.
      if (step !== agentOf(step) && stored.strand === MAIN_STRAND) continue;
      const ending = find('end', stored);
      const recorded = recordedAt(stored, ending?.status === 'rejected' ? ending.error : undefined);
      const parsed = await checkStepInput(agentOf(step), payloadOf(received));
      const input = parsed.ok ? parsed.value.json : received.payload;
      const { output, confidence } = stored.data;
      yield { ...origin, kind: 'agent', name: agent, input, output, confidence, recorded };
    }
  }
}
