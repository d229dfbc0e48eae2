// The HTTP routes, from the declarations that the server is made from.
import { z } from 'zod';
import type { Endpoint } from '../../app/http/endpoint.ts';
import { endpoints } from '../../app/http/routes.ts';
import { PERMISSIONS } from '../../src/api/resources.ts';
import { blocks, code, codes, table } from './markdown.ts';

const HEADINGS = ['Runs', 'Writes', 'Reviews', 'Outside agents', 'Releases', 'Other routes', 'Drills'] as const;

/** A larger answer is a whole run, write or review, which the OpenAPI document describes. */
const SMALL_ANSWER_FIELDS = 4;

function headingOf({ route, needs }: Endpoint): (typeof HEADINGS)[number] {
  if (needs.includes('drill')) return 'Drills';
  if (needs.includes('propose')) return 'Outside agents';
  if (/\/(actions|undo)/.test(route)) return 'Writes';
  if (/\/(reviews|decisions)/.test(route)) return 'Reviews';
  if (/ \/(runs|events)/.test(route)) return 'Runs';
  return /\/(candidates|monitors)/.test(route) ? 'Releases' : 'Other routes';
}

function fieldsOf(schema: z.ZodType | undefined): string[] {
  const shape = Object.entries<z.ZodType>(schema instanceof z.ZodObject ? schema.shape : {});
  return shape.map(([name, field]) => (field.safeParse(undefined).success ? `${name}?` : name));
}

/** The fields that every list has go without saying. */
function shapesOf({ body, query, answer }: Endpoint): string[] {
  const answered = fieldsOf(answer);
  const shapes = {
    Body: fieldsOf(body),
    Query: fieldsOf(query).filter((name) => name !== 'limit?' && name !== 'after?'),
    Answer: answered.length <= SMALL_ANSWER_FIELDS && !answered.includes('items') ? answered : [],
  };
  return Object.entries(shapes).flatMap(([place, names]) => (names.length > 0 ? [`${place}: ${codes(names)}.`] : []));
}

function rowOf(endpoint: Endpoint): string[] {
  const { route, needs, summary, status } = endpoint;
  const who = needs.map((need) => (PERMISSIONS.some((permission) => permission === need) ? code(need) : need));
  const shapes = headingOf(endpoint) === 'Drills' ? [] : shapesOf(endpoint);
  const label = status ? `${code(route)} (${status})` : code(route);
  return [label, who.join(' or ') || 'any caller', [summary, ...shapes].join(' ')];
}

export function routesPage(): string {
  const sections = HEADINGS.map((heading) => {
    const rows = endpoints.filter((endpoint) => headingOf(endpoint) === heading).map(rowOf);
    const note = heading === 'Drills' ? '`belay drill` and `belay test` call these for you.' : undefined;
    return blocks(`## ${heading}`, note, table(['Route', 'Needs', 'What it does'], rows));
  });
  return blocks(...sections);
}
