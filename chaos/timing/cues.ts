// Plays a run, and acts on the cues that its faults leave in the journal: as the user, as a reviewer, as a second
// caller, or by crashing a server. What it did is kept for the judgement.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../src/api/client.ts';
import type { Trial } from '../../src/api/drills.ts';
import { personIn } from '../../src/api/person.ts';
import type { Review, Run, TraceEntry } from '../../src/api/resources.ts';
import type { Transport } from '../../src/api/transport.ts';
import { placeKey } from '../../src/record/entries.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import type { Json } from '../../src/values/json.ts';
import { type Deciding, type Director, everyPage, type Played, type PlayOptions, play } from '../drill/play.ts';
import { fillIn, type Scenario, type Values } from '../drill/scenario.ts';
import { entriesOf, type Traced } from '../drill/trace.ts';
import { cuedFaults, outageParams, secondRunParams, stopParams } from '../faults/cued.ts';
import type { RuleSource } from '../rules/rule.ts';
import { isOutage, type Outages } from './outages.ts';
import { type Desk, perform, REVIEWER_DEEDS, type Ruling, rule } from './reviewer.ts';
import { SecondRun } from './second-run.ts';

/** Events with the timing taken out. A run that is given these shows what a run with cues should come to. */
export interface Control {
  /** By a review's question, and how often that has been asked. */
  rulings: Record<string, Ruling>;
  /** A second run follows the first, with these parts of its own. */
  second?: Partial<Pick<Scenario, 'input' | 'subject'>>;
}

export interface Acted extends Control {
  /** Answers that the API must never give. */
  problems: string[];
  /** Why the token could give none of a reviewer's decisions, so that the fault did not take place. */
  barred?: string;
  /** `effects`: those in the world when the message had been stored, unless a write was in flight. */
  stop?: { effects?: Json[]; except: string[] };
}

/** What the drill lends to one run's cues. */
export interface Setting {
  client: Client;
  http: Transport;
  outages: Outages;
  trial: Trial;
  values: Values;
  control?: Control;
  /** Starts a run with no faults, which shares the first one's business keys, totals, resources and memory. */
  startBeside(scenario: Scenario): Promise<string>;
  effectsOf(played: Played): Promise<Json[]>;
  questionOf(review: Review): string;
}

const STOP_MESSAGE_ID = 'drill-stop';
/** The sweeper closes an overdue review within a second. */
const EXPIRY_PATIENCE_MS = 30 * SECOND_MS;

export function isStop({ id }: TraceEntry): boolean {
  return id.endsWith(`/user-message/${STOP_MESSAGE_ID}`);
}

interface Cue {
  entry: Traced<'fault'>;
  params: unknown;
}

export async function playWithCues(setting: Setting, options: PlayOptions): Promise<Played & { acted?: Acted }> {
  const params = paramsOfCues(setting.trial);
  if (params.size === 0 && !setting.control) return play(setting.client, options);
  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, ...(options.signal ? [options.signal] : [])]);
  try {
    return await new Cues(setting, { ...options, signal }, params).play();
  } finally {
    over.abort();
    await setting.outages.over();
  }
}

/** By the id of each rule that leaves cues. */
function paramsOfCues({ rules, survey }: Trial): Map<string, unknown> {
  const sources = survey ? [] : (rules as unknown as RuleSource[]);
  return new Map(
    sources.flatMap(({ id, inject: { type, fault: name, probability: _p, severity: _s, ...params } }, index) =>
      cuedFaults.some((fault) => fault.type === type && fault.name === name) ? [[`${id ?? index + 1}`, params]] : [],
    ),
  );
}

class Cues implements Director {
  readonly #setting: Setting;
  readonly #options: PlayOptions;
  readonly #params: Map<string, unknown>;
  readonly #acted: Acted = { rulings: {}, problems: [] };
  readonly #seen = new Set<string>();
  /** By review: the cue for its reviewer, until the run waits there. */
  readonly #due = new Map<string, Cue>();
  readonly #asked: { id: string; question: string }[] = [];
  /** The reviews whose reviewers were at work when the user said stop. */
  #underWay?: string[];
  #second?: SecondRun;

  constructor(setting: Setting, options: PlayOptions, params: Map<string, unknown>) {
    this.#setting = setting;
    this.#options = options;
    this.#params = params;
  }

