// Opens a strand's branches, and waits for them to end.
import { type BranchGroup, listBranches, openBranchesOf, openStrands } from '../../runtime/store/runs/strands.ts';
import type { Branch as Fork } from '../../src/protocol/activities.ts';
import { earliest, FOR_LANE, type Pause } from '../../src/protocol/pause.ts';
import { type Ending, entry, type ItemPlace } from '../../src/record/entries.ts';
import { itemPlacesIn } from '../../src/record/items.ts';
import type { Message } from '../../src/record/message.ts';
import { outOfBudget, spentRunBudget } from './budget.ts';
import { type Halt, type Move, messagesReadIn, type Strand } from './strand.ts';

export interface Branch {
  name: string;
  message: Message;
  /** Of an item. A called agent has those of its caller. */
  places?: ItemPlace[];
}

/** The workflow then moves them, `max` at a time. */
export async function openBranches(strand: Strand, branches: Branch[], max: number): Promise<Move> {
  const heard = messagesReadIn(strand.entries) || undefined;
  const openings = branches.map(({ name, message, places = itemPlacesIn(strand.entries) }) =>
    entry({ strand: name, visit: 1, turn: 0, call: 0 }, 'message', {
      ...{ message, heard },
      '~item': places.length > 0 ? places : undefined,
    }),
  );
  await strand.transaction((tx) => openStrands(tx, tx.runId, openings));
  const names = branches.map(({ name }) => name);
  return fork(strand, [{ standing: 'new', names, count: names.length, waitingFor: null, wakeAt: null }], names, max);
}

/** How each branch of the visit has ended, by name and in the order of its list. Until all have, what to do about that. */
export async function joinBranches(strand: Strand, max: number): Promise<Map<string, Ending> | Move> {
  const { runtime, claim, opening } = strand;
  const open = await openBranchesOf(runtime.db, claim, opening.visit, ['lane', 'budget']);
  if (open.length === 0) {
    const ended = await listBranches(runtime.db, claim, opening.visit);
    return new Map(ended.map(({ name, ending }) => [name, ending as Ending]));
  }

  const waitingFor = (what: Pause['waitingFor']): string[] =>
    open.flatMap((group) => (group.waitingFor === what ? group.names : []));
  const spent = waitingFor('budget').length > 0 && (await spentRunBudget(strand));
  const queued = [...waitingFor('lane'), ...(spent ? [] : waitingFor('budget')), ...namesIn(open, 'new')];
  const woken = namesIn(open, 'woken');
  if (woken.length > 0 || (queued.length > 0 && strand.hasLane)) return fork(strand, open, [...woken, ...queued], max);
  const pause = pauseOf(open);
  const move = queued.length > 0 ? FOR_LANE : spent ? outOfBudget(strand, spent) : pause;
  return move.do === 'pause' ? { ...move, until: pause.until } : move;
}

/** While a person is asked about a visit, its branches call no model. What has been approved is still written. */
export async function besideEscalation(strand: Strand, pause: Pause): Promise<Halt> {
  const open = await openBranchesOf(strand.runtime.db, strand.claim, strand.opening.visit, []);
  const woken = namesIn(open, 'woken');
  if (woken.length > 0) return { ...fork(strand, open, woken, 1), withoutLanes: true };
  return { ...pause, until: earliest([pause, pauseOf(open)]).until };
}

function fork({ claim, now }: Strand, open: BranchGroup[], strands: string[], max: number): Fork {
  const { until } = pauseOf(open);
  const width = open.reduce((sum, { count }) => sum + count, 0);
  const news = { woken: namesIn(open, 'woken'), ms: until && Math.max(1, until.getTime() - now.getTime()) };
  return { do: 'branch', strands, max: Math.min(max, width), news, epoch: claim.epoch };
}

function namesIn(open: BranchGroup[], standing: BranchGroup['standing']): string[] {
  return open.flatMap((group) => (group.standing === standing ? group.names : []));
}

function pauseOf(open: BranchGroup[]): Pause {
  return earliest(
    open.map(({ waitingFor, wakeAt }) => ({
      do: 'pause',
      waitingFor: waitingFor ?? undefined,
      until: wakeAt ?? undefined,
    })),
  );
}
