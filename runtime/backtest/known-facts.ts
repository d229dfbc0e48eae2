import type { Expression } from '../../policies/language/expression.ts';
import { type Facts, factsOf } from '../../policies/verdict.ts';
import type { RunOrigin } from '../../src/record/run-row.ts';
import type { PastCall } from './past-call.ts';

const OPTIONAL = {
  actor: 'actor',
  before: 'snapshot',
  confidence: 'confidence',
  conversation: 'conversation',
  flow: 'flow',
  input: 'input',
  output: 'output',
  runInput: 'runInput',
  subject: 'subject',
} as const;

/** The facts of a past call, and which expressions they are too few for. */
export class KnownFacts {
  readonly facts: Facts;
  readonly #hasWholeActor: boolean;
  /** For each total that could not be worked out, what it lacks. */
  readonly #openTotals = new Map<string, string[]>();

  constructor({ run, agent, kind, input, output, before, confidence }: PastCall) {
    const facts = factsOf(run as RunOrigin, { agent, input, output, before, confidence: confidence as number });
    const totals = kind === 'action' ? {} : undefined;
    this.facts = { ...facts, totals, actor: (run.actor && facts.actor) as object };
    this.#hasWholeActor = run.actor !== undefined && 'roles' in run.actor;
  }

  setTotal(name: string, total: { value: number } | { lacks: string[] }): void {
    if ('lacks' in total) this.#openTotals.set(name, total.lacks);
    else Object.assign(this.facts.totals ?? {}, { [name]: total.value });
  }

  /** What the expression needs and the record lacks. Nothing, if it comes out the same whatever that would be. */
  lacks(expression: Expression): string[] {
    const gaps = [...expression.variables].flatMap((variable) =>
      this.#gapsIn(variable, expression.source).map((need) => ({ variable, need })),
    );
    if (gaps.length === 0) return [];
    // CEL fails on a variable that is absent, even inside has(), unless "&&" or "||" is settled by its other side.
    const certain = Object.entries(this.facts).filter(([name]) => gaps.every(({ variable }) => variable !== name));
    return expression.evaluate(Object.fromEntries(certain)).ok ? [] : [...new Set(gaps.map(({ need }) => need))];
  }

  #gapsIn(variable: string, source: string): string[] {
    if (variable === 'totals') {
      return [...this.#openTotals].flatMap(([name, lacks]) => (source.split(/\W+/).includes(name) ? lacks : []));
    }
    const name = variable as keyof typeof OPTIONAL;
    if (this.facts[name] === undefined) return [OPTIONAL[name] ?? variable];
    const readsMoreThanId = name === 'actor' && /\bactor\b(?!\.id\b)/.test(source);
    return readsMoreThanId && !this.#hasWholeActor ? ['actor.roles'] : [];
  }
}
