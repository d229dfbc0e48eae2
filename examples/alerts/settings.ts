import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { BelayError } from 'belay-agents';
import { parse } from 'yaml';
import { z } from 'zod';
import { MEASURES } from './analysis/anomaly.ts';
import { messageOf } from './text.ts';

const Label = z.string().regex(/^[a-zA-Z_]\w*$/, 'It is no label name');
const Url = z
  .url({ protocol: /^https?$/ })
  .refine(
    (url) => !URL.canParse(url) || !new URL(url).username,
    'Put credentials in an Authorization header, and not in the URL',
  );
const Endpoint = z.strictObject({ url: Url, headers: z.record(z.string(), z.string()).optional() });
const Count = z.int().positive();

export const Settings = z
  .strictObject({
    serviceLabel: Label.default('service'),
    scopeLabels: z.array(Label).max(10).default([]),
    prometheus: Endpoint.extend({
      queries: z.record(z.enum(MEASURES), z.string().includes('$selector')),
      stepSeconds: Count.default(30),
      baselineSeconds: Count.default(3600),
      leadSeconds: Count.default(600),
    }).refine(
      ({ baselineSeconds, stepSeconds }) => baselineSeconds / stepSeconds <= 1000,
      'The baseline may have up to 1,000 steps',
    ),
    graph: z
      .strictObject({ calls: z.record(z.string(), z.array(z.string())).default({}), query: z.string().optional() })
      .prefault({}),
    loki: Endpoint.extend({ serviceLabel: Label.optional() }).optional(),
    logFiles: z.record(z.string(), z.string()).optional(),
    databases: z.record(z.string(), z.string().regex(/^postgres(ql)?:\/\//, 'It is no Postgres URL')).optional(),
    platform: Endpoint.optional(),
    alertmanager: Endpoint.optional(),
    tokensPerDiagnosis: z.int().min(1000).default(60_000),
    intake: z
      .strictObject({
        readOnly: z.boolean().default(false),
        gatherSeconds: z.number().nonnegative().default(1),
        stormSeconds: z.number().nonnegative().default(300),
        maxRunning: Count.max(200).default(16),
        quickAbove: z.int().nonnegative().default(50),
        maxWaiting: Count.max(10_000).default(200),
      })
      .prefault({}),
  })
  .refine(({ loki, logFiles }) => !(loki && logFiles), 'Set loki or logFiles, and not both');
export type Settings = z.infer<typeof Settings>;

/** Reads the file that ALERTS_SETTINGS names, or else settings.yaml. `${NAME}` in a value is that variable. */
export function loadSettings(env: NodeJS.ProcessEnv): Settings {
  const path = env.ALERTS_SETTINGS || fileURLToPath(new URL('settings.yaml', import.meta.url));
  const variable = (_: string, name: string): string => {
    const value = env[name];
    if (value === undefined) throw new Error(`The variable ${name} is not set.`);
    return value;
  };
  const expand = (_: unknown, value: unknown): unknown =>
    typeof value === 'string' ? value.replace(/\$\{([a-zA-Z_]\w*)\}/g, variable) : value;
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
    return Settings.parse(parse(text.replace(/\r\n?/g, '\n'), expand));
  } catch (error) {
    const problem = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    const fix = 'examples/alerts/settings.yaml shows every setting.';
    throw new BelayError('invalid_config', `The settings in ${path} cannot be used:\n${problem}`, { fix });
  }
}
