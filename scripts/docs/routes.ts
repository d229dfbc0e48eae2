// The HTTP routes, from the declarations that the server is made from.
import { z } from 'zod';
import type { Endpoint } from '../../app/http/endpoint.ts';
import { endpoints } from '../../app/http/routes.ts';
import { createClient } from '../../src/api/client.ts';
import { PERMISSIONS } from '../../src/api/resources.ts';
import { blocks, code, codes, table } from './markdown.ts';

const HEADINGS = ['Runs', 'Writes', 'Reviews', 'Outside agents', 'Releases', 'Other routes', 'Drills'] as const;

/** A larger answer is a whole run, write or review, which the OpenAPI document describes. */
const SMALL_ANSWER_FIELDS = 4;

/** What a user's own program calls. The other routes of drills serve the commands, and are only named. */
const DRILL_ROUTES_FOR_USERS = new Set(['GET /drills', 'GET /drills/:id', 'POST /drills/:id/end']);

/** Stands for every id in a path. The client says the same of a file that has no id. */
const ANY_ID = 'none';

type Method = (id: string) => Promise<unknown> | AsyncGenerator;

/** Calls each method of the client, with a `fetch` that notes the request and sends nothing. */
async function methodsByRoute(): Promise<Map<string, string[]>> {
  let request = '';
  const client = createClient({
    url: 'http://localhost',
    token: 'none',
    async fetch(url, { method = 'GET' }) {
      request = `${method} ${new URL(url).pathname.replace('/v1', '')}`;
      throw new Error('Not sent');
    },
  });
  const methods = Object.entries(client).flatMap(([name, member]): [string, Method][] =>
    typeof member === 'function'
      ? [[name, member]]
      : Object.entries<Method>(member).map(([inner, method]) => [`${name}.${inner}`, method]),
  );
  const found = new Map<string, string[]>();
  for (const [name, method] of methods) {
    request = '';
    const result = method(ANY_ID);
    await ('next' in result ? result.next() : result).catch(() => {});
    const route = endpoints.find((one) => one.route.replace(/:\w+/g, ANY_ID) === request)?.route;
    if (!route) throw new Error(`The client's ${name} asks for "${request}", which is no route.`);
    found.set(route, [...(found.get(route) ?? []), name]);
  }
  return found;
}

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

function rowOf(endpoint: Endpoint, methods: string[] = []): string[] {
  const { route, needs, summary, status } = endpoint;
  const who = needs.map((need) => (PERMISSIONS.some((permission) => permission === need) ? code(need) : need));
  const shapes = headingOf(endpoint) === 'Drills' ? [] : shapesOf(endpoint);
  const label = status ? `${code(route)} (${status})` : code(route);
  return [label, codes(methods), who.join(' or ') || 'any caller', [summary, ...shapes].join(' ')];
}

function sectionOf(heading: (typeof HEADINGS)[number], methods: Map<string, string[]>): string {
  const all = endpoints.filter((endpoint) => headingOf(endpoint) === heading);
  const described = all.filter(({ route }) => heading !== 'Drills' || DRILL_ROUTES_FOR_USERS.has(route));
  const named = all.filter((endpoint) => !described.includes(endpoint)).map(({ route }) => route);
  const note =
    named.length > 0 ? `\`belay drill\` and \`belay test\` also call these for you: ${codes(named)}.` : undefined;
  const rows = described.map((endpoint) => rowOf(endpoint, methods.get(endpoint.route)));
  return blocks(`## ${heading}`, table(['Route', 'Client', 'Needs', 'What it does'], rows), note);
}

export async function routesPage(): Promise<string> {
  const methods = await methodsByRoute();
  return blocks(...HEADINGS.map((heading) => sectionOf(heading, methods)));
}
