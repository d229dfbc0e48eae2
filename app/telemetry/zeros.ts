// Prometheus takes a rate from the difference between two samples. A series that first appears at 1 has no sample before
// it, so the first failure or denial after each start would show as none. These series therefore begin at 0.
import type { Policy } from '../../policies/policy.ts';
import { SOURCE_CHECKS } from '../../runtime/gate/sources.ts';
import type { Deployment } from '../../runtime/runtime.ts';
import { APPROVAL_DECISIONS, type DecisionName, REVIEW_KINDS, type ReviewKind } from '../../src/api/resources.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import type { Flow } from '../../src/define/flow.ts';
import { agentsIn } from '../../src/define/steps.ts';
import { errorCodes } from '../../src/errors/codes.ts';
import { modelName } from '../../src/models/model.ts';
import { outsideAgentOf } from '../../src/record/outside.ts';
import type { Instruments } from './counters.ts';

const ENDINGS = ['completed', 'rejected', 'failed', 'cancelled'];
const UNDECIDED = ['expired', 'superseded', 'cancelled'];
const DECISIONS: Record<ReviewKind, readonly DecisionName[]> = {
  approval: APPROVAL_DECISIONS,
  escalation: ['answer', 'resolve', 'retry', 'reject'],
  unknown_outcome: ['applied', 'not_applied'],
  undo_failed: ['retry', 'resolve'],
  audit: ['correct', 'incorrect'],
};
const CALL_OUTCOMES = {
  read: ['ok', 'refused', 'failed', 'denied', 'invalid'],
  write: ['ok', 'refused', 'failed', 'denied', 'invalid', 'unknown'],
  undo: ['ok', 'refused', 'failed', 'unknown'],
};
const MODEL_OUTCOMES = ['ok', ...Object.keys(errorCodes).filter((code) => code.startsWith('model_'))];

/** Covers what the config and the policy name, for live runs. */
export function startAtZero(meters: Instruments, { catalog, policy }: Pick<Deployment, 'catalog' | 'policy'>): void {
  for (const kind of REVIEW_KINDS) meters.reviewSeconds.zero({ kind });
  for (const flow of catalog.versions) {
    runsAndReviews(meters, flow.name);
    callsAndVerdicts(meters, flow, catalog, policy);
    models(meters, flow, catalog);
  }
}

function runsAndReviews(meters: Instruments, flow: string): void {
  meters.runsStarted.inc({ flow }, 0);
  meters.runsRetried.inc({ flow }, 0);
  meters.runSeconds.zero({ flow });
  for (const status of ENDINGS) meters.runsClosed.inc({ flow, status }, 0);
  for (const kind of REVIEW_KINDS) {
    meters.reviewsOpened.inc({ flow, kind }, 0);
    for (const outcome of [...DECISIONS[kind], ...UNDECIDED]) meters.reviewsClosed.inc({ flow, kind, outcome }, 0);
  }
}

function callsAndVerdicts(meters: Instruments, { name: flow, spec }: Flow, catalog: Catalog, policy: Policy): void {
  const agents = agentsIn(spec.steps.values()).map(({ name }) => name);
  const authors = [...agents, ...spec.steps.keys(), outsideAgentOf({ flow }) ?? []].flat();
  const names = new Set([...authors, ...authors.flatMap((author) => policy.allowed.get(author) ?? [])]);
  for (const name of names) {
    const action = catalog.find(flow, 'action', name);
    const rules = policy.rules.filter(({ on }) => on.includes(name)).map(({ id }) => id);
    const guards = action ? [...Object.keys(action.spec.guards ?? {}), ...Object.values(SOURCE_CHECKS)] : [];
    for (const rule of [...rules, ...guards]) meters.rulesFired.inc({ flow, rule }, 0);
    const verdicts = [
      ...(action || rules.length > 0 ? ['allow', 'review', 'deny'] : []),
      ...(action ? ['duplicate'] : []),
    ];
    for (const verdict of verdicts) meters.verdicts.inc({ flow, name, verdict }, 0);

    if (!action && !catalog.find(flow, 'tool', name)) continue;
    for (const kind of action ? (['write', 'undo'] as const) : (['read'] as const)) {
      for (const outcome of CALL_OUTCOMES[kind]) meters.toolCalls.inc({ flow, tool: name, kind, outcome }, 0);
    }
  }
}

function models(meters: Instruments, { name: flow, spec }: Flow, catalog: Catalog): void {
  for (const model of agentsIn(spec.steps.values()).flatMap((agent) => agent.spec.models.map(modelName))) {
    const labels = { flow, model, mode: 'live' };
    for (const outcome of MODEL_OUTCOMES) meters.modelCalls.inc({ model, outcome }, 0);
    for (const type of ['input', 'output']) meters.tokens.inc({ ...labels, type }, 0);
    for (const type of ['cache_read', 'cache_write', 'reasoning']) meters.tokenParts.inc({ ...labels, type }, 0);
    for (const reason of ['unpriced', 'unreported', 'estimated']) meters.inexactCosts.inc({ ...labels, reason }, 0);
    // For a model with no price, a zero would say that it is free.
    if (catalog.models.get(model)?.price) meters.cost.inc(labels, 0);
  }
}
