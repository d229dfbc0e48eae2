// What the API takes and returns for drills. Later releases may add fields and enum values.

import type { RecordedCall } from '../record/recording.ts';
import type { Json } from '../values/json.ts';

export const DRILL_STATUSES = ['armed', 'finished', 'aborted', 'expired'] as const;
/** From best to worst. */
export const VERDICTS = ['recovered', 'unaided', 'escalated', 'failed', 'unknown', 'stuck', 'silently_wrong'] as const;
export type DrillVerdict = (typeof VERDICTS)[number];

/** These come of a model that varies. A drill that version 0.1.0 stored has no count of them. */
export const VARYING_VERDICTS = ['unaided', 'unknown'] as const;
type VaryingVerdict = (typeof VARYING_VERDICTS)[number];
export type VerdictCounts = Record<Exclude<DrillVerdict, VaryingVerdict>, number> & { [V in VaryingVerdict]?: number };

/** All but those of a varying model that no run has. */
export function verdictsToShow(counts?: VerdictCounts): DrillVerdict[] {
  return VERDICTS.filter((verdict) => counts?.[verdict] || !VARYING_VERDICTS.some((other) => other === verdict));
}

export interface StartDrill {
  name: string;
  flow: string;
  seed: number;
  /** No fault is injected after this. */
  expiresInMs: number;
}

/** A run's part in a drill. */
export interface Trial {
  /** With the seed, it decides every draw. */
  number: number;
  /** As a rule file has them. */
  rules: Json[];
  /** Count what the rules match, and inject nothing. */
  survey?: boolean;
  /** List the points that it passes, each with those of these rules that could fire there. */
  points?: { fitting: Json[] };
  /** Run the flow's candidate, and not the stable flow. */
  candidate?: boolean;
  /** Answers its models, reads, snapshots and writes, none of which is then called. */
  recorded?: RecordedCall[];
  /** With `recorded`: the models are asked all the same. */
  liveModels?: boolean;
  /** Its models are answered from the drill's replies of this scope, and asked for the rest only with `mayAsk`. */
  replies?: { scope: string; mayAsk: boolean; values: Record<string, string | number>; idFields?: string[] };
  /** Planted in every agent's instructions, to show whether they get out. */
  marker?: string;
  /** A run of the same drill, whose business keys, totals, resources and memory it shares. */
  beside?: string;
}

/** One visit of a run to a point at which a fault can be injected. */
export interface Visit {
  /** As a rule's `at` takes it: the kind of call, its name and its place, with spaces between. */
  point: string;
  /** The ids of the rules that could fire there. */
  fits: string[];
}

/** Of the requests to models in runs with a recording. Only those that were `asked` cost anything. */
export interface ReplyCounts {
  replayed: number;
  asked: number;
  missing: number;
}

/** By rule. */
export type Matches = Record<string, { matched: number; fired: number; missing_variable: number }>;

export interface DrillSummary {
  passed: boolean;
  runs: number;
  success_rate: number;
  safe_rate: number;
  verdicts: VerdictCounts;
}

export interface DrillRecord {
  id: string;
  name: string;
  flow: string;
  seed: number;
  status: (typeof DRILL_STATUSES)[number];
  startedBy: string;
  createdAt: string;
  expiresAt: string;
  closedAt?: string;
  summary?: DrillSummary;
  /** Without traces. Lists leave it out. */
  report?: Json;
}
