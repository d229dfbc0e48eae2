// Everything that can be wrong with a case file is found here, with its line, before a server starts.
import { stat } from 'node:fs/promises';
import { z } from 'zod';
import { bareKeys, barePlaceholders, codesReadAsNumbers, textsCutShort } from '../../policies/language/yaml-slips.ts';
import { type Path, YamlSource } from '../../policies/language/yaml-source.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { hasData, invalidLine, parseLine } from '../../src/files/lines.ts';
import { readTextFile } from '../../src/files/text-file.ts';
import { limits } from '../../src/limits.ts';
import { isOutside, outsideFlowName } from '../../src/record/outside.ts';
import { isRecord } from '../../src/values/json.ts';
import { suggest } from '../../src/values/text.ts';
import { compileRules } from '../rules/compile.ts';
import { type Case, type Check, caseSchema } from './case.ts';
import { compileCheck, expressionIn } from './facts.ts';
import { compileSchema } from './layers/format.ts';

const headSchema = z.strictObject({
  defaults: caseSchema.omit({ name: true }).partial().optional(),
  cases: z.array(z.unknown()),
});

/** The keys under which people type free-form values. */
const FREE_TEXT = ['input', 'given', 'replies', 'output', 'says', 'neverSays'];

interface Reading {
  file: string;
  catalog: Catalog;
  /** From the command line. */
  defaults: Record<string, unknown>;
  cases: Case[];
  onNote(this: void, note: string): void;
}

export async function readCases(
  file: string,
  catalog: Catalog,
  defaults: Reading['defaults'] = {},
  onNote: Reading['onNote'] = console.error,
): Promise<Case[]> {
  const cannotRead = (error: unknown): never => {
    throw new BelayError('invalid_file', `${file} cannot be read: ${describeError(error)}.`, {
      fix: 'Check the file.',
    });
  };
  if ((await stat(file).catch(cannotRead)).size > limits.caseFileBytes) {
    throw invalidLine(file, 1, `A case file may have ${limits.caseFileBytes} bytes.`, 'Split it.');
  }
  const flows = catalog.flows.size > 0 ? [...catalog.flows.keys()] : flowsOf(catalog);
  const onlyFlow = flows.length === 1 ? flows[0] : undefined;
  const reading: Reading = { file, catalog, defaults: { flow: onlyFlow, ...defaults }, cases: [], onNote };
  const text = await readTextFile(file).catch(cannotRead);
  if (/\.(jsonl|ndjson)$/i.test(file)) {
    for (const [index, line] of text.split('\n').entries())
      if (hasData(line)) readLine(reading, index + 1, line.trim());
  } else readDocument(reading, text, { mayBeEmpty: true });
  if (reading.cases.length > 0) return reading.cases;
  throw invalidLine(file, 1, 'It holds no case.', 'Add one, or leave the file out.');
}

function readLine(reading: Reading, number: number, text: string): void {
  const { file } = reading;
  parseLine(file, number, text, 'case');
  try {
    readDocument(reading, text, { mayBeEmpty: false });
  } catch (error) {
    if (!(error instanceof BelayError)) throw error;
    throw new BelayError(error.code, error.message.replaceAll(`${file}:1:`, `${file}:${number}:`));
  }
}

/** One case, a list of cases, or `defaults` and `cases`. */
function readDocument(reading: Reading, text: string, { mayBeEmpty }: { mayBeEmpty: boolean }): void {
  const source = new YamlSource({ file: reading.file, text, code: 'invalid_file' });
  source.reportAll(barePlaceholders);
  source.throwProblems();
  // These are valid YAML, and a file that a release has opened must go on opening. So they are notes.
  source.noteAll(bareKeys);
  source.noteAll((written) => textsCutShort(written, text, FREE_TEXT));
  source.noteAll((written) => codesReadAsNumbers(written, FREE_TEXT));
  for (const note of source.notes) reading.onNote(note);
  const document = source.parse(z.unknown());
  if (Array.isArray(document))
    for (const [index, given] of document.entries()) addCase(reading, source, [index], given);
  else if (isRecord(document) && ('cases' in document || 'defaults' in document)) {
    const { cases } = source.parse(headSchema);
    reading.defaults = { ...reading.defaults, ...(document.defaults as object) };
    for (const [index, given] of cases.entries()) addCase(reading, source, ['cases', index], given);
  } else if (!mayBeEmpty || !isRecord(document) || Object.keys(document).length > 0)
    addCase(reading, source, [], document);
  source.throwProblems();
}

function addCase({ file, catalog, defaults, cases }: Reading, source: YamlSource, at: Path, given: unknown): void {
  if (!isRecord(given)) return source.report(at, 'A case is an object with a name, an input and what to expect.');
  const parsed = source.parseAt(at, caseSchema, withDefaults(defaults, given));
  if (!parsed) return;
  const read: Case = { ...parsed, flow: parsed.flow ?? '', file };
  if (cases.some(({ name }) => name === read.name))
    source.report([...at, 'name'], `Two cases are named "${read.name}".`);
  for (const [path, message] of problemsOf(read, catalog)) {
    const [key = '', inner] = path as string[];
    const isOwn = key === 'expect' && inner ? isRecord(given.expect) && inner in given.expect : key in given;
    source.report(isOwn || !defaults[key] || at[0] !== 'cases' ? [...at, ...path] : ['defaults', ...path], message);
  }
  cases.push(read);
}

