import { tool as sdkTool } from 'ai';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { scriptedModel } from '../../app/testing/index.ts';
import { caseOf } from '../../chaos/suite/record-case.ts';
import { action, agent, aiSdkTool, file, flow, openFile, tool } from '../../src/index.ts';
import { limits } from '../../src/limits.ts';
import { missesOf, runFile, saved } from '../chaos/suite/support.ts';
import { desk, resultsIn } from '../support/desk.ts';
import { eventually } from '../support/environment.ts';
import { filePart, filesSent, pdf, png } from '../support/files.ts';
import { useStage } from '../support/stage.ts';

const stage = useStage();
const reading = (name, execute, more = {}) =>
  tool({ name, description: 'Read', inputSchema: z.object({}), execute, ...more });
const inputOf = ({ prompt }) => JSON.parse(prompt[1].content[0].text);
const addressOf = (runId, part) => `${stage.api.url}/v1/runs/${runId}/files/${part.data.slice(-32)}`;
const get = (address, token = stage.token) => fetch(address, { headers: { authorization: `Bearer ${token}` } });

test('files of the input, a message and a result reach the model across a restart, and are stored once', async () => {
  const [photo, receipt, report] = [png(1_000_000), png(), pdf()];
  const { config, model } = desk({
    script: [{ call: 'getReport' }, 'Have you a receipt?', 'Thank you.'],
    tools: [reading('getReport', () => ({ report: { ...filePart(report), data: report } }))],
    conversational: true,
  });
  await stage.deploy(config);
  const { id } = await stage.run({ claim: { photos: [{ type: 'image', image: photo }] } }, { subject: 'with-files' });
  await stage.stopWorker();
  const message = { id: 'm1', files: [filePart(receipt), filePart(report)] };
  await stage.client.runs.send(id, message);
  await stage.client.runs.send(id, message);
  await expect(stage.client.runs.send(id, { id: 'm1', files: [filePart(png())] })).rejects.toMatchObject({
    code: 'id_conflict',
  });
  await stage.startWorker();
  const run = await stage.client.runs.wait(id, { until: ({ reply }) => reply === 'Thank you.' });

  const known = (bytes) => [photo, report, receipt].findIndex((one) => one.equals(bytes));
  expect(model.requests.map((request) => filesSent(request).map(known))).toEqual([[0], [0, 1], [0, 1, 2]]);
  expect((await stage.client.runs.file(id, run.input.claim.photos[0])).bytes.equals(photo)).toBe(true);
  const elsewhere = JSON.stringify([await stage.trace(id), run, await stage.workflow(id).fetchHistory()]);
  expect(elsewhere).not.toMatch(/iVBORw0KGgo|JVBERi/);
  expect(elsewhere.length).toBeLessThan(100_000);
  const stored = () => stage.db.rows('SELECT id FROM belay.files WHERE run_id = $1', [id]);
  expect(await stored()).toHaveLength(3);

  await stage.client.runs.cancel(id);
  await stage.closed(id);
  await stage.client.subjects.erase('with-files');
  await eventually(async () => ((await stored()).length === 0 ? true : undefined), 'the files are erased');
});

test.each([false, true])(
  'an action reads the file that its reviewer saw (transactional: %s)',
  async (transactional) => {
    const [photo, stamp] = [png(), pdf()];
    const archived = [];
    const archive = action({
      name: 'archive',
      description: 'Archive a photo',
      inputSchema: z.object({ photo: file() }),
      undo: 'never',
      transactional,
      async execute(input, context) {
        archived.push(await openFile(input.photo, context));
        return { stamp: filePart(stamp) };
      },
    });
    const { config, model } = desk({
      script: (request, turn) => (turn === 0 ? { call: 'archive', input: inputOf(request) } : 'Done.'),
      tools: [archive],
      policy: { rules: [{ id: 'look', on: 'archive', review: { by: 'adjuster' } }] },
    });
    await stage.deploy(config);
    const { id } = await stage.run({ photo: filePart(photo, 'dent.png') });
    const { context, input } = await stage.client.reviews.get((await stage.review(id)).id);
    expect(context.files).toEqual([input.photo]);
    const seen = await get(addressOf(id, input.photo), await stage.tokenFor(`adjuster-${transactional}`, 'adjuster'));
    expect(Buffer.from(await seen.arrayBuffer())).toEqual(photo);
    expect(Object.fromEntries(seen.headers)).toMatchObject({
      'content-type': 'image/png',
      'x-content-type-options': 'nosniff',
      'cache-control': 'no-store',
    });
    expect(
      (await get(addressOf(id, input.photo), await stage.tokenFor(`clerk-${transactional}`, 'clerk'))).status,
    ).toBe(404);

    const run = await stage.decide(id, 'approve');
    expect(archived).toEqual([{ mediaType: 'image/png', bytes: photo }]);
    expect(filesSent(model.requests.at(-1))).toEqual([photo, stamp]);
    expect((await get(addressOf(id, run.actions[0].result.stamp))).headers.get('content-disposition')).toMatch(
      /^attachment/,
    );
  },
);

