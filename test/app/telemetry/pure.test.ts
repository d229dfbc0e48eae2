import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import pg from 'pg';
import { Registry } from 'prom-client';
import { describe, expect, test, vi } from 'vitest';
import { sharedAttempt } from '../../../app/process/health.ts';
import { loadDeployment } from '../../../app/process/load-config.ts';
import { createInstruments } from '../../../app/telemetry/counters.ts';
import { protocolAskedFor } from '../../../app/telemetry/trace-export.ts';
import { startAtZero } from '../../../app/telemetry/zeros.ts';
import { runOfWorkflow, workflowId } from '../../../runtime/background/relay.ts';
import { through } from '../../../runtime/invoke/invoke.ts';
import { errorFields } from '../../../runtime/telemetry/error-text.ts';
import { inSpan } from '../../../runtime/telemetry/spans.ts';
import { formatTraceContext, parseTraceContext } from '../../../runtime/telemetry/trace-context.ts';
import { outsideFlow } from '../../../src/define/outside-flow.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { getOrder, guardedRefund, largeRefund, world } from '../../support/desk.ts';
import { alerts, lacksPrometheus, SKIP_NOTICE } from './support.ts';

if (lacksPrometheus) process.stderr.write(SKIP_NOTICE);

const [TRACE, SPAN] = ['4bf92f3577b34da6a3ce929d0e0e4736', '00f067aa0ba902b7'];

test.each([
  [`00-${TRACE}-${SPAN}-01`, `00-${TRACE}-${SPAN}-01`],
  [`00-${TRACE}-${SPAN}-00`, `00-${TRACE}-${SPAN}-00`],
  [`07-${TRACE}-${SPAN}-01-later`, `00-${TRACE}-${SPAN}-01`],
  [`00-${TRACE}-${SPAN}-01-later`, undefined],
  [`ff-${TRACE}-${SPAN}-01`, undefined],
  [`00-${'0'.repeat(32)}-${SPAN}-01`, undefined],
  [`00-${TRACE.toUpperCase()}-${SPAN}-01`, undefined],
  ['', undefined],
])('the traceparent %j is kept as %j', (traceparent, kept) => {
  expect(formatTraceContext(parseTraceContext({ traceparent }))?.traceparent).toBe(kept);
});

test('a tracestate is kept unless it is too long', () => {
  const kept = (tracestate: string) =>
    formatTraceContext(parseTraceContext({ traceparent: `00-${TRACE}-${SPAN}-01`, tracestate }))?.tracestate;
  expect([kept('a=1,b=2'), kept(`a=1,${'b=2,'.repeat(200)}`)]).toEqual(['a=1,b=2', undefined]);
});

test('with no provider, nothing about a span is even built', async () => {
  const unbuilt = () => expect.unreachable();
  expect([through(unbuilt, () => 1), await inSpan(unbuilt, async (span) => span)]).toEqual([1, undefined]);
});

test('no workflow id passes 255 bytes, and no two are the same', () => {
  const runIds = ['a', `${'a'.repeat(199)}1`, `${'a'.repeat(199)}2`, '注'.repeat(200), '🙂'.repeat(100)];
  const ids = ['belay', 'belay-production', '列'.repeat(80), '列'.repeat(81)].flatMap((queue) =>
    runIds.flatMap((runId) =>
      [undefined, crypto.randomUUID()].map((actionId) => workflowId(queue, { runId, actionId })),
    ),
  );
  expect(Math.max(...ids.map((id) => Buffer.byteLength(id)))).toBeLessThanOrEqual(255);
  expect(new Set(ids).size).toBe(40);
});

test.each(['a', 'x/run/y', `y/undo/${crypto.randomUUID()}/z`])("a workflow's id names its run %j", (runId) => {
  for (const actionId of [undefined, crypto.randomUUID()]) {
    expect(runOfWorkflow(workflowId('belay', { runId, actionId }))).toEqual({ runId, actionId });
  }
});

