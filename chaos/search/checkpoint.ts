// A file to which a search adds what it learns as it goes, so that another command can go on from there. Each line is
// one entry, so a process that is killed loses at most the line that it was writing.
import { appendFileSync, existsSync } from 'node:fs';
import { chmod, readFile, stat, truncate } from 'node:fs/promises';
import { z } from 'zod';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { invalidLine } from '../../src/files/lines.ts';
import { fingerprint, parseJson } from '../../src/values/json.ts';
import type { Made } from './made.ts';
import type { Visit } from './path.ts';

/** By kind, the value of an entry. */
export interface Entries {
  begun: string;
  /** Something on which the verdicts depend, as a hash. */
  fact: string;
  /** The project's files of code, each with its hash. */
  files: Record<string, string>;
  run: Made;
  survey: Visit[];
  /** What an input did wrong with no fault. */
  unaided: string;
}

const lineSchema = z.object({ kind: z.string(), key: z.string(), value: z.unknown(), hash: z.string() });
type Line = z.infer<typeof lineSchema>;

const START = '{"kind":"begun"';
const NEWLINE = 10;
/** It holds the traces of wrong runs. */
const OWNER_ONLY = 0o600;
const START_ANEW = 'To start anew, delete it or name another file.';

export class Checkpoint {
  readonly file: string;
  /** As they were when the file was opened, by kind and then by key. */
  readonly #earlier = new Map<string, Map<string, unknown>>();

  readonly #added = new Map<string, number>();

  private constructor(file: string, lines: Line[]) {
    this.file = file;
    for (const { kind, key, value } of lines)
      this.#earlier.set(kind, (this.#earlier.get(kind) ?? new Map<string, unknown>()).set(key, value));
  }

  /** Begins the file if there is none, or if it holds no run yet. */
  static async open(file: string): Promise<Checkpoint> {
    const bytes = existsSync(file) ? await readFile(file) : Buffer.alloc(0);
    if (!START.startsWith(bytes.subarray(0, START.length).toString()))
      throw new BelayError('invalid_file', `${file} is no checkpoint of a search.`, { fix: 'Name another file.' });
    const whole = bytes.subarray(0, bytes.lastIndexOf(NEWLINE) + 1);
    const lines = linesIn(file, whole.toString());
    const hasRuns = lines.some(({ kind }) => kind === 'run' || kind === 'unaided');
    if (existsSync(file) && (await stat(file)).isFile()) await chmod(file, OWNER_ONLY);
    if (bytes.length > 0) await truncate(file, hasRuns ? whole.length : 0);
    const checkpoint = new Checkpoint(file, hasRuns ? lines : []);
    if (!hasRuns) checkpoint.add('begun', '', new Date().toISOString());
    return checkpoint;
  }

  /** What earlier commands have added, by key. */
  earlier<Kind extends keyof Entries>(kind: Kind): ReadonlyMap<string, Entries[Kind]> {
    return (this.#earlier.get(kind) ?? new Map()) as Map<string, Entries[Kind]>;
  }

  /** How many entries this command has added. */
  added(kind: keyof Entries): number {
    return this.#added.get(kind) ?? 0;
  }

  /** Synchronous, so that the lines of runs that end together cannot mix. */
  add<Kind extends keyof Entries>(kind: Kind, key: string, value: Entries[Kind]): void {
    const line = JSON.stringify({ kind, key, value, hash: hashOf({ kind, key, value }) });
    try {
      appendFileSync(this.file, `${line}\n`, { mode: OWNER_ONLY });
      this.#added.set(kind, this.added(kind) + 1);
    } catch (error) {
      throw new BelayError('drill_ended', `${this.file} cannot be written: ${describeError(error)}.`);
    }
  }

  /** Refuses to go on if one of these differs from when the file was begun. Each key is a subject, such as "the seed". */
  dependOn(facts: Record<string, unknown>): void {
    const known = this.earlier('fact');
    const hashes = Object.entries(facts).map(([subject, fact]) => [subject, fingerprint(fact)] as const);
    this.refuseIfChanged(hashes.flatMap(([subject, hash]) => ((known.get(subject) ?? hash) === hash ? [] : subject)));
    for (const [subject, hash] of hashes) if (!known.has(subject)) this.add('fact', subject, hash);
  }

  refuseIfChanged(changed: readonly string[]): void {
    if (changed.length === 0) return;
    const named = changed.length > 5 ? [...changed.slice(0, 4), `${changed.length - 4} more`] : changed;
    const problem = `The verdicts in ${this.file} may not hold any more. Changed since it was begun: ${named.join(', ')}.`;
    throw new BelayError('invalid_usage', problem, { fix: `To go on, change that back. ${START_ANEW}` });
  }
}

function linesIn(file: string, text: string): Line[] {
  return text.split('\n').flatMap((written, index) => {
    if (written.trim() === '') return [];
    const { data: line } = lineSchema.safeParse(parseJson(written));
    if (line && line.hash === hashOf(line)) return line;
    throw invalidLine(file, index + 1, 'This line of the checkpoint is damaged.', START_ANEW);
  });
}

function hashOf({ kind, key, value }: Omit<Line, 'hash'>): string {
  return fingerprint(JSON.stringify([kind, key, value])).slice(0, 8);
}
