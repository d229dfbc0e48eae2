// The HTTP routes, from the declarations that the server is made from.
import { z } from 'zod';
import type { Endpoint } from '../../app/http/endpoint.ts';
import { endpoints } from '../../app/http/routes.ts';
import { PERMISSIONS } from '../../src/api/resources.ts';
import { blocks, code, codes, table } from './markdown.ts';

const HEADINGS = ['Runs', 'Writes', 'Reviews', 'Outside agents', 'Releases', 'Other routes', 'Drills'] as const;

/** A larger answer is a whole run, write or review, which the OpenAPI document describes. */
const SMALL_ANSWER_FIELDS = 4;

/** What a user's own program calls. The other routes of drills serve the commands, and are only named. */
const DRILL_ROUTES_FOR_USERS = new Set(['GET /drills', 'GET /drills/:id', 'POST /drills/:id/end']);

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

function sectionOf(heading: (typeof HEADINGS)[number]): string {
  const all = endpoints.filter((endpoint) => headingOf(endpoint) === heading);
  const described = all.filter(({ route }) => heading !== 'Drills' || DRILL_ROUTES_FOR_USERS.has(route));
  const named = all.filter((endpoint) => !described.includes(endpoint)).map(({ route }) => route);
  const note =
    named.length > 0 ? `\`belay drill\` and \`belay test\` also call these for you: ${codes(named)}.` : undefined;
  return blocks(`## ${heading}`, table(['Route', 'Needs', 'What it does'], described.map(rowOf)), note);
}

export function routesPage(): string {
  return blocks(...HEADINGS.map(sectionOf));
}
