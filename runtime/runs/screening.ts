import { actorOf } from '../../policies/access.ts';
import { EVERY_ROLE, holdsRole } from '../../policies/permissions.ts';
import { holdsContent } from '../../policies/visibility/fields.ts';
import { type Held, Screen } from '../../policies/visibility/screen.ts';
import type { Caller } from '../../src/api/identity.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { summaryOfCall } from '../../src/record/outside.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import type { Runtime } from '../runtime.ts';
import { isAnyForeign } from '../store/access/tenants.ts';

/** Each request has a caller object of its own. */
const screenedFor = new WeakSet<Caller>();

export function hasScreened(caller: Caller): boolean {
  return screenedFor.has(caller);
}

/** Resources as this caller may see them. Everything that leaves the API with users' data in it passes through here. */
export async function screenAll<Resource>(
  runtime: Runtime,
  caller: Caller,
  resources: Resource[],
  runIdOf: (resource: Resource) => string,
): Promise<Resource[]> {
  screenedFor.add(caller);
  if (caller.tenant !== undefined && (await isAnyForeign(runtime.db, caller.tenant, resources.map(runIdOf))))
    throw new BelayError('internal_error', "An answer was not narrowed to its reader's tenant.");
  if (holdsRole(caller, EVERY_ROLE)) return screenOfEveryRole(runtime, caller).show(resources);
  // Most of a page of runs has nothing to hide, and making a screen takes all that a run has read.
  const screens = await screensOf(runtime, caller, [...new Set(resources.filter(holdsContent).map(runIdOf))]);
  return resources.flatMap((resource) =>
    holdsContent(resource) ? (screens.get(runIdOf(resource))?.show(resource) ?? []) : [resource],
  );
}

/** It is good until the run reads or writes again. Undefined if the run is gone. */
export async function screenOf(runtime: Runtime, caller: Caller, runId: string): Promise<Screen | undefined> {
  if (holdsRole(caller, EVERY_ROLE)) return screenOfEveryRole(runtime, caller);
  return (await screensOf(runtime, caller, [runId])).get(runId);
}

function screenOfEveryRole({ policy }: Runtime, caller: Caller): Screen {
  const viewer = { actor: actorOf(caller), runInput: null, subject: null };
  return new Screen(policy, viewer, { held: [], redactsText: false });
}

async function screensOf({ db, policy }: Runtime, caller: Caller, ids: string[]): Promise<Map<string, Screen>> {
  const reader = actorOf(caller);
  const governed = [...policy.data.keys()];
  const [runs, held] = await Promise.all([
    db.rows<RunRow>(
      'SELECT id, flow, actor, input, subject, started_by, proposed_in, conversation FROM belay.runs WHERE id = ANY($1)',
      [ids],
    ),
    governed.length === 0 ? [] : db.rows<Held & { runId: string }>(HELD, [ids, governed]),
  ]);
  return new Map(
    runs.map((run) => {
      // Whoever started a run speaks for its actor, and has to be able to read its answer.
      const isStarter = run.startedBy === caller.name;
      const actor = isStarter ? { ...run.actor, roles: [...run.actor.roles, ...caller.roles] } : reader;
      const terms = {
        held: held.filter(({ runId }) => [run.id, run.proposedIn, run.conversation].includes(runId)),
        redactsText: !isStarter,
        call: isStarter ? undefined : summaryOfCall(run),
      };
      return [run.id, new Screen(policy, { actor, runInput: run.input, subject: run.subject }, terms)];
    }),
  );
}

/** A plan can hold what was read in the run that proposed it. */
const RUNS =
  'ANY($1::text[] || ARRAY(SELECT proposed_in FROM belay.runs WHERE id = ANY($1) AND proposed_in IS NOT NULL))';
const HELD = `
  SELECT run_id, name, result, before FROM belay.actions WHERE run_id = ${RUNS} AND name = ANY($2)
  UNION ALL
  SELECT run_id, name, NULL, denied_on FROM belay.actions WHERE run_id = ${RUNS} AND denied_on IS NOT NULL
  UNION ALL
  SELECT run_id, data ->> 'name', data -> 'output', NULL FROM belay.journal
  WHERE run_id = ${RUNS} AND kind = 'call-result' AND data ->> 'name' = ANY($2)
    AND data -> 'actionId' IS NULL AND data -> 'proposed' IS NULL AND data -> 'merged' IS NULL
  -- An outside agent's call can hold what was sent with it, and what its conversation has read or written.
  UNION ALL
  SELECT run_id, line ->> 'name', line -> 'result', NULL FROM belay.journal, json_array_elements(data -> 'conversation') AS line
  WHERE run_id = ANY($1) AND kind = 'conversation' AND line ->> 'name' = ANY($2)
  UNION ALL
  SELECT conversation, input ->> 'name', CASE WHEN input ->> 'kind' = 'tool' THEN output ELSE output -> 'result' END, NULL FROM belay.runs
  WHERE conversation = ANY(ARRAY(SELECT conversation FROM belay.runs WHERE id = ANY($1) AND conversation IS NOT NULL))
    AND status = 'completed' AND input ->> 'name' = ANY($2)`;
