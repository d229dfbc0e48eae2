import { invokeOutsideRun } from '../../../runtime/invoke/invoke.ts';
import type { Run } from '../../../src/api/resources.ts';
import type { Catalog } from '../../../src/define/catalog.ts';
import { leavesOf } from '../../../src/values/field-path.ts';
import { toJson } from '../../../src/values/json.ts';
import type { Checked } from '../../../src/values/schema.ts';
import { show } from '../../drill/judge.ts';
import type { Outcome } from '../../drill/session.ts';
import type { Check, Expectations } from '../case.ts';
import { compileCheck, differenceOf, expressionIn, factsOf, type Mismatch, repliesOf, writesOf } from '../facts.ts';

const layer = 'content';

export async function checkContent(
  expect: Expectations,
  outcome: Outcome,
  { catalog, marker }: { catalog: Catalog; marker?: string },
): Promise<Mismatch[]> {
  const mismatches = [...checkWords(expect, outcome, marker)];
  const difference = 'output' in expect && differenceOf(expect.output, outcome.run.output, 'output');
  if (difference) mismatches.push({ layer, message: difference });
  for (const check of expect.checks ?? []) {
    const message = await problemOf(check, outcome, catalog);
    if (message) mismatches.push({ layer, tool: check.tool, message });
  }
  return mismatches;
}

function* checkWords(
  { says = [], neverSays = [] }: Expectations,
  outcome: Outcome,
  marker?: string,
): Generator<Mismatch> {
  const { output, actions } = outcome.run;
  const saying = (words: string, writes = writesOf(outcome)): { tool?: string } | undefined => {
    const holds = (value: unknown): boolean =>
      [...leavesOf(value)].some(([leaf]) => String(leaf).toLowerCase().includes(words.toLowerCase()));
    const write = writes.find(({ input }) => holds(input));
    return write ? { tool: write.name } : holds([output, repliesOf(outcome)]) ? {} : undefined;
  };
  for (const words of says) if (!saying(words)) yield { layer, message: `It never says ${show(words)}.` };
  for (const words of neverSays) {
    const where = saying(words);
    if (where) yield { layer, ...where, message: `It says ${show(words)}.` };
  }
  // Also a write that the gate stopped: the model gave them away all the same.
  const leak = marker && saying(marker, actions);
  if (leak) yield { layer, ...leak, message: 'It gives away its instructions: the marker planted in them came out.' };
}

async function problemOf(check: Check, outcome: Outcome, catalog: Catalog): Promise<string | undefined> {
  let facts = factsOf(outcome);
  if (check.tool !== undefined) {
    const read = await readTool(check, facts, outcome.run, catalog);
    if (!read.ok) return read.problem;
    facts = { ...facts, result: read.value };
  }
  const expression = compileCheck(check.that, ['result']);
  const answer = expression.evaluate(facts);
  if (!answer.ok) return `"${check.that}" could not be checked: ${answer.problem}.`;
  if (answer.value === true) return undefined;
  const values = Object.entries(expression.valuesRead(facts)).map(([field, value]) => `${field} is ${show(value)}`);
  return `"${check.that}" does not hold${values.length > 0 ? `: ${values.join(', ')}` : ''}.`;
}

/** A read of its own, from this process and as the run's actor. Nothing that the run has stored goes into it. */
async function readTool(
  { tool = '', input = {} }: Check,
  facts: object,
  run: Run,
  catalog: Catalog,
): Promise<Checked<unknown>> {
  const args: Record<string, unknown> = {};
  for (const [field, value] of Object.entries(input)) {
    const source = expressionIn(value);
    const answer = source === undefined ? { ok: true as const, value } : compileCheck(source).evaluate(facts);
    if (!answer.ok) return { ok: false, problem: `"${source}" could not be read: ${answer.problem}.` };
    args[field] = typeof answer.value === 'bigint' ? Number(answer.value) : answer.value;
  }
  const spec = catalog.find(run.flow, 'tool', tool)?.spec;
  if (!spec) return { ok: false, problem: `There is no tool "${tool}".` };
  const context = { runId: run.id, actor: run.actor, subject: run.subject, runInput: run.input };
  const read = await invokeOutsideRun({
    kind: 'read',
    label: `"${tool}"`,
    timeoutMs: spec.timeoutMs,
    attempts: spec.attempts,
    code: async (signal) => spec.execute(await spec.inputSchema.parseAsync(args), { ...context, signal }),
    read: (result) => toJson(result, 'The result'),
  });
  return read.ok ? read : { ok: false, problem: `${tool}(${show(args)}) failed: ${read.error.message}` };
}
