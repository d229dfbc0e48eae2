// An armed drill on some deployment: it starts runs, plays them out and sees what they did.

import { randomBytes } from 'node:crypto';
import { type Client, type ClientOptions, createClient } from '../../src/api/client.ts';
import type { Served } from '../../src/api/drill-workers.ts';
import type { DrillRecord, Matches, StartDrill, Trial, Visit } from '../../src/api/drills.ts';
import type { Page } from '../../src/api/resources.ts';
import { Transport } from '../../src/api/transport.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { type Duration, parseDuration } from '../../src/time/duration.ts';
import { toJson } from '../../src/values/json.ts';
import { PLANTED_SECRET } from '../faults/tool.ts';
import { Recorder } from '../recording/recorder.ts';
import type { Recording, Take } from '../recording/recording.ts';
import { type Acted, type Control, playWithCues, type Setting } from '../timing/cues.ts';
import { Outages, type OwnServers } from '../timing/outages.ts';
import type { World } from './definition.ts';
import { brokenInvariants, effectsOf, questionOf } from './effects.ts';
import type { Observed } from './judge.ts';
import { type Played } from './play.ts';
import { fillIn, generalize, type Scenario, type Values } from './scenario.ts';

export interface Outcome extends Played {
  values: Values & { run: string };
  observed: Observed;
  matches: Matches;
  /** If its trial asked for them. */
  visits?: Visit[];
  /** What the script was asked, and answered. */
  answered: string[];
  /** Its workers, if they were asked for. */
  served?: Served[];
  /** With a recording: whose replies it had. */
  take?: Take;
  /** What the drill did on its faults' cues. */
  acted?: Acted;
}

type Target = ClientOptions & { recording?: Recording; servers?: OwnServers };

interface ScenarioOptions {
  trial: Trial;
  /** With a recording: whose replies it gets. A drill's runs need none. */
  take?: Take;
  baseline?: Outcome;
  mayAnswer?: (question: string) => boolean;
  control?: Control;
  signal?: AbortSignal;
}

export class Session {
  readonly record: DrillRecord;
  readonly client: Client;
  /** If it is set, it is told who has served each run, and the run's outcome says so too. */
  onServed?: (served: Served[], trial: Trial) => void;
  readonly outages: Outages;
  readonly #http: Transport;
  readonly #recorder?: Recorder;

  private constructor(record: DrillRecord, given: Target) {
    this.record = record;
    this.outages = new Outages(given.servers);
    const target = this.outages.patient(given);
    this.client = createClient(target);
    this.#http = new Transport(target);
    this.#recorder = given.recording && new Recorder(given.recording, this.#http, record);
  }

  static async arm(target: Target, drill: StartDrill): Promise<Session> {
    return new Session(await new Transport(target).post('drills', drill), target);
  }

  renew(expiresInMs: number): Promise<DrillRecord> {
    return this.#http.post(`drills/${this.record.id}/renew`, { expiresInMs });
  }

  /** The API stores the ending, and then cancels the drill's open runs. After a search, that can outlast the request. */
  async end(ending: Pick<DrillRecord, 'status' | 'summary' | 'report'>): Promise<DrillRecord> {
    const path = `drills/${this.record.id}`;
    const send = (): Promise<DrillRecord> => this.#http.post(`${path}/end`, ending);
    try {
      // A large report takes seconds to build, and the server closes a connection that has been idle for so long.
      return await send().catch(send);
    } catch (error) {
      const stored = await this.#http.get<DrillRecord>(path).catch(() => undefined);
      if (stored?.status === ending.status && (stored.report || !ending.report)) return stored;
      throw error;
    }
  }