test("another run's reference opens nothing, wherever it is put", async () => {
  await stage.deploy(desk({ script: ['Seen.'] }).config);
  const first = await stage.run(filePart(png()));
  const photo = first.input;
  const inputSchema = z.object({ photo: file() });
  const { config, model } = desk({
    script: [{ calls: ['look', 'archive'].map((call) => ({ call, input: { photo } })) }, 'I cannot see it.'],
    tools: [
      reading('look', (input, context) => openFile(input.photo, context), { inputSchema }),
      action({ name: 'archive', description: 'Archive', inputSchema, undo: 'never', execute: () => ({ id: 1 }) }),
    ],
    conversational: true,
  });
  await stage.deploy(config);
  const refusal = { code: 'invalid_input', message: expect.stringContaining('a file that this run does not have') };
  await expect(stage.start({ photo })).rejects.toMatchObject(refusal);
  const run = await stage.run(`Look at ${photo.data}`);
  await expect(stage.client.runs.send(run.id, { files: [photo] })).rejects.toMatchObject(refusal);
  expect(model.requests.flatMap(filesSent)).toEqual([]);
  expect(JSON.stringify(model.requests[0].prompt)).toContain('This run has no file');
  expect((await stage.trace(run.id, 'call-result')).map(({ data }) => data.error?.code)).toEqual([
    'not_found',
    'invalid_input',
  ]);
  expect((await get(addressOf(run.id, photo))).status).toBe(404);
});

test('a file in a field that is hidden from a reader is not served, and one hidden from the actor is not stored', async () => {
  const [photo, passport, audit] = [png(), png(), png()];
  const fields = { public: ['photo'], member: ['photo', 'passport'] };
  const record = { photo: filePart(photo), passport: filePart(passport), audit: filePart(audit) };
  const { config, model } = desk({
    script: [{ call: 'getClaim' }, { call: 'escalate', input: { reason: 'Is it real?' } }],
    tools: [reading('getClaim', () => record)],
    policy: { data: { getClaim: { fields } } },
  });
  await stage.deploy(config);
  const { id } = await stage.run('Look.', { actor: { id: 'member-1', roles: ['member'] } });
  expect(filesSent(model.requests[1])).toEqual([photo, passport]);
  expect(await stage.db.rows('SELECT id FROM belay.files WHERE run_id = $1', [id])).toHaveLength(2);
  const review = await stage.review(id);
  const token = await stage.tokenFor('reader', review.by);
  const { output } = (await stage.trace(id, 'call-result'))[0].data;
  const statuses = [output.photo, output.passport].map(async (part) => (await get(addressOf(id, part), token)).status);
  expect(await Promise.all(statuses)).toEqual([200, 404]);
  const { body } = await stage.http('GET', `/v1/reviews/${review.id}`, undefined, { authorization: `Bearer ${token}` });
  expect(body.context.files.map(({ data }) => data)).toEqual([output.photo.data, 'belay/files/[hidden]']);
});

test('a step hands on files, an AI SDK tool returns one, and a shadow run sees them all', async () => {
  const [photo, scan, chart] = [png(), pdf(), png()];
  const getChart = sdkTool({
    description: 'Draw',
    inputSchema: z.object({}),
    execute: () => chart.toString('base64'),
    toModelOutput: ({ output }) => ({
      type: 'content',
      value: [{ type: 'image-data', mediaType: 'image/png', data: output }],
    }),
  });
  const flowWith = (model) =>
    flow({
      name: 'claims',
      inputSchema: z.object({ photo: file() }),
      start: 'prepare',
      steps: {
        prepare: async (input, context) => ({
          size: (await openFile(input.photo, context)).bytes.length,
          scan: filePart(scan),
        }),
        assess: agent({
          name: 'assess',
          model,
          instructions: 'Assess.',
          tools: [aiSdkTool(getChart, { name: 'getChart', cache: { ttl: '1h' } })],
        }),
      },
      routes: { prepare: ({ output, to }) => to.assess(output) },
    });
  const [live, next] = [1, 2].map(() => scriptedModel([{ call: 'getChart' }, 'Fine.']));
  const policy = { agents: { assess: { allow: ['getChart'] } } };
  await stage.deploy({
    flows: [flowWith(live)],
    policy,
    candidates: [{ flow: flowWith(next), version: 'next', shadow: 1 }],
  });
  for (const runs of [1, 2]) {
    await stage.run({ photo: filePart(photo) });
    await eventually(async () => next.requests[2 * runs - 1], 'the shadow run has read the chart');
    for (const { requests } of [live, next]) expect(filesSent(requests.at(-1))).toEqual([photo, scan, chart]);
  }
  expect(JSON.stringify(live.requests[0].prompt)).toContain(`size\\":${photo.length}`);
});

