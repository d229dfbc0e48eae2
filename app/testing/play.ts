import { play } from '../../chaos/drill/play.ts';
import type { Scenario } from '../../chaos/drill/scenario.ts';
import { entriesOf } from '../../chaos/drill/trace.ts';
import { compileRules } from '../../chaos/rules/compile.ts';
import type { RuleSource } from '../../chaos/rules/rule.ts';
import { insertDrill } from '../../runtime/store/runs/drills.ts';
import { createClient } from '../../src/api/client.ts';
import type { Review, Run, StartRun, TraceEntry } from '../../src/api/resources.ts';
import { Transport } from '../../src/api/transport.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { DAY_MS, MINUTE_MS } from '../../src/time/duration.ts';
import type { Dev } from '../local/dev.ts';

export interface PlayOptions extends StartRun, Pick<Scenario, 'reviews' | 'replies' | 'events' | 'undo'> {
  /** As a rule file has them. With them or with `events`, the run has business keys, totals and memory of its own. */
  faults?: readonly RuleSource[];
}

export interface PlayedRun {
  run: Run;
  reviews: Review[];
  trace: TraceEntry[];
  /** The ids of the rules that have fired so far, once for each time. */
  fired: string[];
}

const DEADLINE_MS = 2 * MINUTE_MS;
/** Long enough that `passTime` cannot expire the drill, which would cancel its runs. */
const FOR_EVER_MS = 1000 * 365 * DAY_MS;

export async function playLocally(
  dev: Dev,
  { reviews, replies, events, undo, faults, ...start }: PlayOptions,
): Promise<PlayedRun> {
  const client = createClient(dev.access);
  const { id: runId } =
    faults || events ? await startInDrill(dev, start, faults ?? []) : await client.runs.start(start);
  const scenario = { input: start.input, reviews, replies, events, undo };
  const { timedOut, run, reviews: asked, trace } = await play(client, { runId, scenario, deadlineMs: DEADLINE_MS });
  if (timedOut) {
    throw new BelayError('call_timeout', `Run ${runId} is still ${run.status} after ${DEADLINE_MS} ms.`, {
      fix: 'Look for a call that hangs.',
    });
  }
  return { run, reviews: asked, trace, fired: entriesOf(trace, 'fault').map(({ data }) => data.rule) };
}

async function startInDrill(
  { runtime, access }: Dev,
  { flow, ...start }: StartRun,
  rules: readonly RuleSource[],
): Promise<{ id: string }> {
  const deadly = compileRules(rules, runtime.catalog.faults).find(({ fault }) => fault.kills);
  if (deadly) {
    throw new BelayError('invalid_usage', `The fault "${deadly.fault.name}" would kill the test's own process.`, {
      fix: 'Use it in a case file or a drill, whose workers are processes of their own.',
    });
  }
  const drill = await insertDrill(runtime.db, {
    name: flow,
    flow,
    seed: 1,
    startedBy: 'dev',
    expiresInMs: FOR_EVER_MS,
  });
  return new Transport(access).post(`drills/${drill.id}/runs`, { ...start, number: 1, rules });
}
