// Whether a token can play some scenarios. It is asked before any run starts, since a run's writes are real.

import { holdsRole } from '../../policies/permissions.ts';
import { type ClientOptions, createClient } from '../../src/api/client.ts';
import type { DrillSetting, PossibleReview } from '../../src/api/drill-workers.ts';
import { APPROVAL_DECISIONS, type Identity, type Permission } from '../../src/api/resources.ts';
import { Transport } from '../../src/api/transport.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { shellWord } from '../../src/values/text.ts';
import type { Scenario, ScriptedReview } from './scenario.ts';

/** Throws if the token lacks anything, with the command that makes one that does not. */
export async function checkDeployment(
  target: ClientOptions,
  scenarios: readonly Scenario[],
): Promise<DrillSetting & { me: Identity }> {
  const [me, setting] = await Promise.all([
    createClient(target).me(),
    new Transport(target).get<DrillSetting>('drills/setting').catch((error: unknown): DrillSetting => {
      // The token may not read it, which is said below, or the API is of a release that has no such route.
      if (error instanceof BelayError && ['forbidden', 'not_found'].includes(error.code))
        return { workers: [], reviews: [] };
      throw error;
    }),
  ]);
  requireFitToken(me, scenarios, setting.reviews);
  return { ...setting, me };
}

export function requireFitToken(me: Identity, scenarios: readonly Scenario[], reviews: PossibleReview[]): void {
  const permissions = permissionsFor(scenarios);
  const lines = scenarios.flatMap(({ reviews: script = [] }) => script);
  const unmet = lines
    .map((line) => reviewsFor(typeof line === 'string' ? { decision: line } : line, reviews))
    .filter((possible) => possible.length > 0 && !possible.some(({ by }) => by === undefined || holdsRole(me, by)));
  const roles = [...new Set(unmet.flatMap(likelyRoles))];
  const lacks = [
    ...(me.tenant === undefined ? [] : [`It is bound to the tenant "${me.tenant}", and a drill's token to none.`]),
    ...(me.agent !== undefined && lines.length > 0 ? ["It is an agent's, and so decides no review."] : []),
    ...permissions
      .filter(([permission]) => !me.permissions.includes(permission))
      .map(([permission, why]) => `It lacks the permission "${permission}", to ${why}.`),
    ...roles.map((role) => `It lacks the role "${role}", to give the scripted decisions.`),
  ];
  if (lacks.length === 0) return;

  const flags = [...new Set([...me.roles, ...roles])].map((role) => `--role ${shellWord(role)} `).join('');
  const can = permissions.map(([permission]) => permission).join(',');
  const command = `export BELAY_TOKEN=$(belay token create --name drills ${flags}--can ${can})`;
  throw new BelayError('forbidden', `No run was started: the token of "${me.name}" will not do. ${lacks.join(' ')}`, {
    fix: `With the deployment's DATABASE_URL set, make one that will: ${command}`,
  });
}

function permissionsFor(scenarios: readonly Scenario[]): [Permission, why: string][] {
  const needs: [Permission, string, boolean][] = [
    ['drill', 'start a drill', true],
    // A review that it could not see would be taken for a run that has stopped with nothing flagged.
    ['read', 'see every review that a run opens', true],
    ['impersonate', 'start a run for the actor that an input names', scenarios.some(({ actor }) => actor)],
    ['undo', 'play an input with "undo"', scenarios.some(({ undo }) => undo)],
  ];
  return needs.filter(([, , isNeeded]) => isNeeded).map(([permission, why]) => [permission, why]);
}

/** The reviews that a scripted decision may be meant for. None if its `on` names a guard or an error. */
function reviewsFor({ on, decision }: ScriptedReview, reviews: PossibleReview[]): PossibleReview[] {
  const ofRule = reviews.filter(({ rule }) => rule !== undefined && rule === on);
  if (ofRule.length > 0) return ofRule;
  const fitsApproval = (APPROVAL_DECISIONS as readonly string[]).includes(decision);
  return reviews.filter(
    ({ names }) => (on === undefined || names.includes(on)) && (fitsApproval || names.includes('escalation')),
  );
}

/** The role for escalations is often `operator`, which is too much to ask for where a rule's own role may do. */
function likelyRoles(possible: PossibleReview[]): string[] {
  const ofRules = possible.filter(({ rule }) => rule !== undefined);
  return (ofRules.length > 0 ? ofRules : possible).flatMap(({ by }) => by ?? []);
}
