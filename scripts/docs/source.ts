// Reads declarations and their comments from the source.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type ESTree, type ParseResult, parseSync } from 'vite';

export interface Source extends Pick<ParseResult, 'program' | 'comments'> {
  path: string;
  text: string;
}

export interface Declared {
  source: Source;
  node: ESTree.Node;
  comment: string | undefined;
}

export function sourceOf(path: string, text = readFileSync(path, 'utf8')): Source {
  const { program, comments, errors } = parseSync(path, text);
  if (errors[0]) throw new Error(`${path}: ${errors[0].message}`);
  return { path, text, program, comments };
}

/** The doc comment just above a node, as one line and without its tags. */
export function commentOn({ text, comments }: Source, node: ESTree.Span): string | undefined {
  const comment = comments.findLast(({ end }) => end <= node.start);
  if (!comment?.value.startsWith('*') || text.slice(comment.end, node.start).trim() !== '') return undefined;
  const line = comment.value.replace(/(^|\n) *\* ?/g, ' ');
  return line.replace('@experimental', 'It is experimental.').trim();
}

/** A function or type that the file declares, or imports from another of the project's files. */
export function declarationOf(source: Source, name: string): Declared | undefined {
  for (const statement of source.program.body) {
    if (statement.type === 'ImportDeclaration' && statement.specifiers.some(({ local }) => local.name === name)) {
      const from = statement.source.value;
      return from.startsWith('.') ? declarationOf(sourceOf(join(dirname(source.path), from)), name) : undefined;
    }
    const node = statement.type === 'ExportNamedDeclaration' ? statement.declaration : statement;
    if (node && 'id' in node && node.id?.type === 'Identifier' && node.id.name === name) {
      return { source, node, comment: commentOn(source, statement) };
    }
  }
  return undefined;
}

export interface Entry {
  name: string;
  comment: string | undefined;
  /** The last `//` comment above it. */
  heading: string;
}

/** The entries of the object that a file exports. */
export function entriesOf(source: Source): Entry[] {
  const [exported] = source.program.body.flatMap((statement) =>
    statement.type === 'ExportNamedDeclaration' && statement.declaration?.type === 'VariableDeclaration'
      ? statement.declaration.declarations
      : [],
  );
  let value = exported?.init;
  while (value?.type === 'TSAsExpression' || value?.type === 'TSSatisfiesExpression') value = value.expression;
  if (value?.type !== 'ObjectExpression') throw new Error(`${source.path} exports no object.`);
  return value.properties.map((entry) => {
    const heading = source.comments.findLast(({ type, end }) => type === 'Line' && end < entry.start)?.value.trim();
    if (entry.type !== 'Property' || entry.key.type !== 'Identifier' || !heading) {
      throw new Error(`${source.path}: every entry needs a plain name, and a "// Heading" somewhere above it.`);
    }
    return { name: entry.key.name, comment: commentOn(source, entry), heading };
  });
}