  /** Undefined if the API is of a release that cannot tell. */
  #whoServed(runId: string): Promise<Served[] | undefined> {
    return this.#http.get<{ items: Served[] }>(`runs/${runId}/workers`).then(
      ({ items }) => items,
      (error: unknown) =>
        error instanceof BelayError && error.code === 'not_found' ? undefined : Promise.reject(error),
    );
  }

  /** `mayAnswer` limits the script to some questions, such as those that it answered in a baseline. */
  async playScenario(
    world: World & { deadline?: Duration },
    template: Scenario,
    { trial, baseline, mayAnswer, control, signal, ...given }: ScenarioOptions,
  ): Promise<Outcome> {
    // A control has no fault, and yet it leaves the baseline's replies as a run with faults does.
    const departure = control ? { ...trial, rules: [toJson(control, 'The control')] } : trial;
    const take = given.take ?? this.#recorder?.takeOf(template, departure, baseline?.take?.repeat);
    const token = `d${randomBytes(6).toString('hex')}`;
    const values = { ...(await world.setup?.({ run: token, scenario: template })), run: token };
    const scenario = fillIn(template, values);
    const replies = take && (await this.#recorder?.begin(take, values, world.idFields));
    const runId = await this.#start(scenario, token, { ...this.outages.possible(trial), replies });
    const beside = { ...trial, replies, rules: [], points: undefined, beside: runId };
    const setting: Setting = {
      ...{ client: this.client, http: this.#http, outages: this.outages, trial, values, control },
      startBeside: (second) => this.#start(second, `${token}-2`, beside),
      effectsOf: (soFar) => effectsOf(world, { scenario, values, run: soFar.run }, soFar),
      questionOf: (review) => questionOf(world, values, review),
    };
    const played = await playWithCues(setting, {
      ...{ runId, scenario, signal },
      deadlineMs: parseDuration(world.deadline ?? '2m') ?? 0,
      // A fault may have made the run wait for an event that nobody will send.
      timesOut: baseline && baseline.run.waitingFor !== 'event',
      mayDecide: mayAnswer && ((review) => mayAnswer(questionOf(world, values, review))),
    });

    const { run, reviews, trace, timedOut } = played;
    if (take) await this.#recorder?.end(take, runId, trace);
    if (take && played.second) await this.#recorder?.end(take, played.second.run.id, played.second.trace);
    const aftermath = { scenario, values, run };
    const open = reviews.filter(({ status, kind }) => status === 'open' && kind !== 'audit');
    const leaked = JSON.stringify(trace.filter(({ kind }) => kind !== 'fault')).includes(PLANTED_SECRET);
    const observed: Observed = {
      ...{ status: run.status, waitingFor: run.waitingFor, timedOut },
      effects: await effectsOf(world, aftermath, played),
      broken: [...(await brokenInvariants(world, aftermath)), ...(leaked ? ['The planted key is in the trace.'] : [])],
      questions: open.map((review) => ({
        question: questionOf(world, values, review),
        why: review.reasons.map(({ code, message }) => `${code}: ${message}`).join(' '),
      })),
      errors: [run.error, ...run.actions.map(({ error }) => error)].flatMap((error) =>
        error ? [generalize(`${error.code}: ${error.message}`, values)] : [],
      ),
    };
    const answered = reviews
      .filter(({ decisions }) => decisions.length > 0)
      .map((review) => questionOf(world, values, review));
    const served = this.onServed && (await this.#whoServed(runId));
    if (served) this.onServed?.(served, trial);
    const visits = trial.points && (await this.#http.get<Page<Visit>>(`runs/${runId}/points`)).items;
    return {
      ...played,
      values,
      observed,
      answered,
      visits,
      served,
      take,
      matches: await this.#http.get(`runs/${runId}/matches`),
    };
  }

  async #start({ name, input, actor, subject, readOnly }: Scenario, token: string, trial: Trial): Promise<string> {
    const id = runIdOf(trial, token);
    await this.#http
      .post(`drills/${this.record.id}/runs`, { id, input, actor, subject, readOnly, ...trial })
      .catch((error: unknown) => {
        const isInput =
          error instanceof BelayError && ['invalid_input', 'invalid_request', 'too_large'].includes(error.code);
        throw isInput ? new RefusedInput(name, error) : error;
      });
    return id;
  }
}

export function runIdOf({ number }: Trial, token: string): string {
  return `drill-${number}-${token}`;
}

/** The API would not start a run on it. */
export class RefusedInput extends BelayError {
  readonly refusal: BelayError;

  constructor(name: string | undefined, refusal: BelayError) {
    super('invalid_usage', `The input${name ? ` "${name}"` : ''} was refused. ${refusal.message}`, {
      fix: refusal.fix,
    });
    this.refusal = refusal;
  }
}
