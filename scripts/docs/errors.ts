// Every error code, under the headings that it has in the source.
import { STATUS } from '../../app/http/problems.ts';
import { type ErrorCode, errorCodes } from '../../src/errors/codes.ts';
import { blocks, code, grouped, table } from './markdown.ts';
import { type Entry, entriesOf, sourceOf } from './source.ts';

function rowOf({ name }: Entry): string[] {
  const status = STATUS[name as ErrorCode];
  return [status ? `${code(name)} (${status})` : code(name), ...errorCodes[name as ErrorCode]];
}

export function errorsPage(): string {
  return blocks(
    ...grouped(entriesOf(sourceOf('src/errors/codes.ts')), ({ heading }) => heading).map(([heading, group]) =>
      blocks(`## ${heading}`, table(['Code', 'Class', 'Usual fix'], group.map(rowOf))),
    ),
  );
}
