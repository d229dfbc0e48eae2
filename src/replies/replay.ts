// Answers a request to a model from a drill's recorded replies. They are in Postgres once for the whole drill, so every
// worker finds them, and what one run learns serves the next. As this is no part of the drill's interceptor, a worker
// that injects no faults keeps to it too.
import { BelayError } from '../errors/errors.ts';
import type { Sql } from '../memory/statements.ts';
import type { RunRow } from '../record/run-row.ts';
import { type Answer, digestOf, keyOf, NO_REPLY, type Question, strandOf, type Use } from './format.ts';
import { Placeholders } from './placeholders.ts';

export type Replaying = Pick<RunRow, 'id' | 'drillId' | 'trial' | 'createdAt'>;

export interface Asked extends Pick<Question, 'agent' | 'model' | 'at'> {
  parts: [label: string, text: string][];
}

/** One request of a run that has `trial.replies`. */
export class Replay {
  readonly placeholders: Placeholders;
  readonly #db: Sql;
  readonly #run: Replaying;
  readonly #question: Question;

  constructor(db: Sql, run: Replaying, { parts, ...asked }: Asked) {
    const { values, idFields } = run.trial?.replies ?? {};
    const marker = run.trial?.marker;
    this.placeholders = new Placeholders(
      parts.map(([, text]) => text),
      {
        values: { ...values, 'run id': run.id, ...(marker && { marker }) },
        idFields: [...(idFields ?? []), 'run', 'marker'],
        startedAt: run.createdAt,
        now: new Date(),
      },
    );
    const request = digestOf(parts.map(([label], index) => [label, this.placeholders.texts[index] as string]));
    this.#db = db;
    this.#run = run;
    this.#question = { ...asked, request };
  }

  /** Undefined if the model is to be asked, after which `learn` has to be called. Throws if it may not be. */
  async find(): Promise<Answer | undefined> {
    const { drillId, trial } = this.#run;
    this.#question.nth = await this.#nth();
    const [found] = await this.#db.rows<{ reply: Answer }>(
      'SELECT reply FROM belay.drill_replies WHERE drill_id = $1 AND scope = $2 AND key = $3',
      [drillId, trial?.replies?.scope, keyOf(this.#question)],
    );
    if (!found && trial?.replies?.mayAsk) return undefined;
    await this.#note(found ? 'replayed' : 'missing');
    if (found) return found.reply;
    throw new BelayError('not_recorded', `${NO_REPLY} to this request of "${this.#question.agent}".`);
  }

  /** Returns the answer that stands. Of two runs that asked at once both get the first, or only one could be replayed. */
  async learn(answer: Answer | undefined): Promise<Answer | undefined> {
    const { drillId, trial } = this.#run;
    const [stored] = answer
      ? await this.#db.rows<{ reply: Answer }>(
          `INSERT INTO belay.drill_replies AS known VALUES ($1, $2, $3, $4)
           ON CONFLICT (drill_id, scope, key) DO UPDATE SET reply = known.reply RETURNING reply`,
          [drillId, trial?.replies?.scope, keyOf(this.#question), JSON.stringify(answer)],
        )
      : [];
    await this.#note('asked', stored?.reply);
    return stored?.reply;
  }

  /** A turn that is tried again gets its reply again. A loop that comes back to the same request gets a new one. */
  async #nth(): Promise<number | undefined> {
    const { at, request, agent, model } = this.#question;
    if (at === undefined) return undefined;
    const earlier = await this.#db.rows<{ at: string }>(
      `SELECT DISTINCT input ->> 'at' AS at FROM belay.reply_uses
       WHERE run_id = $1 AND input ->> 'request' = $2 AND input ->> 'agent' = $3 AND input ->> 'model' = $4`,
      [this.#run.id, request, agent, model],
    );
    const others = earlier.filter((use) => use.at !== at && strandOf(use.at) === strandOf(at));
    return others.length > 0 ? others.length + 1 : undefined;
  }

  async #note(status: Use['status'], answer?: Answer): Promise<void> {
    await this.#db.rows('INSERT INTO belay.reply_uses (run_id, status, input, output) VALUES ($1, $2, $3, $4)', [
      this.#run.id,
      status,
      JSON.stringify(this.#question),
      answer && JSON.stringify(answer),
    ]);
  }
}
