// Judges a soak by the bank's books, against what its callers and its reviewer intended. Belay's ledger has no say.
import { MINUTE_MS } from '../../src/time/duration.ts';
import type { Entry } from '../crash/record.ts';
import { rounded } from '../support/figures.ts';
import { type Intent, type MemorySample, REVIEWED_ABOVE, type SoakRecord } from './record.ts';

/** In a shorter soak, caches are still filling during the second half. */
export const MEMORY_JUDGED_FROM_MS = 20 * MINUTE_MS;
/** Memory is flat if its trend over the second half adds no more than this share. */
const FLAT = 0.1;
const FEWEST_SAMPLES = 10;

const WRONGS = [
  'duplicate',
  'lost',
  'rejected',
  'unapproved',
  'unasked',
  'duplicateUndo',
  'lostUndo',
  'unaskedUndo',
] as const;
export type Wrong = (typeof WRONGS)[number];

export interface Trend {
  process: string;
  measure: 'heapMb' | 'residentMb';
  meanMb: number;
  mbPerMinute: number;
  /** Absent if the soak was too short to say. */
  isFlat?: boolean;
}

export interface Report
  extends Pick<SoakRecord, 'seed' | 'faults' | 'faultsWanted' | 'jobs' | 'reviews' | 'stuck' | 'surprises'> {
  passed: boolean;
  minutes: number;
  faultsHit: number;
  payments: number;
  writes: number;
  undos: number;
  /** The accounts, each of which begins with its job's id. */
  wrongs: Record<Wrong, string[]>;
  memory: Trend[];
}

export function judge(record: SoakRecord): Report {
  const { seed, faults, faultsWanted, jobs, reviews, stuck, surprises, intents, books, elapsedMs } = record;
  const accounts = new Map<string, { intent?: Intent; entries: Entry[] }>(
    intents.map((intent) => [intent.account, { intent, entries: [] }]),
  );
  for (const entry of books) {
    const known = accounts.get(entry.account) ?? { entries: [] };
    known.entries.push(entry);
    accounts.set(entry.account, known);
  }
  const found = [...accounts].map(([account, { intent, entries }]) => ({ account, has: wrongsOf(intent, entries) }));
  const wrongs = Object.fromEntries(
    WRONGS.map((wrong) => [wrong, found.filter(({ has }) => has[wrong]).map(({ account }) => account)]),
  ) as Report['wrongs'];

  const memory = Object.entries(record.memory).flatMap(([process, samples]) =>
    (['heapMb', 'residentMb'] as const).map((measure) => ({
      process,
      measure,
      ...trendOf(samples, measure, elapsedMs),
    })),
  );
  const faultsHit = Object.values(faults).reduce((sum, hits) => sum + hits, 0);
  const writes = books.filter(({ kind }) => kind === 'write').length;
  const isClean = [stuck, surprises, ...Object.values(wrongs)].every(({ length }) => length === 0);
  return {
    passed: isClean && writes > 0 && faultsHit >= faultsWanted && memory.every(({ isFlat }) => isFlat !== false),
    ...{ seed, minutes: rounded(elapsedMs / MINUTE_MS), faultsWanted, faultsHit, faults, jobs, reviews },
    ...{ payments: intents.length, writes, undos: books.length - writes, wrongs, stuck, surprises, memory },
  };
}

function wrongsOf(intent: Intent | undefined, entries: Entry[]): Record<Wrong, boolean> {
  const writes = entries.filter(({ kind }) => kind === 'write');
  const undos = entries.length - writes.length;
  const isPaid = writes.length > 0;
  return {
    duplicate: writes.length > 1,
    lost: intent?.wanted === 'yes' && !isPaid,
    rejected: intent?.wanted === 'no' && isPaid,
    unapproved: isPaid && intent !== undefined && intent.amount > REVIEWED_ABOVE && !intent.isApproved,
    unasked: entries.some(({ amount }) => amount !== intent?.finalAmount || !intent),
    duplicateUndo: undos > 1,
    lostUndo: intent?.isUndone === true && isPaid && undos === 0,
    unaskedUndo: undos > 0 && !(intent?.isUndone && isPaid),
  };
}

/** By least squares, over the second half. */
function trendOf(
  all: MemorySample[],
  measure: Trend['measure'],
  elapsedMs: number,
): Omit<Trend, 'process' | 'measure'> {
  const samples = all.filter(({ atMs }) => atMs >= elapsedMs / 2);
  const mean = (of: (sample: MemorySample) => number): number =>
    samples.reduce((sum, sample) => sum + of(sample), 0) / samples.length;
  const [middleMs, meanMb] = [mean(({ atMs }) => atMs), mean((sample) => sample[measure])];
  const mbPerMs =
    mean((sample) => (sample.atMs - middleMs) * (sample[measure] - meanMb)) /
    mean(({ atMs }) => (atMs - middleMs) ** 2);
  const isFlat = samples.length >= FEWEST_SAMPLES && (mbPerMs * elapsedMs) / 2 <= FLAT * meanMb;
  return {
    meanMb: rounded(meanMb),
    mbPerMinute: rounded(mbPerMs * MINUTE_MS, 2),
    isFlat: elapsedMs >= MEMORY_JUDGED_FROM_MS ? isFlat : undefined,
  };
}