test('an agent hands a file of its own result to an agent that it calls', async () => {
  const scan = pdf();
  const model = scriptedModel(['It is forged.']);
  const expert = agent({
    name: 'expert',
    description: 'Judges',
    model,
    instructions: '',
    inputSchema: z.object({ scan: file() }),
  });
  const script = (request, turn) =>
    [{ call: 'getScan' }, { call: 'expert', input: resultsIn(request)[0]?.output.value }, 'Done.'][turn];
  await stage.deploy(desk({ script, tools: [reading('getScan', () => ({ scan: filePart(scan) })), expert] }).config);
  await stage.run();
  expect(model.requests.map(filesSent)).toEqual([[scan]]);
});

test('a case that is recorded from a run with files and a called agent holds no bytes, and replays', async () => {
  const [photo, archived] = [png(), []];
  const archive = action({
    ...{ name: 'archive', description: 'Archive', inputSchema: z.object({ photo: file() }), undo: 'never' },
    execute: async (input, context) => void archived.push((await openFile(input.photo, context)).bytes.length),
  });
  const model = scriptedModel(['It is real.']);
  const expert = agent({ name: 'expert', description: 'Judges', model: () => model, instructions: () => 'Judge.' });
  const script = (request, turn) =>
    [
      { call: 'expert', input: { request: 'Is it real?' } },
      { call: 'getScan' },
      { call: 'archive', input: inputOf(request) },
      'Done.',
    ][turn];
  await stage.deploy(desk({ script, tools: [reading('getScan', () => filePart(pdf())), archive, expert] }).config);
  const run = await stage.run({ photo: filePart(photo) });
  const recorded = caseOf({ run, reviews: [], trace: await stage.trace(run.id) }, stage.api.runtime.catalog, 'photo');
  expect(JSON.stringify(recorded)).not.toContain(photo.toString('base64'));
  const results = await runFile(stage, await saved({ cases: [recorded] }));
  expect(results.map((result) => [result.passed, missesOf(result)])).toEqual([[true, []]]);
  expect([archived, model.requests.length]).toEqual([[photo.length], 1]);
});

test('a model that refuses files, and a result whose bytes are not what it says, are not passed over', async () => {
  const refuse = () =>
    Promise.reject(Object.assign(new Error('This model does not support images.'), { statusCode: 400 }));
  const { config } = desk({
    script: (request, turn) =>
      filesSent(request).length > 0 ? refuse() : [{ call: 'getScan' }, 'It is broken.'][turn],
    tools: [reading('getScan', () => ({ ...filePart(png()), mediaType: 'application/pdf' }))],
  });
  await stage.deploy(config);
  const [refused, broken] = await Promise.all([stage.run(filePart(png())), stage.run()]);
  expect((await stage.review(refused.id)).reasons[0].message).toContain('does not support images');
  expect((await stage.trace(broken.id, 'call-result'))[0].data.error).toMatchObject({
    code: 'result_invalid',
    message: 'result: It is said to be application/pdf, but its bytes are those of image/png.',
  });
});

test("limits are met at the door: a file's, the rest of the body's, the schema's own and the run's", async () => {
  const photo = z.object({ type: z.literal('file'), mediaType: z.string(), data: z.base64().max(1000) });
  const inputSchema = z.object({ photo, note: z.string().optional() });
  await stage.deploy(desk({ script: () => 'Go on.', inputSchema, conversational: true }).config);
  const refusal = (input) => stage.start(input).catch(({ code, message }) => `${code}: ${message}`);
  expect(await refusal({ photo: filePart(png(limits.fileBytes)) })).toMatch(/^too_large: input.photo: .* for a file/);
  expect(await refusal({ photo: filePart(png()), note: 'x'.repeat(2 ** 21) })).toMatch(/^too_large: Files aside/);
  expect(await refusal({ photo: filePart(png(1000)) })).toMatch(/^invalid_input: input.photo.data: Too big/);

  expect(await refusal({ photo: filePart(png()), more: [filePart(png())] })).toMatch(
    /input.more\[0\]: .* no place for this file/,
  );
  const event = stage.client.events.send({ name: 'repaired', payload: { bill: filePart(pdf()) } });
  await expect(event).rejects.toThrow('payload.bill: An event belongs to no run');

  const { id } = await stage.run({ photo: filePart(png()) });
  const fill = "INSERT INTO belay.files SELECT $1, n, 'image/png', '' FROM generate_series(2, $2) n";
  await stage.db.rows(fill, [id, limits.filesPerRun]);
  await expect(stage.client.runs.send(id, { files: [filePart(png())] })).rejects.toMatchObject({ code: 'too_large' });
  expect(await stage.trace(id, 'user-message')).toEqual([]);
});
