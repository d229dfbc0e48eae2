// Gives each run of a session its part of a recording.
import type { DrillRecord, Trial } from '../../src/api/drills.ts';
import type { TraceEntry } from '../../src/api/resources.ts';
import type { Transport } from '../../src/api/transport.ts';
import type { Use } from '../../src/replies/format.ts';
import { asText, fingerprint } from '../../src/values/json.ts';
import { redact } from '../../src/values/secrets.ts';
import { clip } from '../../src/values/text.ts';
import type { Scenario, Values } from '../drill/scenario.ts';
import type { Recording, Take } from './recording.ts';

const NAME_CHARS = 80;

export function drillSource(name: string): string {
  return `drill ${name}`;
}

export function inputName({ name, input }: Scenario): string {
  return name ?? clip(asText(redact(input)), NAME_CHARS);
}

export class Recorder {
  readonly #recording: Recording;
  readonly #http: Transport;
  readonly #drill: DrillRecord;
  /** How often each input has been played with each set of faults. */
  readonly #plays = new Map<string, number>();

  constructor(recording: Recording, http: Transport, drill: DrillRecord) {
    this.#recording = recording;
    this.#http = http;
    this.#drill = drill;
  }

  /**
   * A run with faults follows the replies of its baseline, whose repeat is `followed`. A drill plays the same thing again
   * only to see whether the model varies, so each further play has replies of its own.
   */
  takeOf(scenario: Scenario, { number, rules, survey }: Trial, followed = 1): Take {
    const isUnaided = survey === true || rules.length === 0;
    const played = fingerprint([scenario, !isUnaided && [number, rules]]);
    const nth = (this.#plays.get(played) ?? 0) + 1;
    this.#plays.set(played, nth);
    const owner = { from: drillSource(this.#drill.name), name: inputName(scenario) };
    // Other seeds and packs need other replies, which stay good for as long as the baseline's do.
    if (isUnaided) return { ...owner, repeat: nth, drops: 'if-stale' };
    return { ...owner, repeat: nth === 1 ? followed : nth === followed ? 1 : nth };
  }

  /** Sees that the drill has the take's replies, and returns what its run is to be started with. */
  async begin(take: Take, values: Values, idFields: readonly string[] = []): Promise<Trial['replies']> {
    const { id } = this.#drill;
    const terms = await this.#recording.lend(id, take, (batch) => this.#http.post(`drills/${id}/replies`, batch));
    // They are stored with the run, and a `setup` may return a password.
    const harmless = redact(values);
    const kept = Object.entries(values).filter(
      ([name, value]) => harmless[name] === value && (typeof value === 'string' || Number.isFinite(value)),
    );
    return { ...terms, values: Object.fromEntries(kept), idFields: [...idFields] };
  }

  /** Throws `StaleRecording` if the run lacked a reply. */
  async end(take: Take, runId: string, trace: TraceEntry[]): Promise<void> {
    const { items } = await this.#http.get<{ items: Use[] }>(`runs/${runId}/recording`);
    this.#recording.collect(take, items, trace);
  }
}
