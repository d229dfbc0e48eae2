// Finds the records that a write is judged on, by noting which values its snapshot reads. Writes that share one go one at
// a time. A value too many costs a short wait and a value too few could pay twice, so every value counts that can name one.
import type { ActionSpec } from '../../src/define/action.ts';
import { isReadyMade } from '../../src/guards/names.ts';
import { asText, isPlainRecord, toJson } from '../../src/values/json.ts';
import { withLazyField } from '../../src/values/lazy.ts';

/** The parts of a callback's context that can say which record it reads. */
const TELLING = ['input', 'actor', 'subject', 'runInput'];
/** These stand for any number of records. */
const SHARED = /^(tenant|roles|currency)$/i;
const QUANTITY = /(amount|cents|total|price|quantity|qty|(?<!ac)count)$/i;
/** What is judged on a state that no value names, such as one budget for all. */
const UNNAMED = '';

type Guards = NonNullable<ActionSpec['guards']>;

export class Records {
  readonly #values = new Set<string>();
  #hasState = false;
  /** The amounts and counts that were read, which name no record. A snapshot that repeats one is no source for it. */
  readonly quantities: string[] = [];

  /** With no field's name, since two actions may call one account `from` and `accountId`. */
  get names(): string[] {
    if (!this.#hasState) return [];
    return this.#values.size > 0 ? [...this.#values].sort() : [UNNAMED];
  }

  /** The same action, but what it reads is noted. */
  watch(spec: ActionSpec): ActionSpec {
    return { ...spec, snapshot: this.#watchSnapshot(spec), guards: this.#watchGuards(spec) };
  }

  #watchSnapshot({ snapshot }: ActionSpec): ActionSpec['snapshot'] {
    return (
      snapshot &&
      ((input, context) => {
        this.#hasState = true;
        return snapshot(this.#note(input, ''), this.#watchContext(context));
      })
    );
  }

  /** With no snapshot, a guard that waits for something may be reading the state itself. */
  #watchGuards({ snapshot, guards }: ActionSpec): ActionSpec['guards'] {
    if (snapshot || !guards) return guards;
    const watched = Object.entries(guards).map(([name, guard]): [string, Guards[string]] => {
      if (isReadyMade(guard)) return [name, guard];
      return [
        name,
        (call) => {
          const own = new Records();
          const answer = guard(own.#watchContext(call));
          if (typeof answer !== 'object' || answer === null || !('then' in answer)) return answer;
          // A guard that is asynchronous only in name has answered before the next tick.
          let hasWaited = false;
          process.nextTick(() => {
            hasWaited = true;
          });
          return Promise.resolve(answer).finally(() => {
            this.#hasState ||= hasWaited || own.#values.size > 0;
            for (const value of own.#values) this.#values.add(value);
          });
        },
      ];
    });
    return Object.fromEntries(watched);
  }

  #watchContext<Context extends object>(context: Context): Context {
    return this.#withGetters(context, TELLING);
  }

  /** An object's fields are noted only once they are read. */
  #note(value: unknown, field: string): unknown {
    if (SHARED.test(field) || value == null || typeof value === 'boolean') return value;
    if (Array.isArray(value)) return value.map((item) => this.#note(item, field));
    if (isPlainRecord(value)) return this.#withGetters({ ...value }, Object.keys(value));
    if (value instanceof Set || value instanceof Map) this.#note([...value.keys()], field);
    else {
      const text = asText(toJson(value, field)).trim().toLowerCase();
      // A discount may be a code, and a price an id.
      if (QUANTITY.test(field) && !Number.isNaN(Number(text))) this.quantities.push(text);
      else this.#values.add(text);
    }
    return value;
  }

  /** A copy, for which no field is read. */
  #withGetters<Holder extends object>(holder: Holder, fields: string[]): Holder {
    const copy = Object.defineProperties({}, Object.getOwnPropertyDescriptors(holder)) as Holder;
    for (const field of fields.filter((name) => Object.hasOwn(holder, name)))
      withLazyField(copy, field, () => this.#note(Reflect.get(holder, field), field));
    return copy;
  }
}
