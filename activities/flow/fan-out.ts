// The two steps that are made of branches: `each` and `parallel`.
import type { Each, ItemResult, Parallel } from '../../src/define/steps.ts';
import { failureOf } from '../../src/errors/errors.ts';
import { branchName } from '../../src/record/branches.ts';
import { asOutput, carriedBy, type Ending } from '../../src/record/entries.ts';
import { placesOfItems } from '../../src/record/items.ts';
import { asPayload, payloadOf } from '../../src/record/message.ts';
import { carry, valueOf } from '../../src/values/carried.ts';
import type { Json } from '../../src/values/json.ts';
import { joinBranches, openBranches } from './branches.ts';
import { end, type Move, outputOf, type Strand } from './strand.ts';

/** Gives each item a strand of its own, and gathers their endings in the order of the list. */
export async function runEach(strand: Strand, { max }: Each): Promise<Move> {
  const { visit, data } = strand.opening;
  const ended = await joinBranches(strand, max);
  if ('do' in ended) return ended;
  const list = payloadOf(data.message);
  const items = [...(valueOf(list) as Iterable<unknown>)];
  const endings = [...ended.values()];
  if (endings.length === items.length) return gather(strand, endings, endings.map(resultOf));

  const places = placesOfItems(strand.run.input, list.json as Json[]);
  const branches = items.map((item, index) => ({
    places: places[index],
    name: branchName(strand.row.name, visit, index),
    message: { ...data.message, ...asPayload(carry(item, 'The item', [list.trail])) },
  }));
  return openBranches(strand, branches, max);
}

/** Gives each member a strand of its own, and gathers their endings by key. */
export async function runParallel(strand: Strand, { steps }: Parallel): Promise<Move> {
  const { visit, data } = strand.opening;
  const members = Object.keys(steps).map((key) => ({
    key,
    name: branchName(strand.row.name, visit, key),
    message: { ...data.message, to: `${data.message.to}.${key}` },
  }));
  const ended = await joinBranches(strand, members.length);
  if ('do' in ended) return ended;
  // All of them at first, and later any that a deploy has added.
  const missing = members.filter(({ name }) => !ended.has(name));
  if (missing.length > 0) return openBranches(strand, missing, members.length);

  const endings = members.map(({ key, name }) => [key, ended.get(name) as Ending] as const);
  const results = Object.fromEntries(endings.map(([key, ending]) => [key, resultOf(ending)]));
  return gather(
    strand,
    endings.map(([, ending]) => ending),
    results,
  );
}

function resultOf(ending: Ending): ItemResult<unknown> {
  return ending.status === 'completed'
    ? { ok: true, output: valueOf(carriedBy(ending)) }
    : { ok: false, error: ending.error };
}

function gather({ opening }: Strand, endings: Ending[], results: unknown): Move {
  const completed = endings.filter((ending) => ending.status === 'completed');
  const plan = completed.flatMap((ending) => ending.plan ?? []);
  try {
    const trails = completed.map((ending) => ending['~trail']);
    const all = asOutput(carry(results, 'The list of results', trails));
    return outputOf(all.output, { ...all, plan, confidence: opening.data.message.confidence });
  } catch (error) {
    return end('failed', failureOf(error));
  }
}
