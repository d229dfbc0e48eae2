// A recording as it is committed: YAML, in an order that does not depend on which run was first.
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { dirname, relative, sep } from 'node:path';
import { Document, visit } from 'yaml';
import { z } from 'zod';
import { YamlSource } from '../../policies/language/yaml-source.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { invalidLine } from '../../src/files/lines.ts';
import { readTextFile } from '../../src/files/text-file.ts';
import { type Exchange, exchangeSchema, keyOf } from '../../src/replies/format.ts';

const VERSION = 1;
const HEADER = '# The replies of models, written by Belay with --record. Of each request it holds only hashes.\n';

/** Whose replies they are. */
export interface Owner {
  /** A case file, relative to the recording, or a drill. */
  from: string;
  /** Of the case or the input. */
  name: string;
  /** From 1. Each repeat of a case, and each baseline of an input, has replies of its own. */
  repeat: number;
}

export interface Section extends Owner {
  replies: Exchange[];
}

/** The same from any working directory, and on any system. */
export function caseSource(recording: string, caseFile: string): string {
  return relative(dirname(recording), caseFile).split(sep).join('/');
}

const fileSchema = z.strictObject({
  version: z.literal(VERSION),
  runs: z.array(
    z.strictObject({ from: z.string(), name: z.string(), repeat: z.int().min(1), replies: z.array(exchangeSchema) }),
  ),
});

export async function readSections(file: string): Promise<Section[]> {
  const fix = `Restore it from version control, or delete it and run this command with --record.`;
  const text = await readTextFile(file).catch((error: unknown) => {
    throw new BelayError('invalid_file', `${file} cannot be read: ${describeError(error)}.`, { fix });
  });
  const conflict = text.split('\n').findIndex((line) => /^(?:<{7}|={7}|>{7})(?: |$)/.test(line));
  if (conflict >= 0)
    throw invalidLine(
      file,
      conflict + 1,
      'It holds a merge conflict.',
      'Keep either side, and run this command with --record.',
    );
  const version = Number(/^version: (\d+)$/m.exec(text)?.[1]);
  if (version > VERSION) {
    const problem = `${file} has format ${version}, and this release of Belay reads format ${VERSION}.`;
    throw new BelayError('invalid_file', problem, { fix: 'Upgrade belay-agents.' });
  }
  try {
    return new YamlSource({ file, text, code: 'invalid_file' }).parse(fileSchema).runs;
  } catch (error) {
    throw new BelayError('invalid_file', `This is no recording, or a damaged one. ${describeError(error)}`, { fix });
  }
}

/** In one step, so that a crash cannot cost the replies that were there. */
export async function writeSections(file: string, sections: Section[]): Promise<void> {
  const runs = inOrder(sections, ({ from, name, repeat }) => [from, name, `${repeat}`]).map(
    ({ from, name, repeat, replies }) => ({
      ...{ from, name, repeat },
      // Parsing puts the fields in one order.
      replies: inOrder(replies, (one) => [one.at ?? '~', keyOf(one)]).map((one) => exchangeSchema.parse(one)),
    }),
  );
  const draft = `${file}.${process.pid}.tmp`;
  await mkdir(dirname(file), { recursive: true });
  await writeFile(draft, HEADER + asYaml({ version: VERSION, runs }));
  await rename(draft, file);
}

/** Editors and commit hooks trim the ends of lines and replace tabs, which in a block of text would change a reply. */
function asYaml(content: object): string {
  const document = new Document(content, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && /\t|[^\S\n]$/m.test(node.value)) node.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true });
}

/** Numbers by their size, and the same on every machine. */
function inOrder<Item>(items: Item[], by: (item: Item) => string[]): Item[] {
  const keyed = items.map((item) => ({
    item,
    key: by(item)
      .join('\0')
      .replace(/\d+/g, (digits) => digits.padStart(12, '0')),
  }));
  return keyed.sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key)).map(({ item }) => item);
}
