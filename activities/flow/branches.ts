// Opens a strand's branches, and waits for them to end.
import { listBranches, openStrands, type StrandRow } from '../../runtime/store/runs/strands.ts';
import { earliest } from '../../src/protocol/pause.ts';
import { type Ending, entry } from '../../src/record/entries.ts';
import type { Message } from '../../src/record/message.ts';
import { outOfBudget, spentRunBudget } from './budget.ts';
import { type Move, messagesReadIn, type Strand } from './strand.ts';

export interface Branch {
  name: string;
  message: Message;
}

/** The workflow then moves them, `max` at a time. */
export async function openBranches(strand: Strand, branches: Branch[], max: number): Promise<Move> {
  const heard = messagesReadIn(strand.entries) || undefined;
  const openings = branches.map(({ name, message }) =>
    entry({ strand: name, visit: 1, turn: 0, call: 0 }, 'message', { message, heard }),
  );
  await strand.transaction((tx) => openStrands(tx, tx.runId, openings));
  return { do: 'branch', strands: branches.map(({ name }) => name), max };
}

/** How each branch of the visit has ended, by name and in the order of its list. Until all have, what to do about that. */
export async function joinBranches(strand: Strand, max: number): Promise<Map<string, Ending> | Move> {
  const branches = await listBranches(strand.runtime.db, strand.claim, strand.opening.visit);
  const open = branches.filter(({ state }) => state !== 'ended');
  if (open.length === 0) return new Map(branches.map(({ name, ending }) => [name, ending as Ending]));

  const needsBudget = ({ waitingFor }: StrandRow): boolean => waitingFor === 'budget';
  const spent = open.some(needsBudget) && (await spentRunBudget(strand));
  const runnable = open.filter(
    (row) => row.state !== 'parked' || (row.wakeAt && row.wakeAt <= strand.now) || (needsBudget(row) && !spent),
  );
  if (runnable.length > 0) return { do: 'branch', strands: runnable.map(({ name }) => name), max };
  if (spent) return outOfBudget(strand, spent);
  return earliest(
    open.map(({ waitingFor, wakeAt }) => ({
      do: 'pause',
      waitingFor: waitingFor ?? undefined,
      until: wakeAt ?? undefined,
    })),
  );
}
