// One defence from start to end: take it out, search, apply the remedy, and search again in a random order.
import type { DrillReport } from '../../chaos/drill/report.ts';
import type { Finding } from '../../chaos/findings/finding.ts';
import type { PackName } from '../../chaos/rules/packs.ts';
import type { Bench } from '../support/harness.ts';
import { withAssistant } from './assistant.ts';
import type { Defence } from './defences.ts';
import { asWritten, isNamedBy } from './edits.ts';

export interface Terms {
  seed: number;
  /** The most runs that one search makes. */
  cap: number;
  packs: PackName[];
}

export interface Searched {
  /** Up to its first wrong run, or all that it made. */
  runs: number;
  /** It found nothing, and had tries left. */
  capped: boolean;
  finding?: Finding;
}

export interface Result extends Terms {
  id: string;
  search: Searched;
  /** The rest is there only if the search found something. */
  random?: Searched;
  named?: boolean;
  /** `as written`: from the remedy's data. `own code`: the assistant's own definition of what the remedy names. */
  applied?: 'as written' | 'own code';
  /** Whether the reproduction then passes as a drill. */
  mended?: boolean;
}

export async function tryDefence(bench: Bench, defence: Defence, terms: Terms): Promise<Result> {
  const { id, input, parts } = defence;
  const { seed, cap, packs } = terms;
  const edits = parts.map(({ remove }) => remove);
  const { search, random } = await withAssistant(bench, { edits, input }, async (drill) => {
    const run = async (order: { random: boolean }): Promise<Searched> =>
      searched(await drill({ packs }, { seed, runs: cap, concurrency: 10, search: { first: true, ...order } }));
    const guided = await run({ random: false });
    return { search: guided, random: guided.finding && (await run({ random: true })) };
  });
  return {
    ...terms,
    id,
    search,
    random,
    ...(search.finding && (await tryRemedy(bench, defence, search.finding, seed))),
  };
}

export async function tryRemedy(
  bench: Bench,
  { input, parts }: Defence,
  { remedy, reproduction: { rules } }: Finding,
  seed: number,
): Promise<Pick<Result, 'named' | 'applied' | 'mended'>> {
  const named = remedy && parts.find((part) => isNamedBy(part, remedy));
  if (!named) return { named: false };
  const written = asWritten(remedy);
  const stillOut = parts.filter((part) => written || part !== named).map(({ remove }) => remove);
  const edits = written ? [...stillOut, written] : stillOut;
  const { passed } = await withAssistant(bench, { edits, input }, (drill) => drill({ rules }, { seed, runs: 1 }));
  return { named: true, applied: written ? 'as written' : 'own code', mended: passed };
}

/** Runs go side by side, so a few more may have been begun before the first wrong one ended. */
function searched({ findings = [], coverage, failures, runs }: DrillReport): Searched {
  const [finding] = findings.toSorted((a, b) => Math.min(...a.runs) - Math.min(...b.runs));
  if (finding) return { runs: Math.min(...finding.runs), capped: false, finding };
  const aborted = failures.find((failure) => failure.includes('aborted'));
  if (aborted) throw new Error(aborted);
  return { runs, capped: Object.values(coverage?.stages ?? {}).some(({ left }) => left > 0) };
}
