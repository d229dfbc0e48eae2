// Plays the cases of one config on one deployment, round after round.

import type { ClientOptions } from '../../src/api/client.ts';
import type { Trial } from '../../src/api/drills.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import { limits } from '../../src/limits.ts';
import type { World } from '../drill/definition.ts';
import { inLanes } from '../drill/in-lanes.ts';
import { Session } from '../drill/session.ts';
import { checkDeployment } from '../drill/token.ts';
import { caseSource } from '../recording/file.ts';
import type { Recording } from '../recording/recording.ts';
import type { OwnServers } from '../timing/outages.ts';
import { type Case, LAYER_OF, LAYERS, type Layer } from './case.ts';
import { runDrilledCase } from './drilled-case.ts';
import { withStep } from './facts.ts';
import { checkConsistency } from './layers/consistency.ts';
import type { CaseResult } from './report.ts';
import { type CaseRun, runCase } from './run-case.ts';

export interface Suite {
  catalog: Catalog;
  cases: (Case & { made?: World })[];
}

export interface SuiteOptions {
  k: number;
  rounds: number;
  concurrency: number;
  /** The share of a case's SLA that a run may take. */
  budget: number;
  trial?: Omit<Trial, 'number' | 'rules'>;
  recording?: Recording;
  signal?: AbortSignal;
  afterCase?(passed: boolean): void;
  afterRound?(): Promise<void>;
}

/** A case's runs differ only in how they fail, and a trace can be large. */
const FAILURES_KEPT = 3;

export async function runCases(
  { catalog, cases }: Suite,
  target: ClientOptions & { servers?: OwnServers },
  options: SuiteOptions,
): Promise<CaseResult[]> {
  const { k, rounds, concurrency, budget, recording, signal } = options;
  await checkDeployment(target, cases);
  const sessions = new Map<string, Session>();
  const states = cases.map((test) => ({ test, result: emptyResult(test, k), repeats: [] as CaseRun[] }));
  let status: 'finished' | 'aborted' = 'aborted';
  try {
    for (const [key, { flow, seed = 1 }] of new Map(cases.map((test) => [drillOf(test), test]))) {
      const name = `test: ${flow}`.slice(0, limits.idChars);
      sessions.set(key, await Session.arm({ ...target, recording }, { name, flow, seed, expiresInMs: limits.drillMs }));
    }
    const turns = states.flatMap((state) => Array.from({ length: k }, (_, repeat) => ({ state, repeat })));
    for (let round = 1; round <= rounds; round++) {
      await inLanes(turns, concurrency, async ({ state: { test, result, repeats }, repeat }) => {
        signal?.throwIfAborted();
        const session = sessions.get(drillOf(test)) as Session;
        const trial = { ...options.trial, number: (round - 1) * k + repeat + 1 };
        const from = caseSource(recording?.options.file ?? '.', test.file);
        const take = recording && { from, name: test.name, repeat: repeat + 1, drops: 'always' as const };
        repeats[repeat] = await (test.expect.verdict ? runDrilledCase : runCase)(test, {
          session,
          catalog,
          world: test.made ?? {},
          budget,
          trial,
          take,
          signal,
        });
        if (Object.keys(repeats).length < k) return;
        const passed = count(result, round, repeats.splice(0));
        options.afterCase?.(passed);
      });
      await options.afterRound?.();
    }
    status = 'finished';
  } finally {
    // If the deployment is gone, the drills' expiry ends them.
    await Promise.allSettled([...sessions.values()].map((session) => session.end({ status })));
  }
  return states.map(({ result }) => result);
}

/** A drill has one flow and one seed. */
function drillOf({ flow, seed = 1 }: Case): string {
  return `${seed} ${flow}`;
}

function emptyResult({ name, file, flow, class: caseClass, example, expect }: Case, k: number): CaseResult {
  const stated = Object.keys(expect).map((key) => LAYER_OF[key as keyof typeof expect]);
  const implied: Layer[] = [
    ...(example === undefined ? [] : ['format' as const]),
    ...(k > 1 ? ['consistency' as const] : []),
  ];
  const layers = LAYERS.filter((layer) => (expect.refused ? stated : [...stated, ...implied]).includes(layer));
  return {
    ...{ name, file, flow, class: caseClass, generated: example !== undefined, refused: false, layers },
    ...{ passed: true, rounds_passed: 0, runs_passed: 0, durations_ms: [], failed_layers: [], failures: [] },
  };
}

/** Adds one round's repeats to the result, and says whether they all passed. */
function count(result: CaseResult, round: number, repeats: CaseRun[]): boolean {
  const first = repeats[0]?.parts;
  let passed = true;
  for (const [index, { mismatches: own, parts, trace, runId, durationMs }] of repeats.entries()) {
    const odd = parts && first && checkConsistency(parts, first);
    const mismatches = [...own, ...(odd ? [withStep(odd, trace)] : [])];
    if (durationMs !== undefined) result.durations_ms.push(durationMs);
    if (runId === undefined) result.refused = true;
    if (own.length === 0) result.runs_passed++;
    if (mismatches.length === 0) continue;
    passed = false;
    const layers = [...new Set([...result.failed_layers, ...mismatches.map(({ layer }) => layer)])];
    const hasNewLayer = layers.length > result.failed_layers.length;
    if (hasNewLayer || result.failures.length < FAILURES_KEPT)
      result.failures.push({ round, repeat: index + 1, run: runId, misses: mismatches, trace });
    result.failed_layers = layers;
  }
  if (passed) result.rounds_passed++;
  else result.passed = false;
  return passed;
}
