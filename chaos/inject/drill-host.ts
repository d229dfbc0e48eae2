// What the injection of one drill run needs from Postgres.
import { viewerOf, visibleResult } from '../../policies/visibility/views.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { json } from '../../runtime/store/database/database.ts';
import { lockNames } from '../../runtime/store/database/locks.ts';
import { hasOpenCue } from '../../runtime/store/runs/cues.ts';
import { addFits, insertVisit, isArmed } from '../../runtime/store/runs/drills.ts';
import { RUN_PLACE, readMessages } from '../../runtime/store/runs/inbox.ts';
import { append } from '../../runtime/store/runs/journal.ts';
import { contextOf } from '../../runtime/store/runs/runs.ts';
import type { Site } from '../../src/define/fault.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { reachOf } from '../../src/memory/reach.ts';
import { namedValues } from '../../src/memory/statements.ts';
import { type Entry, entry } from '../../src/record/entries.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { asText, type Json, toJson } from '../../src/values/json.ts';
import { redact } from '../../src/values/secrets.ts';
import { clip } from '../../src/values/text.ts';
import { partsOf } from '../faults/replies.ts';
import { compileOnce } from '../rules/compile.ts';
import type { Match } from '../rules/schedule.ts';
import type { Firing, Host } from './injection.ts';
import { pointOf } from './points.ts';

export type DrillRun = RunRow & { drillId: string; trial: NonNullable<RunRow['trial']>; seed: number };

const KEPT_CHARS = 100_000;

export function drillHost(runtime: Runtime, run: DrillRun): Host {
  const { db } = runtime;
  return {
    seed: run.seed,
    number: run.trial.number,
    survey: run.trial.survey,
    points: run.trial.points && {
      fitting: compileOnce(run.trial.points.fitting, runtime.catalog.faults),
      async note(visit) {
        const seq = await insertVisit(db, run.id, visit);
        return (fits) => addFits(db, seq, fits);
      },
    },
    async facts(_site, read) {
      const messages = read.has('input_prompt') ? await readMessages(db, run.id, 0) : [];
      return {
        flow: run.flow,
        input_prompt: [asText(run.input), ...messages.map(({ data }) => data.text)].join('\n'),
        memory_variables: read.has('memory_variables') ? await memoryVariables(runtime, run) : {},
      };
    },
    // In a transaction of its own. If a kill rolled its own record back, it would fire again on every replacement worker.
    recordMatches: (choose) =>
      db.transaction(async (tx) => {
        if (!(await isArmed(tx, run.drillId))) return [];
        await lockNames(tx, [`faults/${run.id}`]);
        const { matches, firings } = choose(
          await tx.rows<Match>('SELECT * FROM belay.fault_matches WHERE run_id = $1', [run.id]),
        );
        await tx.rows(
          `INSERT INTO belay.fault_matches
           SELECT $1, m.* FROM json_to_recordset($2) AS m (rule text, place text, outcome text)`,
          [run.id, json(matches)],
        );
        if (firings.length > 0) await append(tx, run.id, ...firings.map((firing) => faultEntry(runtime, run, firing)));
        return firings;
      }),
    hasOpenCue: async (rule) => (await hasOpenCue(db, run.id, rule)) && isArmed(db, run.drillId),
    async checkArmed() {
      if (!(await isArmed(db, run.drillId))) throw new BelayError('drill_ended', 'The drill has ended.');
    },
  };
}

async function memoryVariables({ db, catalog }: Runtime, run: RunRow): Promise<Record<string, Json>> {
  const values: Record<string, Json> = {};
  for (const { kind, spec } of catalog.definitions) {
    if (kind !== 'tool' || !spec.memory) continue;
    try {
      Object.assign(values, await namedValues(db, reachOf(spec.memory, contextOf(run), run)));
    } catch (error) {
      // This run has no scope in that memory.
      if (!(error instanceof BelayError) || error.code === 'unavailable') throw error;
    }
  }
  return values;
}

function faultEntry(runtime: Runtime, run: RunRow, { rule, site, call, output }: Firing): Entry {
  const [strand = '', visit, turn = 0, position = 0] = site.place.split('/');
  const place = /^\d+$/.test(visit ?? '')
    ? { strand, visit: Number(visit), turn: Number(turn), call: Number(position) }
    : RUN_PLACE;
  const summary = {
    rule: rule.id,
    target: rule.target,
    fault: rule.fault.name,
    call,
    detail: detailOf(site),
    point: pointOf(site),
  };
  const evidence = rule.isSevere && { ...seenAt(runtime, run, site, output), stack: new Error('Injected here').stack };
  return entry(
    place,
    'fault',
    { ...summary, lingersMs: rule.fault.lingersMs?.(rule.params), ...evidence },
    `${rule.id}/${call}`,
  );
}

function detailOf(site: Site): string | undefined {
  if (site.kind === 'model') return site.model;
  if (site.kind === 'point') return site.point;
  if (site.kind === 'guard') return site.guard;
  return site.kind === 'message' ? site.to : 'name' in site ? site.name : undefined;
}

/** A raw reply has not been filtered yet, and the trace must show no more of it than the run could have seen. */
function seenAt({ policy }: Runtime, run: RunRow, site: Site, output: unknown): { input?: Json; output?: Json } {
  const kept = (value: unknown): Json | undefined => {
    if (value === undefined) return undefined;
    const text = asText(value);
    return text.length > KEPT_CHARS ? clip(text, KEPT_CHARS) : toJson(value, 'The value');
  };
  try {
    if (site.kind === 'model') return { input: kept(site.request.prompt), output: kept(output && partsOf(output)) };
    if (!('input' in site) || output === undefined)
      return { input: 'input' in site ? site.input : undefined, output: kept(redact(output)) };
    return {
      input: site.input,
      output: kept(visibleResult(policy, viewerOf(run), site.name, toJson(output, 'The reply'))),
    };
  } catch (error) {
    return { output: describeError(error) };
  }
}
