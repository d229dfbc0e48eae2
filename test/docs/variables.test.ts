import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packageFile } from '../../src/files/package.ts';
import { read } from './pages.ts';

const source = ['src', 'policies', 'runtime', 'activities', 'chaos', 'app']
  .flatMap((layer) =>
    readdirSync(packageFile(layer), { recursive: true, encoding: 'utf8' }).map((name) => join(layer, name)),
  )
  .filter((path) => /\.tsx?$/.test(path))
  .map(read)
  .join('\n');

const found = (text: string, pattern: RegExp) => Array.from(text.matchAll(pattern), ([, name]) => name);

test('every environment variable that the product reads is in the reference', () => {
  const names = new Set([
    ...found(source, /\benv\??\.([A-Z][A-Z_]+)\b/g),
    // These are also read by destructuring, or by a library. A name that ends in _MS is a constant.
    ...found(source, /\b((?:BELAY|TEMPORAL|OTEL)_[A-Z_]*[A-Z])(?<!_MS)\b/g),
    // These two files put names together from a prefix.
    ...found(read('app/http/auth/oidc/settings.ts'), /\bread\('(\w+)'\)/g).map((name) => `BELAY_OIDC_${name}`),
    ...found(read('app/telemetry/trace-export.ts'), /\bsetting\('(\w+)'\)/g).map(
      (name) => `OTEL_EXPORTER_OTLP_TRACES_${name}`,
    ),
  ]);
  // One for each pattern, so that none can stop matching unnoticed.
  expect([...names]).toEqual(
    expect.arrayContaining([
      'XDG_CACHE_HOME',
      'BELAY_BLOCK_LIMIT',
      'BELAY_OIDC_SCOPES',
      'OTEL_EXPORTER_OTLP_TRACES_PROTOCOL',
    ]),
  );
  const listed = found(read('docs/reference/variables.md'), /`([A-Z][A-Z_]+)[`=]/g);
  expect([...names].filter((name) => !listed.includes(name))).toEqual([]);
});
