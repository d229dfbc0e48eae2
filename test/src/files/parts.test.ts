import { expect, test } from 'vitest';
import { z } from 'zod';
import { classify } from '../../../activities/model/classify.ts';
import { attachFiles } from '../../../activities/model/files.ts';
import { send } from '../../../activities/model/send.ts';
import { estimateTokens } from '../../../activities/model/token-estimate.ts';
import { withFileParts } from '../../../src/adapters/mcp/result.ts';
import { Uploads } from '../../../src/files/uploads.ts';
import { file } from '../../../src/index.ts';
import { limits } from '../../../src/limits.ts';
import { filePart, pdf, png } from '../../support/files.ts';
import { DONE, providerServer } from '../../support/provider-server.ts';

const photo = png();
const base64 = photo.toString('base64');
const dataUrl = `data:image/png;base64,${base64}`;
const signal = new AbortController().signal;

function taken(value, source = 'request') {
  const uploads = new Uploads();
  const rest = uploads.take(value, source, 'input');
  return { rest, files: uploads.in(rest) };
}

test.each([
  ['base64', { type: 'file', mediaType: 'image/png', data: base64 }],
  ['a data URL', { type: 'file', mediaType: 'image/png', url: dataUrl, filename: 'dent.png' }],
  ['a URL object', { type: 'file', mediaType: 'image/*', data: new URL(dataUrl) }],
  ['bytes', { type: 'file', mediaType: 'image/png', data: new Uint8Array(photo) }],
  ['a Buffer as JSON', { type: 'file', mediaType: 'image/png', data: photo.toJSON() }],
  ['an image with no media type', { type: 'image', image: base64 }],
  ['an ArrayBuffer', { type: 'image', image: new Uint8Array(photo).buffer }],
  ["toModelOutput's form", { type: 'image-data', mediaType: 'image/png', data: base64 }],
  ["AI SDK 7's form", { type: 'file', mediaType: 'image', data: { type: 'data', data: base64 } }],
])('a file is taken from %s, at any depth', (_form, part) => {
  const { rest, files } = taken({ claim: { photos: [part] } });
  expect(files).toEqual([{ id: expect.any(String), mediaType: 'image/png', bytes: photo }]);
  expect(JSON.stringify(rest).length).toBeLessThan(180);
  expect(taken(rest)).toEqual({ rest, files: [] });
});

test('the schema that describes a part as it was sent also takes its reference', () => {
  const common = { type: z.literal('file'), mediaType: z.literal('image/png') };
  for (const [schema, part] of [
    [z.strictObject({ ...common, data: z.base64() }), filePart(photo)],
    [
      z.strictObject({ ...common, url: z.url().startsWith('data:image/png;base64,') }),
      { ...filePart(photo), data: undefined, url: dataUrl },
    ],
    [z.strictObject({ type: z.literal('image'), image: z.string() }), { type: 'image', image: base64 }],
    [file(), filePart(photo, 'dent.png')],
  ]) {
    const { rest } = taken(JSON.parse(JSON.stringify(part)));
    expect(schema.parse(rest)).toEqual(rest);
  }
  expect(file().safeParse({ type: 'file', filename: 'dent.png' }).success).toBe(false);
});

test('records that only look like file parts stay as they are', () => {
  const records = [
    { type: 'file', name: 'README.md', url: 'https://example.com/README.md' },
    { type: 'file', mimeType: 'text/csv', url: 'https://example.com/a.csv' },
    { type: 'image', image: 'nginx:1.27' },
    { type: 'image', image: { id: 7 } },
  ];
  records.push(records);
  expect(taken(records).rest).toBe(records);
});

const svg = Buffer.from('<svg xmlns="http://www.w3.org/2000/svg"></svg>').toString('base64');
test.each([
  [{ mediaType: 'image/svg+xml', data: svg }, 'Files of the type "image/svg+xml" are not supported'],
  [{ mediaType: 'image/png', data: svg }, 'It is said to be image/png, but its bytes are of no supported type'],
  [
    { mediaType: 'application/pdf', data: base64 },
    'It is said to be application/pdf, but its bytes are those of image/png',
  ],
  [{ mediaType: 'image/png', data: '' }, 'It is said to be image/png, but its bytes are of no supported type'],
  [{ mediaType: 'image/png', data: `${base64.slice(0, 40)}…` }, 'It is neither base64 nor a data URL'],
  [{ mediaType: 'image/png', url: 'https://example.com/a.png' }, 'It is a URL, and Belay fetches none'],
  [{ mediaType: 'image/png', data: png(limits.fileBytes) }, 'It is 10485830 bytes, over the limit'],
])('a file that cannot be taken is refused by its path: %#', (fields, problem) => {
  expect(() => taken({ photos: [{ type: 'file', ...fields }] })).toThrow(`input.photos[0]: ${problem}`);
});

test('too many files at once are refused, and the same file twice counts once', () => {
  const many = Array.from({ length: limits.filesAtOnce }, () => filePart(png()));
  expect(taken([...many, ...many.map((part) => ({ ...part }))]).files).toHaveLength(limits.filesAtOnce);
  expect(() => taken([...many, filePart(png())])).toThrow('the limit of 20 files');
});

