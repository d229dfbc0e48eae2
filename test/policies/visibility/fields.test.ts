// What nobody has listed is withheld, and these tests ask for it to be listed.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { NEED_NO_SCREEN, requireScreened } from '../../../app/http/endpoints/showing.ts';
import { endpoints } from '../../../app/http/routes.ts';
import { whatItTellsOf } from '../../../app/http/stored-answers.ts';
import { loadDeployment } from '../../../app/process/load-config.ts';
import { kindOf } from '../../../policies/visibility/fields.ts';
import { Screen } from '../../../policies/visibility/screen.ts';
import { packageFile } from '../../../src/files/package.ts';
import { desk, getOrder, world } from '../../support/desk.ts';

/** The paths in a JSON Schema that have no place in the lists, for the shape that they have. */
function unlistedIn(schema, path: string): string[] {
  const forms = (of) => (of.anyOf ?? of.oneOf ?? (of.items ? [of.items] : undefined))?.flatMap(forms) ?? [of];
  const fields = forms(schema).flatMap((form) => Object.entries(form.properties ?? {}));
  return fields.flatMap(([key, field]) =>
    forms(field).flatMap((form) => {
      const kind = kindOf(key, { object: {}, boolean: true }[form.type] ?? 'text');
      if (kind === 'parts') return unlistedIn(form, `${path}.${key}`);
      return kind === 'unlisted' ? [`${path}.${key}`] : [];
    }),
  );
}

test('every field of an answer that is screened has been listed', () => {
  const screened = endpoints.filter(({ name }) => !NEED_NO_SCREEN.has(name));
  const unlisted = screened.flatMap(({ name, answer }) => unlistedIn(z.toJSONSchema(answer), name));
  // A review's `schema` is the config's own, and is added after the screen.
  expect(unlisted.filter((path) => !path.endsWith('.schema'))).toEqual([]);
  expect(unlistedIn(z.toJSONSchema(z.object({ error: z.object({ hint: z.string() }) })), 'new')).toEqual([
    'new.error.hint',
  ]);
});

test("every field of the journal's types has been listed", () => {
  const source = ['entries', 'model-entries', 'message']
    .map((name) => readFileSync(packageFile(`src/record/${name}.ts`), 'utf8'))
    .join('\n');
  const types = source.replace(/\/\*.*?\*\/|\/\/[^\n]*|^(export )?function .*?^}|^export const .*?;$/gms, '');
  // The keys of `EntryData` are the kinds of entry, and `leftOut` and `shownChars` hold counts.
  const inner = types
    .replace(/^export interface EntryData .*?^}/ms, (kinds) => kinds.replace(/^ {2}\S+:/gm, ''))
    .replace(/(leftOut|shownChars): {.*}/g, '$1: {}');
  const names = [...inner.matchAll(/([\w~]+)'?\??: (?!true\b|false\b|boolean\b)/g)].map(([, name]) => name);
  expect(names).toContain('finishReason');
  expect(names.filter((name) => [{}, 'text'].every((value) => kindOf(name, value) === 'unlisted'))).toEqual([]);
});

test('a field that nobody has listed is withheld from a reader who may not see all of the run', async () => {
  const data = { getOrder: { fields: { public: ['id'], treasury: '*' } } };
  const { policy } = await loadDeployment(desk({ tools: [getOrder(world())], policy: { data } }).config);
  const order = { id: 'A1', pin: 731, iban: 'DE02120300000000202051' };
  const entry = { kind: 'later', data: { copy: order, name: order, stack: `Error: ${order.iban}`, attempt: 2 } };
  const shownTo = (...roles: string[]) => {
    const viewer = { actor: { id: 'reader', roles }, runInput: null, subject: null };
    return new Screen(policy, viewer, { held: [{ name: 'getOrder', result: order }], redactsText: true }).show(entry);
  };
  expect(shownTo().data).toEqual({ copy: '[hidden]', name: '[hidden]', stack: 'Error: [hidden]', attempt: 2 });
  expect(shownTo('treasury')).toEqual(entry);
});

test('a route that forgets the screen gives no answer', () => {
  const call = { caller: { name: 'reader', roles: [], can: [] } };
  expect(() => requireScreened('newRoute', call, { items: [{ id: 'a', note: 'Private' }] })).toThrow('not screened');
  expect(() => requireScreened('newRoute', call, { id: 'a', status: 'running' })).not.toThrow();
});

test('an answer is stored only if an erasure would find it', () => {
  const route = { name: 'newRoute', route: 'POST /things/:id' };
  expect(whatItTellsOf(route, '1', { things: [{ runId: 'a' }] })).toBeUndefined();
  const answer = { runId: 'a', related: [{ runId: 'b' }], input: { runId: 'of the user' } };
  expect(whatItTellsOf(route, '1', answer)).toEqual({ runIds: ['a', 'b'] });
});
