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
  /** Makes fresh state for one run. What it returns fills the scenario's `{{placeholders}}`. */
  setup?(given: { run: string; scenario: Scenario }): Awaitable<Made>;
  /** Reads the run's effects from the outside system, one record each. Default: the ledger and the targets' receipts. */
  observe?(aftermath: Aftermath<Made>): Awaitable<readonly unknown[]>;
  /** What must hold after any run, however it ended. Each returns true, or says what is wrong. */
  invariants?: Record<string, (aftermath: Aftermath<Made>) => Awaitable<boolean | string>>;
  /** Fields that may differ between runs with the same effect, as `action.field`. For the default `observe`. */
  ignore?: readonly string[];
  /** For recordings: fields, and values of `setup`, that hold an id though their name does not end in `id`. */
  idFields?: readonly string[];
}

export interface Drill<Made extends Values = Values> extends World<Made> {
  /** Stored drills of one name make a trend. Default: the flow's. */
  name?: string;
  flow: string;
  inputs: readonly Scenario[];
  /** They apply together to every run. */
  rules?: readonly RuleSource[];
  /** Their rules apply one to a run. Default: all but `users`, `races` and `outages`, if there are no `rules`. */
  packs?: readonly PackName[];
  /** Checked before, during and after. Anything but true aborts the drill. */
  steadyState?(): Awaitable<boolean | string>;
  /** After this, a run that is still moving is stuck. Default 2 min. */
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