test("a result's remote URL, and whatever a receipt cannot hand over, say that they are not shown", () => {
  const remote = { type: 'image', image: 'https://example.com/a.png' };
  const drawing = { type: 'file', mediaType: 'image/svg+xml', data: svg };
  expect(taken(remote, 'result').rest).toEqual({ ...remote, notShown: 'It is a URL, and Belay fetches none.' });
  expect(() => taken(drawing, 'result')).toThrow(expect.objectContaining({ code: 'result_invalid' }));
  const receipt = taken(drawing, 'receipt').rest;
  expect(receipt).toEqual({ ...drawing, notShown: expect.stringContaining('not supported') });
  expect(taken(receipt, 'result').rest).toEqual(receipt);
});

test("an MCP tool's images and PDFs become files, also beside structured content", () => {
  const report = pdf();
  const image = { type: 'image', mimeType: 'image/png', data: base64 };
  const resource = {
    type: 'resource',
    resource: { uri: 'a.pdf', mimeType: 'application/pdf', blob: report.toString('base64') },
  };
  const audio = { type: 'audio', mimeType: 'audio/wav', data: 'AAAA' };
  const content = [image, resource, audio];
  const files = [filePart(photo), filePart(report, 'a.pdf')];
  expect(withFileParts({ content })).toEqual([...files, { ...audio, data: '[3 bytes left out]' }]);
  expect(withFileParts({ content, structuredContent: { id: 7 } })).toEqual({ id: 7, files });
  expect(withFileParts({ content: [image], structuredContent: { content: [image] } })).toEqual({ content: [files[0]] });
});

test('a file counts towards a prompt by its pages, and not by its bytes', () => {
  const tokens = (bytes) => Math.round(estimateTokens(taken(filePart(bytes)).rest) / 1000);
  expect([png(), png(1_000_000), pdf(1), pdf(30)].map(tokens)).toEqual([2, 2, 2, 60]);
});

const report = pdf();
const { rest: references, files: stored } = taken([filePart(photo), filePart(report, 'a (1).v2.pdf')]);
const call = { toolCallId: 'abcdefghi', toolName: 'getReport' };
const prompt = [
  { role: 'user', content: [{ type: 'text', text: JSON.stringify(references[0]) }] },
  { role: 'assistant', content: [{ type: 'tool-call', ...call, input: {} }] },
  { role: 'tool', content: [{ type: 'tool-result', ...call, output: { type: 'json', value: references } }] },
];
const tools = [
  { type: 'function', name: 'getReport', description: 'Read', inputSchema: { type: 'object', properties: {} } },
];
const [reportBase64, reportUrl] = ['', 'data:application/pdf;base64,'].map(
  (start) => start + report.toString('base64'),
);

test.each([
  ['openai', `"image_url":{"url":"${dataUrl}"`, `"file_data":"${reportUrl}"`],
  ['responses', `"input_image","image_url":"${dataUrl}"`, `"file_data":"${reportUrl}"`],
  ['compatible', `"image_url":{"url":"${dataUrl}"`, `"file_data":"${reportUrl}"`],
  [
    'anthropic',
    `"media_type":"image/png","data":"${base64}"`,
    `"media_type":"application/pdf","data":"${reportBase64}"`,
  ],
  ['google', `"mimeType":"image/png","data":"${base64}"`, `"mimeType":"application/pdf","data":"${reportBase64}"`],
  ['mistral', `"image_url":"${dataUrl}"`, `"document_url":"${reportUrl}"`],
  ['bedrock', `"format":"png","source":{"bytes":"${base64}"`, `"source":{"bytes":"${reportBase64}"`],
])("the real %s package sends a user's image and a tool's PDF as files, once each", async (provider, ...forms) => {
  const { models, requests, refusals } = await providerServer(DONE[provider]);
  await send(models[provider], { prompt: attachFiles(prompt, stored, models[provider]), tools }, { signal });
  const wire = JSON.stringify(requests[0]?.body);
  expect(refusals).toEqual([]);
  for (const form of forms) expect(wire.split(form)).toHaveLength(2);
});

test('each specification gets its own form of a file', () => {
  const dataFor = (specificationVersion) =>
    attachFiles(prompt, stored, { specificationVersion })[0].content.at(-1).data;
  expect(['v2', 'v3', 'v4'].map(dataFor)).toEqual([base64, base64, { type: 'data', data: base64 }]);
});

test('a reply counts for nothing if its package warns that it has left a file out', async () => {
  const warnings = [{ type: 'unsupported', feature: 'user message part type: file' }];
  const model = { specificationVersion: 'v3', doGenerate: async () => ({ content: [], warnings }) };
  const thrown = await send(model, { prompt: attachFiles(prompt, stored, model) }, { signal }).catch((error) => error);
  expect(classify(thrown, new Date())).toMatchObject({ handling: 'give-up', error: { code: 'model_bad_request' } });
});
