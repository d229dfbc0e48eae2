// The writes that a quick test says have been made, in the place of the ledger.
import { factsOf } from '../../../policies/verdict.ts';
import type { Inspection } from '../../../runtime/gate/inspect.ts';
import { measureShares } from '../../../runtime/gate/totals.ts';
import { parseInput } from '../../../runtime/gate/values.ts';
import type { Scope } from '../../../runtime/invoke/invoke.ts';
import { contextOf } from '../../../runtime/store/runs/runs.ts';
import { lockNameOf } from '../../../runtime/store/writes/ledger.ts';
import type { WriteShare } from '../../../runtime/store/writes/shares.ts';
import type { Action } from '../../../src/define/action.ts';
import type { RunRow } from '../../../src/record/run-row.ts';
import { checkValue } from '../../../src/values/conform.ts';
import { fingerprint, type Json, toJson } from '../../../src/values/json.ts';
import { keep, restore } from '../../../src/values/kept.ts';
import { misuse, needsServer } from './find.ts';

interface Made extends Pick<Inspection, 'input' | 'key' | 'shares'> {
  name: string;
  run: RunRow;
  agoMs: number;
}

/** Sums are made in whole millionths, so that 0.1 and 0.2 make 0.3, as they do in the ledger. */
const SCALE = 1e6;

export class GivenWrites {
  readonly #made: Made[] = [];

  add(made: Made): void {
    this.#made.push(made);
  }

  /** Measures it as the gate would have, and returns its input in the form that the ledger holds. */
  async addGiven(
    scope: Scope,
    { name, spec }: Action,
    given: { input: unknown; before: unknown; agent: string; agoMs: number },
  ): Promise<Json> {
    const { run } = scope;
    const label = `The earlier write of "${name}"`;
    const read = await parseInput(spec, { input: toJson(given.input, label) });
    if (!read.ok) throw misuse(`${label} breaks its schema: ${read.error.message}.`);
    const { input, parsed } = read.value;
    const state = await checkValue(given.before === undefined ? undefined : spec.snapshotSchema, given.before ?? null);
    if (!state.ok) throw misuse(`${label} has a snapshot that breaks its schema: ${state.problem}.`);
    const before = keep(state.value, label).json;
    const facts = factsOf(run, { input: parsed.json, before, agent: given.agent, confidence: 0 });
    const { shares, denial } = await measureShares(scope, name, facts);
    if (denial) throw misuse(`${label} cannot be counted. ${denial.message}`, 'Give it what the total reads.');
    const key = spec.key && lockNameOf(run, 'key', name, spec.key(restore(parsed), contextOf(run)));
    this.add({ name, input, key, shares, run, agoMs: given.agoMs });
    return input;
  }

  totalWith({ name, amount, windowMs = Infinity }: WriteShare): number {
    const shares = this.#made.filter(({ agoMs }) => agoMs < windowMs).flatMap((made) => made.shares);
    const amounts = [amount, ...shares.flatMap((share) => (share.name === name ? share.amount : []))];
    return amounts.reduce((sum, one) => sum + Math.round(one * SCALE), 0) / SCALE;
  }

  // What becomes of a second write depends on the ledger and the journal. Any verdict here would be a guess.

  refuseTakenKey(key: string): void {
    const holder = this.#made.find((made) => made.key === key);
    if (holder) throw needsServer(`A write of "${holder.name}" with the business key of an earlier one`);
  }

  refuseRepeat(run: RunRow, { name, spec }: Action, input: Json): void {
    const isNear = (other: RunRow): boolean =>
      other.id === run.id || (run.subject !== null && other.subject === run.subject && other.tenant === run.tenant);
    const isSame = (made: Made): boolean => made.name === name && fingerprint(made.input) === fingerprint(input);
    if (!spec.repeatable && this.#made.some((made) => isSame(made) && isNear(made.run)))
      throw needsServer(`A write of "${name}" that repeats an earlier one`);
  }
}