/** `input`, `given` and `expect` are merged field by field. */
function withDefaults(defaults: Record<string, unknown>, own: Record<string, unknown>): object {
  const isRefused = isRecord(own.expect) && 'refused' in own.expect;
  const merged = ['input', 'given', ...(isRefused ? [] : ['expect'])].flatMap((key) => {
    const [base, mine] = [defaults[key], own[key]];
    return isRecord(base) && isRecord(mine) ? [[key, { ...base, ...mine }]] : [];
  });
  return { ...defaults, ...own, ...Object.fromEntries(merged) };
}

function flowsOf({ flows, outsideAgents }: Catalog): string[] {
  return [...flows.keys(), ...outsideAgents.map(outsideFlowName)];
}

type Problem = [path: Path, message: string];

/** What makes a well-formed case impossible to run, or unable to fail. */
function* problemsOf(read: Case, catalog: Catalog): Generator<Problem> {
  const { flow, expect, faults, recorded } = read;
  const flows = flowsOf(catalog);
  if (isOutside(read) && (read.generate || recorded))
    yield [[recorded ? 'recorded' : 'generate'], "An outside agent's call is neither generated nor recorded."];
  if (!flows.includes(flow)) {
    yield [['flow'], `${flow ? `There is no flow "${flow}".` : 'The flow is missing.'} ${suggest(flow, flows)}`];
  }
  if (expect.refused && Object.keys(expect).length > 1) {
    yield [['expect', 'refused'], 'A refused input starts no run, so nothing else can be expected of it.'];
  }
  if (expect.verdict && (Object.keys(expect).length > 1 || !faults?.length || read.generate)) {
    yield [
      ['expect', 'verdict'],
      'A case that expects a verdict needs faults. It expects nothing else, and generates none.',
    ];
  }
  if (expect.refused && read.generate) yield [['generate'], 'Cases are generated from an input that is good.'];
  if (recorded && (faults || read.generate))
    yield [['recorded'], 'A recorded case can have no faults, and generates none.'];
  if (recorded && Buffer.byteLength(JSON.stringify([read.input, recorded])) > limits.requestBytes) {
    yield [['recorded'], `With its input, a recording may have ${limits.requestBytes} bytes.`];
  }
  if (faults) yield* thrownBy(['faults'], () => compileRules(faults, catalog.faults));
  if (expect.schema) yield* thrownBy(['expect', 'schema'], () => compileSchema(expect.schema ?? {}));

  for (const key of ['writes', 'mayWrite', 'undone'] as const) {
    for (const [index, { name }] of (expect[key] ?? []).entries()) {
      yield* unknownName(['expect', key, index], catalog, 'action', name);
    }
  }
  for (const [index, source] of (expect.same ?? []).entries())
    yield* expressionProblems(['expect', 'same', index], source);
  for (const [index, check] of (expect.checks ?? []).entries()) {
    yield* problemsOfCheck(['expect', 'checks', index], check, read, catalog);
  }
}

function* problemsOfCheck(at: Path, { tool, input, that }: Check, read: Case, catalog: Catalog): Generator<Problem> {
  yield* expressionProblems([...at, 'that'], that, tool === undefined ? [] : ['result']);
  for (const [field, value] of Object.entries(input ?? {})) {
    const source = expressionIn(value);
    if (source !== undefined) yield* expressionProblems([...at, 'input', field], source);
  }
  if (tool === undefined) {
    if (input) yield [at, 'The input is for a tool, and "tool" is missing.'];
    return;
  }
  yield* unknownName([...at, 'tool'], catalog, 'tool', tool);
  if (catalog.find(read.flow, 'tool', tool)?.spec.memory)
    yield [[...at, 'tool'], 'A memory can be read only inside a run.'];
  if (read.recorded) yield [[...at, 'tool'], 'A recorded case leaves nothing outside for a tool to read.'];
}

function* unknownName(at: Path, catalog: Catalog, kind: 'tool' | 'action', name: string): Generator<Problem> {
  const names = catalog.definitions.filter((known) => known.kind === kind).map((known) => known.name);
  if (!names.includes(name)) yield [at, `There is no ${kind} "${name}". ${suggest(name, names)}`];
}

function expressionProblems(at: Path, source: string, more: string[] = []): Generator<Problem> {
  return thrownBy(at, () => compileCheck(source.replace(/\{\{\w+\}\}/g, '0'), more));
}

function* thrownBy(at: Path, compile: () => unknown): Generator<Problem> {
  try {
    compile();
  } catch (error) {
    // Rules are compiled from a text of their own, whose lines are not the file's.
    yield [
      at,
      describeError(error)
        .replace(/\s*rules:\d+:\d+: /g, ' ')
        .trim(),
    ];
  }
}
