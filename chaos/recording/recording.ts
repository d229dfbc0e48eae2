// The replies of one command, from the file to the deployment and back. A run's replies are sent just before it starts,
// and what it has learnt is fetched when it rests, so an interrupted command keeps what it has paid for.
import { existsSync } from 'node:fs';
import type { ReplyCounts } from '../../src/api/drills.ts';
import type { TraceEntry } from '../../src/api/resources.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { type Exchange, keyOf, NO_REPLY, type Use } from '../../src/replies/format.ts';
import { fingerprint } from '../../src/values/json.ts';
import { entriesOf } from '../drill/trace.ts';
import { whyMissing } from './changes.ts';
import { type Owner, readSections, type Section, writeSections } from './file.ts';

export interface RecordingOptions {
  /** Without one, replies last as long as the command. */
  file?: string;
  /** `replay` never asks a model. `record` asks for what is missing, and `anew` for everything. */
  mode: 'replay' | 'record' | 'anew';
  /** What records the missing replies, for error messages. */
  command: string;
}

/** One run's part in it. */
export interface Take extends Owner {
  /** Whether replies that it did not use are of no use any more: `always`, or only if it had to ask (`if-stale`). */
  drops?: 'always' | 'if-stale';
}

interface Shelf {
  owner: Owner;
  replies: Map<string, Exchange>;
  used: Set<string>;
  /** Requests to which the model gave no reply. */
  unanswered: Set<string>;
  isPlayed?: true;
  dropsUnused?: true;
}

export const STALE = 'The recording is stale. Run this command with --record.';

/** A run needed a reply that the recording lacks, so whatever it did next says nothing about the flow. */
export class StaleRecording extends BelayError {
  constructor(problem: string, command: string) {
    super('drill_ended', `${problem} To record what is missing, run: ${command}`);
  }
}

export class Recording {
  readonly counts: ReplyCounts = { replayed: 0, asked: 0, missing: 0 };
  readonly options: RecordingOptions;
  readonly #shelves = new Map<string, Shelf>();
  /** By drill and scope. */
  readonly #sent = new Map<string, Promise<void>>();

  private constructor(options: RecordingOptions, sections: Section[]) {
    this.options = options;
    for (const { replies, ...owner } of sections)
      for (const exchange of replies) this.#shelfOf(owner).replies.set(keyOf(exchange), exchange);
  }

  static async open(options: RecordingOptions): Promise<Recording> {
    const { file, mode, command } = options;
    if (file !== undefined && existsSync(file)) return new Recording(options, await readSections(file));
    if (mode !== 'replay') return new Recording(options, []);
    throw new BelayError('invalid_usage', `There is no recording ${file}.`, { fix: `To make it, run: ${command}` });
  }

  /** Has the take's replies sent, once for each drill. */
  async lend(
    drillId: string,
    take: Take,
    send: (batch: { scope: string; items: Exchange[] }) => Promise<unknown>,
  ): Promise<{ scope: string; mayAsk: boolean }> {
    const { mode } = this.options;
    const scope = scopeOf(take);
    const sendAll = async (): Promise<void> => {
      const replies = mode === 'anew' ? [] : [...this.#shelfOf(take).replies.values()];
      for (const items of batchesOf(replies)) await send({ scope, items });
    };
    const sending = this.#sent.get(drillId + scope) ?? sendAll();
    this.#sent.set(drillId + scope, sending);
    await sending;
    return { scope, mayAsk: mode !== 'replay' };
  }

  /** Takes in what a run has used and learnt. Throws `StaleRecording` if it lacked a reply. */
  collect(take: Take, uses: Use[], trace: TraceEntry[]): void {
    const shelf = this.#shelfOf(take);
    shelf.isPlayed = true;
    for (const { status, input, output } of uses) {
      const key = keyOf(input);
      this.counts[status]++;
      if (output) shelf.replies.set(key, { ...input, reply: output });
      if (output ?? status === 'replayed') shelf.used.add(key);
      else shelf.unanswered.add(key);
    }
    const hasAsked = uses.some(({ status }) => status === 'asked');
    if (this.options.mode === 'anew' || take.drops === 'always' || (take.drops && hasAsked)) shelf.dropsUnused = true;

    const why = this.#whyStale(take, uses, trace);
    if (why) throw new StaleRecording(`${this.options.file} is stale for "${take.name}". ${why}`, this.options.command);
  }

  #whyStale(take: Take, uses: Use[], trace: TraceEntry[]): string | undefined {
    const missing = uses.find(({ status }) => status === 'missing');
    if (!missing) {
      // A memory's note is embedded within a transaction, which takes its own record of the miss with it.
      const lost = entriesOf(trace, 'action').find(({ data }) => data.error?.message.includes(NO_REPLY));
      if (lost) this.counts.missing++;
      return lost && `The text that "${lost.data.name}" embeds has changed.`;
    }
    const { replies } = this.#shelfOf(take);
    const made = new Set(uses.map(({ input }) => keyOf(input)));
    const unused = [...replies].flatMap(([key, exchange]) => (made.has(key) ? [] : exchange));
    if (replies.size > 0) return whyMissing(missing.input, unused);
    const hasFirst = this.#shelfOf({ ...take, repeat: 1 }).replies.size > 0;
    return hasFirst ? `It was recorded with fewer repeats than ${take.repeat}.` : 'It holds nothing under that name.';
  }

  /** `isGone`: of the cases and inputs that were not played, those that no longer exist. Returns how many replies it kept. */
  async save(isGone: (owner: Owner) => boolean = () => false): Promise<{ kept: number; dropped: number } | undefined> {
    const { file, mode } = this.options;
    if (file === undefined || mode === 'replay') return undefined;
    const shelves = [...this.#shelves.values()];
    const nameOf = ({ owner }: Shelf): string => scopeOf({ ...owner, repeat: 1 });
    const played = new Set(shelves.filter(({ isPlayed }) => isPlayed).map(nameOf));
    const sections = shelves.map((shelf): Section => {
      const { owner, replies, used, unanswered, dropsUnused } = shelf;
      if (!played.has(nameOf(shelf)) && isGone(owner)) return { ...owner, replies: [] };
      // A run that the model left without a reply has not shown which of the later ones it needs.
      const drops = dropsUnused && [...unanswered].every((key) => used.has(key));
      return {
        ...owner,
        replies: [...replies].flatMap(([key, exchange]) => (drops && !used.has(key) ? [] : exchange)),
      };
    });
    await writeSections(
      file,
      sections.filter(({ replies }) => replies.length > 0),
    );
    const kept = sections.flatMap(({ replies }) => replies).length;
    return { kept, dropped: shelves.flatMap(({ replies }) => [...replies]).length - kept };
  }

  #shelfOf({ from, name, repeat }: Owner): Shelf {
    const owner = { from, name, repeat };
    const shelf = this.#shelves.get(scopeOf(owner)) ?? {
      owner,
      replies: new Map(),
      used: new Set(),
      unanswered: new Set(),
    };
    this.#shelves.set(scopeOf(owner), shelf);
    return shelf;
  }
}

function scopeOf({ from, name, repeat }: Owner): string {
  return fingerprint([from, name, repeat]);
}

/** Each fits in one request. */
function batchesOf(exchanges: Exchange[]): Exchange[][] {
  const batches: Exchange[][] = [];
  let room = 0;
  for (const exchange of exchanges) {
    const bytes = Buffer.byteLength(JSON.stringify(exchange));
    if (bytes > room) {
      batches.push([]);
      room = limits.requestBytes / 2;
    }
    batches.at(-1)?.push(exchange);
    room -= bytes;
  }
  return batches;
}