describe('an error in a log', () => {
  const fromPostgres = (code: string, message: string) =>
    Object.assign(new pg.DatabaseError(message, 0, 'error'), { code });

  test.each([
    [new SyntaxError('PLANTED is not JSON'), 'SyntaxError'],
    [new Error('One\n    at PLANTED (two.ts:1:1)'), 'Error'],
    [Object.assign(new Error('PLANTED'), { message: 'Changed since' }), 'Error'],
    [Object.assign(new Error('PLANTED'), { statusCode: 429, name: 'PLANTED' }), '429'],
    [new BelayError('invalid_input', 'PLANTED'), 'invalid_input'],
    [new BelayError('PLANTED' as never, ''), 'call_failed'],
    [new BelayError('internal_error', 'Failed', { cause: new Error('PLANTED') }), 'internal_error'],
    [fromPostgres('22P02', 'invalid input syntax for type uuid: "PLANTED"'), 'SQLSTATE 22P02'],
    ['PLANTED', '_OTHER'],
    [fromPostgres('42501', 'permission denied for table runs'), 'permission denied for table runs'],
    [new BelayError('unavailable', 'Postgres is not available'), 'Postgres is not available'],
  ])('%s is logged as %j', (error, text) => {
    const fields = errorFields(error);
    expect(fields.error).toBe(text);
    expect(JSON.stringify(fields)).not.toContain('PLANTED');
  });

  test('says where it was thrown, and its text on request', () => {
    vi.stubEnv('BELAY_LOG_ERROR_TEXT', '1');
    const { error, stack } = errorFields(new Error('Two\nlines'));
    vi.unstubAllEnvs();
    expect([error, stack[0]]).toEqual(['Two\nlines', expect.stringContaining('pure.test.ts')]);
  });
});

test.each([
  [{}, undefined],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: '' }, undefined],
  [{ OTEL_EXPORTER_OTLP_METRICS_ENDPOINT: 'http://c' }, undefined],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'http://c' }, 'http/protobuf'],
  [{ OTEL_TRACES_EXPORTER: 'console, otlp' }, 'http/protobuf'],
  [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'c:4317', OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, 'grpc'],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'http://c', OTEL_TRACES_EXPORTER: 'none' }, undefined],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'http://c', OTEL_SDK_DISABLED: 'TRUE' }, undefined],
])('%j exports by %s', (env, protocol) => {
  expect(protocolAskedFor(env)).toBe(protocol);
});

test('an endpoint that is no URL is refused', () => {
  expect(() => protocolAskedFor({ OTEL_EXPORTER_OTLP_ENDPOINT: 'collector:4318' })).toThrow(
    'is not an http or https URL',
  );
});

test('a check that hangs is given up, and is not begun again by those who ask meanwhile', async () => {
  let answer = (_value: string) => {};
  const attempt = vi.fn<() => Promise<string>>(() => new Promise<string>((resolve) => (answer = resolve)));
  const check = sharedAttempt(1, attempt);
  expect([await check(), await check(), attempt.mock.calls.length]).toEqual([undefined, undefined, 1]);
  const joined = check();
  answer('late');
  expect(await joined).toBe('late');
  await check();
  expect(attempt).toHaveBeenCalledTimes(2);
});

test("an outside agent's calls, guards and rules are counted from zero, so that a rate sees the first", async () => {
  const policy = { agents: { helper: { allow: ['getOrder', 'refund'] } }, rules: [largeRefund] };
  const config = { flows: [], tools: [getOrder(world())], actions: [guardedRefund(world())], policy };
  const registry = new Registry();
  startAtZero(createInstruments(registry), await loadDeployment(config));
  const flow = `flow="${outsideFlow('helper').name}"`;
  expect((await registry.metrics()).split('\n')).toEqual(
    expect.arrayContaining([
      `belay_tool_calls_total{${flow},tool="getOrder",kind="read",outcome="failed"} 0`,
      `belay_verdicts_total{${flow},name="refund",verdict="deny"} 0`,
      ...['large-refund', 'withinBalance'].map((rule) => `belay_rules_fired_total{${flow},rule="${rule}"} 0`),
    ]),
  );
});

describe('the alert rules', () => {
  const promtool = (...args: string[]) => promisify(execFile)('promtool', args, { cwd: 'deploy/prometheus' });

  test.skipIf(lacksPrometheus)("pass promtool's check and their own cases", async () => {
    expect((await promtool('check', 'rules', 'alerts.yml')).stdout).toContain(`${alerts.length} rules found`);
    expect((await promtool('test', 'rules', 'alerts.test.yml')).stdout).toContain('SUCCESS');
  });

  test.each(['deploy/prometheus/alerts.test.yml', 'docs/reference/metrics.md'])('are each in %s', (path) => {
    const text = readFileSync(path, 'utf8');
    expect(alerts.filter(({ alert }) => !text.includes(alert))).toEqual([]);
  });
});
