import type { Run } from '../../src/api/resources.ts';
import { DefinitionChecks } from '../../src/define/checks.ts';
import type { Awaitable } from '../../src/define/context.ts';
import { OUTSIDE_PREFIX } from '../../src/record/outside.ts';
import type { Duration } from '../../src/time/duration.ts';
import { PACK_NAMES, type PackName } from '../rules/packs.ts';
import type { RuleSource } from '../rules/rule.ts';
import type { Scenario, Values } from './scenario.ts';

export interface Aftermath<Made extends Values = Values> {
  scenario: Scenario;
  /** What `setup` returned, and `run`. */
  values: Made & { run: string };
  run: Run;
}

/** How to see what a run did to the world. Drills and suites share it. */
export interface World<Made extends Values = Values> {
  /** Makes fresh state for one run. What it returns fills the `{{placeholders}}` of the input. */
  setup?(given: { run: string; scenario: Scenario }): Awaitable<Made>;
  /**
   * Lists the run's effects in your systems, in any order. Leave out what differs between good runs, such as ids and
   * times. Default: Belay's record of the writes and their receipts.
   */
  observe?(aftermath: Aftermath<Made>): Awaitable<readonly unknown[]>;
  /**
   * Checks, by name, that must hold however a run ended. Each returns `true` or says what is wrong. A throw is a
   * failure.
   */
  invariants?: Record<string, (aftermath: Aftermath<Made>) => Awaitable<boolean | string>>;
  /** Fields that may differ between good runs, as `action.field`. It applies only without `observe`. */
  ignore?: readonly string[];
  /** For recordings: fields, and values from `setup`, that hold an id although their name does not end in `id`. */
  idFields?: readonly string[];
}

export interface Drill<Made extends Values = Values> extends World<Made> {
  /** Stored drills of one name are shown as a trend. Default: the flow's name. */
  name?: string;
  /** The name of the flow to drill. */
  flow: string;
  /** The inputs to run, each with any scripted decisions and replies. */
  inputs: readonly Scenario[];
  /** Your own fault rules, which all apply to every run. */
  rules?: readonly RuleSource[];
  /**
   * Sets of built-in rules, which apply one to a run. Default, if there are no `rules`: all but `users`, `races` and
   * `outages`.
   */
  packs?: readonly PackName[];
  /** A health check that runs before, during and after the drill. Anything but `true` aborts the drill. */
  steadyState?(): Awaitable<boolean | string>;
  /**
   * A run that is still working after this long counts as stuck. Waits to retry a model, or for a write to settle, do
   * not count. Default: 2 min.
   */
  deadline?: Duration;
}

const OPTIONS = [
  'name',
  'flow',
  'inputs',
  'rules',
  'packs',
  'setup',
  'observe',
  'invariants',
  'ignore',
  'idFields',
  'steadyState',
  'deadline',
];

/** Defines a drill, which runs a flow under injected faults and compares the effects with those of undisturbed runs. */
export function defineDrill<Made extends Values = Values>(drill: Drill<Made>): Drill {
  const checks = new DefinitionChecks('Drill of', `${drill.flow}`.startsWith(OUTSIDE_PREFIX) ? 'outside' : drill.flow);
  const { inputs, packs = [], invariants, ignore, deadline = 1 } = drill;
  checks.options(drill, OPTIONS);
  checks.optionalFunctions({
    ...invariants,
    ...Object.fromEntries(Object.entries(drill).filter(([key]) => /^(setup|observe|steadyState)$/.test(key))),
  });
  checks.lists({ packs, ignore, idFields: drill.idFields });
  checks.duration('deadline', deadline);
  for (const pack of packs) checks.oneOf('packs', pack, PACK_NAMES);
  if (!Array.isArray(inputs) || inputs.length === 0) checks.fail('inputs must be a list of one or more { input }.');
  return drill as unknown as Drill;
}
