// The part of a report that says what the drill did not try.
import type { DrillWorker } from '../../src/api/drill-workers.ts';

export interface Gaps {
  /** Each number of the drill that is not among the `results`, with the reason. */
  unjudged?: UnjudgedRun[];
  /** In a stored report: how many more there were. */
  unjudged_omitted?: number;
  /** On a deployment: those that served the drill's runs. */
  workers?: WorkerShare[];
  left_out?: LeftOut;
}

export interface UnjudgedRun {
  number: number;
  reason: 'not_reached' | 'tried_again' | 'no_fault_taken' | 'no_role' | 'refused_input' | 'cut_short' | 'no_rule';
  why: string;
  /** The ids of the rules that it was to have. */
  rules?: string[];
  /** Of its last try, if it was started and has ended. */
  run_id?: string;
  /** With `tried_again`: the `number` of the try that is among the results. */
  judged_as?: number;
}

export interface WorkerShare extends DrillWorker {
  /** Of the drill's runs, with its baselines and the runs that were tried again. */
  steps: number;
  /** Those of them in which it left out a fault. */
  steps_without_faults: number;
  why?: string;
}

/** Rules of the default packs that the drill did without. */
export interface LeftOut {
  rules: string[];
  why: string;
}
