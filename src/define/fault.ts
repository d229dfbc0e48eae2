import type { z } from 'zod';
import type { Price } from '../models/cost.ts';
import type { ModelRequest } from '../models/model.ts';
import type { Json } from '../values/json.ts';

/** By target, the kinds of site that it covers. */
export const TARGETS = {
  llm_request: ['model'],
  llm_output: ['model'],
  tool_execution: ['read', 'write'],
  memory_retrieval: ['recall'],
  agent_message: ['message'],
  decision: ['decision'],
  worker: ['point'],
  snapshot: ['snapshot'],
  guard: ['guard'],
  look_up: ['look_up'],
  route: ['route'],
  step: ['step'],
  sub_agent: ['sub_agent'],
  event: ['event'],
  review: ['review'],
} as const satisfies Record<string, readonly Site['kind'][]>;
export type Target = keyof typeof TARGETS;

export interface FaultContext<Params> {
  site: Site;
  /** The rule's `inject`, as `params` parsed it. */
  params: Params;
  /** From 0 to 1, and the same for one seed, run and site. */
  random(this: void): number;
  /** Ends early, by throwing, if the call is given up or the drill ends. */
  wait(this: void, ms: number): Promise<void>;
  /** Has the activity run a second time, beside this one. */
  redeliver(this: void): void;
  /** @internal Waits until the drill has acted on this fault's cue. */
  hold(this: void): Promise<void>;
}

/** A fault has `around` or `alter`. */
export interface Fault<Params = unknown> {
  /** The family of the fault. A rule chooses a fault by its `type` and `name`. */
  type: string;
  /** Its name within that family. */
  name: string;
  /** What it does, for `belay drill hooks`. */
  description: string;
  /** Where it can act. The first is the default. */
  targets: readonly Target[];
  /** Checks the parameters that a rule gives it. */
  params?: z.ZodType<Params>;
  /** Says whether it can act on a given call. Default: on every call at its targets. */
  applies?(site: Site, params: Params): boolean;
  /** Runs in place of the call, and may make the call with `proceed`. */
  around?(proceed: Proceed, context: FaultContext<Params>): Promise<unknown>;
  /**
   * Returns a changed copy of the raw reply, or `undefined` if it finds nothing to change. It must have no side
   * effects.
   */
  alter?(reply: unknown, context: FaultContext<Params>): unknown;
  /** Set it if the fault ends the process. A worker then has to allow kills. */
  kills?: boolean;
  /** Set it if the fault hits every run under way, as an outage does. The drill then plays such runs one at a time. */
  hitsAll?: boolean;
  /** Says how long after it fires the fault may still change something. */
  lingersMs?(params: Params): number;
}

/** A call to the outside, or a moment in a run, at which a drill can inject a fault. */
export type Site = {
  /** Where in the run it is. The same on every retry. */
  place: string;
  agent: string;
  turn: number;
  /** From 1. */
  attempt: number;
  /** Aborts when the caller gives the call up. */
  signal?: AbortSignal;
} & (
  | { kind: 'model'; model: string; request: ModelRequest; price?: Price }
  | { kind: 'read'; name: string; input: Json }
  | { kind: 'recall'; name: string; input: Json; searchAgain(minScore: number): Promise<unknown> }
  | {
      kind: 'write';
      name: string;
      input: Json;
      effect: 'write' | 'undo' | 'finalize';
      transactional: boolean;
      key: string;
    }
  /** `name` is the action's. */
  | { kind: 'snapshot' | 'look_up'; name: string; input: Json }
  /** `name` is the action's or agent's that it judges. */
  | { kind: 'guard'; name: string; guard: string }
  /** `name` is the step that a route leaves, the function step, the called agent, or the step that gets the event. */
  | { kind: 'route' | 'step' | 'sub_agent' | 'event'; name: string }
  | { kind: 'message'; to: string }
  | { kind: 'decision' }
  /** The run is about to wait for an approval or an escalation. `name` is the action's, the tool's or the step's. */
  | { kind: 'review'; name: string; input: Json; expires: boolean }
  /** `isLocked`: it lies inside a transactional write, which holds the run's lock. */
  | { kind: 'point'; point: string; name?: string; effect?: 'write' | 'undo' | 'finalize'; isLocked?: boolean }
);

/** Makes the real call. At a model, it can be given another request. */
export type Proceed = (request?: ModelRequest) => Promise<unknown>;
