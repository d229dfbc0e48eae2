import { branchName, listBranches, openStrands, type StrandRow } from '../../runtime/store/runs/strands.ts';
import type { Each } from '../../src/define/flow.ts';
import { failureOf } from '../../src/errors/errors.ts';
import { earliest } from '../../src/protocol/pause.ts';
import { asOutput, carriedBy, entry } from '../../src/record/entries.ts';
import { asPayload, payloadOf } from '../../src/record/message.ts';
import { carry, valueOf } from '../../src/values/carried.ts';
import { end, type Move, outputOf, type Strand } from './strand.ts';

/** Gives each item a strand of its own, and gathers their endings in the order of the list. */
export async function fanOut(strand: Strand, { max }: Each): Promise<Move> {
  const { visit, data } = strand.opening;
  const list = payloadOf(data.message);
  const items = [...(valueOf(list) as Iterable<unknown>)];
  const branches = await listBranches(strand.runtime.db, strand.claim, visit);
  if (branches.length < items.length) {
    const openings = items.map((item, index) => {
      const place = { strand: branchName(strand.row.name, visit, index), visit: 1, turn: 0, call: 0 };
      return entry(place, 'message', {
        message: { ...data.message, ...asPayload(carry(item, 'The item', [list.trail])) },
      });
    });
    await strand.transaction((tx) => openStrands(tx, tx.runId, openings));
    return { do: 'branch', strands: openings.map((opening) => opening.strand), max };
  }

  const open = branches.filter(({ state }) => state !== 'ended');
  const runnable = open.filter(({ state, wakeAt }) => state !== 'parked' || (wakeAt && wakeAt <= strand.now));
  if (runnable.length > 0) return { do: 'branch', strands: runnable.map(({ name }) => name), max };
  if (open.length === 0) return gather(branches, data.message.confidence);
  return earliest(
    open.map(({ waitingFor, wakeAt }) => ({
      do: 'pause',
      waitingFor: waitingFor ?? undefined,
      until: wakeAt ?? undefined,
    })),
  );
}

function gather(branches: StrandRow[], confidence: number): Move {
  const results = branches.map(({ ending }) =>
    ending?.status === 'completed'
      ? { ok: true, output: valueOf(carriedBy(ending)) }
      : { ok: false, error: ending?.error },
  );
  const plan = branches.flatMap(({ ending }) => (ending?.status === 'completed' ? (ending.plan ?? []) : []));
  try {
    const trails = branches.map(({ ending }) => (ending?.status === 'completed' ? ending['~trail'] : undefined));
    const list = asOutput(carry(results, 'The list of results', trails));
    return outputOf(list.output, { ...list, plan, confidence });
  } catch (error) {
    return end('failed', failureOf(error));
  }
}
