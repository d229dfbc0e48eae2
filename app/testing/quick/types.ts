import type { Watched } from '../../../src/api/watching.ts';
import type { Config } from '../../../src/define/config.ts';
import type { Actor } from '../../../src/define/context.ts';
import type { ErrorCode } from '../../../src/errors/codes.ts';
import type { Duration } from '../../../src/time/duration.ts';

export interface QuickOptions {
  /** A config, or the path of its file. */
  config: Config | string;
}

export interface QuickGate {
  /** A run that has come this far. Each question starts from it afresh, so no question changes the answer to another. */
  given(run: GivenRun): QuickRun;
}

export interface GivenRun {
  /** Default: the only flow that has the agent or the step. */
  flow?: string;
  /** Whose call or output is judged. Default: the agent of the flow's first step. */
  agent?: string;
  /** What the run was started with. */
  input: unknown;
  /** Default: `{ id: 'user', roles: [] }`. */
  actor?: Actor;
  subject?: string;
  readOnly?: boolean;
  /** What an earlier step has handed to this one. Default: the run's input. */
  received?: { from: string; message: unknown };
  /** What has happened in the run, oldest first. */
  seen?: readonly Seen[];
  /** Writes that other runs have made. They count towards the policy's totals, as do the writes in `seen`. */
  earlier?: readonly EarlierWrite[];
  /** By action: what its `snapshot` would return. An action that is not listed has its own `snapshot` called. */
  snapshots?: Record<string, unknown>;
  /** The time that guards are told. Default: the present. */
  now?: Date;
}

/** A message of the user, a reply to them, or a call with what its `execute` returned. `ago` defaults to just now. */
export type Seen = { ago?: Duration } & (
  | { user: string }
  | { reply: string }
  | { call: string; input?: unknown; result: unknown }
);

export interface EarlierWrite {
  call: string;
  input: unknown;
  /** Default: just now. */
  ago?: Duration;
  /** Default: the actor of the run that is tested. */
  actor?: Actor;
  /** Default: none. */
  subject?: string;
  /** Its snapshot, for a total that reads one. Default: the one under `snapshots`. */
  before?: unknown;
}

export interface StatedOutput {
  /** From 0 to 1. Default 0. */
  confidence?: number;
  /** The actions that the agent has proposed. */
  plan?: readonly { action: string; input: unknown }[];
}

export interface QuickRun {
  /** Judges the agent's call of a tool or an action. One under `proposes` is judged as a plan of that one step. */
  call(name: string, input?: unknown): Promise<QuickVerdict>;
  /** Judges what the agent ends with, by its `outputSchema`, its guards and the rules on it. */
  finish(
    output: unknown,
    stated?: StatedOutput & { basis?: readonly { source: string; quote: string }[] },
  ): Promise<QuickVerdict>;
  /** Runs the route of a step, on an output that has passed. `visits` defaults to 1. Throws if the route throws. */
  route(step: string, output: unknown, stated?: StatedOutput & { visits?: number }): Promise<QuickRoute>;
}

/**
 * A check that needs a server, the real `snapshot` or a tool's result. In a real run it can still hold the write, deny
 * it, answer it with an earlier receipt, or hide what was read.
 */
export type Unchecked = 'repeats' | 'business-key' | 'locks' | 'staleness' | 'snapshot-echo' | 'data-filter';

export interface QuickVerdict {
  verdict: 'allow' | 'review' | 'deny';
  /** The guards, default checks and rules that objected, those that are only watched among them. */
  fired: string[];
  /** What the model or the reviewers are told, with a line for each reason. Empty if it is allowed. */
  reason: string;
  /** Of a denial. */
  code?: ErrorCode;
  /** The roles that are asked, in order. */
  reviewers: string[];
  /** Of a review: how many people of each role must approve. */
  approvals?: Record<string, number>;
  /** What the watched guards and rules would have done. */
  watched?: Watched;
  /** What this verdict leaves out. */
  unchecked: Unchecked[];
}

export interface QuickRoute {
  /** The name of a step, or `done`, `commit`, `human` or `wait`. */
  to: string;
  /** What the route hands over: a step's input, the run's output, the plan, the reason or the name of the event. */
  input: unknown;
  /** False if that breaks the schema that it meets next. A real run then stops there, and asks a person. */
  accepted: boolean;
  /** Why it is not accepted. */
  problem?: string;
  /** The step that was named as `then`. */
  next?: string;
  /** After `to.sleep`: when the run goes on. */
  until?: Date;
  /** Of a `to.wait`: when it times out. */
  deadline?: Date;
  /** Of a `to.commit`: the gate's verdict on each step of the plan. */
  writes?: QuickVerdict[];
}