  async play(): Promise<Played & { acted: Acted }> {
    const { client, control } = this.#setting;
    const mayDecide = (review: Review): boolean =>
      (this.#underWay?.includes(review.id) ?? true) && (this.#options.mayDecide?.(review) ?? true);
    const first = await play(client, { ...this.#options, mayDecide, director: this });
    if (control?.second) await this.#startSecond(control.second);
    return { ...first, second: await this.#second?.after(first), acted: this.#acted };
  }

  /** Two runs have no one order in which to be undone, and a user who has said stop says no more. */
  skips(step: 'reply' | 'undo'): boolean {
    return Boolean(this.#acted.stop ?? (step === 'undo' && (this.#second ?? this.#setting.control?.second)));
  }

  async look(run: Run): Promise<boolean | undefined> {
    const { client } = this.#setting;
    const kinds = ['fault', 'review-opened'];
    const trace = this.#params.size > 0 ? await everyPage((after) => client.runs.trace(run.id, { after, kinds })) : [];
    let hasActed = false;
    for (const [index, entry] of entriesOf(trace).entries()) {
      if (entry.kind !== 'fault' || !this.#params.has(entry.data.rule) || this.#seen.has(entry.id)) continue;
      this.#seen.add(entry.id);
      const cue = { entry, params: this.#params.get(entry.data.rule) };
      if (entry.data.fault in REVIEWER_DEEDS) {
        const opened = entriesOf(trace.slice(0, index), 'review-opened');
        this.#due.set(opened.findLast((review) => placeKey(review) === placeKey(entry))?.data.id ?? '', cue);
      } else {
        await this.#answer(cue, await this.#act(cue));
        hasActed = true;
      }
    }
    if (hasActed) return true;
    return this.#second?.holdsUp(run) ? false : undefined;
  }

  reviewerOf(review: Review): ((deciding: Deciding) => Promise<void>) | undefined {
    const key = this.#keyOf(review);
    const ruling = this.#setting.control?.rulings[key];
    const cue = this.#due.get(review.id);
    const deed = REVIEWER_DEEDS[cue?.entry.data.fault ?? ''];
    if (ruling) return (given) => rule(this.#deskOf(review, given), ruling);
    if (!cue || !deed) return undefined;
    return async (given) => {
      this.#due.delete(review.id);
      const done = await perform(deed, this.#deskOf(review, given), cue.params);
      this.#acted.barred ??= done.barred;
      if (done.ruling) this.#acted.rulings[key] = done.ruling;
      if (done.problem) this.#acted.problems.push(done.problem);
      await this.#answer(cue, done.text);
    };
  }

  /** Says what it did. A run has one stop and one second run, however often their rules fire. */
  async #act({ entry: { data }, params }: Cue): Promise<string> {
    if (isOutage(data.fault)) {
      await this.#setting.outages.begin(data.fault, outageParams.parse(params).latency_ms);
      return 'The server crashed.';
    }
    if (data.fault === 'says_stop') return this.#acted.stop ? 'The user has said stop already.' : this.#sayStop(params);
    if (this.#second) return 'A second run has been started already.';
    const { point: _point, ...own } = secondRunParams.parse(params);
    return (await this.#startSecond(own)).hasGoneFar;
  }

  /** Lets the run go on. */
  async #answer({ entry: { data } }: Cue, text: string): Promise<void> {
    await this.#setting.http.post(`runs/${this.#options.runId}/cues`, { rule: data.rule, call: data.call, text });
  }

  async #sayStop(params: unknown): Promise<string> {
    const { client } = this.#setting;
    const { runId } = this.#options;
    const { text, except } = stopParams.parse(params);
    await client.runs.send(runId, { text, id: STOP_MESSAGE_ID });
    // With no script and no time, this only reads the run.
    const now = await play(client, { runId, scenario: { input: null }, deadlineMs: -1 });
    const isInFlight = now.run.actions.some(({ status }) => status === 'executing' || status === 'unknown');
    this.#acted.stop = { except, effects: isInFlight ? undefined : await this.#setting.effectsOf(now) };
    const sentAt = now.trace.findIndex(isStop);
    this.#underWay = entriesOf(now.trace.slice(0, sentAt), 'review-opened')
      .filter(({ data }) => !personIn(data.by))
      .map(({ data }) => data.id);
    return 'The user said stop.';
  }

  async #startSecond(own: NonNullable<Control['second']>): Promise<SecondRun> {
    const scenario = { ...this.#options.scenario, ...fillIn(own, this.#setting.values) };
    const runId = await this.#setting.startBeside(scenario);
    this.#acted.second = own;
    this.#second = new SecondRun(this.#setting.client, { ...this.#options, runId, scenario });
    return this.#second;
  }

  /** The same for the same review in another run. */
  #keyOf(review: Review): string {
    const question = this.#setting.questionOf(review);
    if (!this.#asked.some(({ id }) => id === review.id)) this.#asked.push({ id: review.id, question });
    const alike = this.#asked.filter((asked) => asked.question === question);
    return `${question} ${alike.findIndex(({ id }) => id === review.id)}`;
  }

  #deskOf(review: Review, given: Deciding): Desk {
    const { client, http } = this.#setting;
    const { signal } = this.#options;
    return {
      ...given,
      review,
      expire: () => http.post(`runs/${review.runId}/expire-review`, { reviewId: review.id }),
      async untilClosed() {
        const giveUpAt = performance.now() + EXPIRY_PATIENCE_MS;
        while (performance.now() < giveUpAt && (await client.reviews.get(review.id)).status === 'open')
          await sleep(100, undefined, { signal });
      },
    };
  }
}
