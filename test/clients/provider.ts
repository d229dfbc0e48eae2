// A stand-in for OpenAI and Anthropic on loopback, written from their SDKs' types. It speaks their three APIs, whole or
// streamed, keeps responses, and refuses the broken conversations that they refuse.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export const THOUGHT = 'The order is late.';
export const SEAL = 'c2VhbGVk';
export const CITED = 'Grüße 🚚.';
export const WORDS = `${CITED} Your order has been found, and it is on its way to you.`;
export const REFUSAL = 'I am not able to help with that request.';
export const ARGUMENTS =
  '{"orderId":"A17","amount":40,"reason":"late","due":"2026-01-05","note":"a b","confidence":0.6}';

const url = 'https://shop.example/orders';
const LINK = { url, title: 'Orders', start_index: 0, end_index: CITED.length };
const pieces = (whole: string) => whole.match(/.{1,7}/gu);

function chat(body, n, wants) {
  const call = { id: `call_${n}`, type: 'function', function: { name: 'refund', arguments: ARGUMENTS } };
  const annotations = [{ type: 'url_citation', url_citation: LINK }];
  const said = { call: { tool_calls: [call] }, text: { content: WORDS, annotations }, refusal: { refusal: REFUSAL } }[
    wants
  ];
  const finish_reason = wants === 'call' ? 'tool_calls' : 'stop';
  const usage = { prompt_tokens: 11, completion_tokens: 7, total_tokens: 18 };
  const frame = { id: `chatcmpl-${n}`, created: 1, model: 'm' };
  const message = { role: 'assistant', content: null, reasoning_content: THOUGHT, ...said };
  if (!body.stream)
    return { ...frame, object: 'chat.completion', choices: [{ index: 0, message, finish_reason }], usage };
  const deltas = {
    call: [
      { tool_calls: [{ ...call, index: 0, function: { name: 'refund', arguments: '' } }] },
      ...pieces(ARGUMENTS).map((piece) => ({ tool_calls: [{ index: 0, function: { arguments: piece } }] })),
    ],
    text: [...pieces(WORDS).map((content) => ({ content })), { annotations }],
    refusal: pieces(REFUSAL).map((refusal) => ({ refusal })),
  }[wants];
  return [
    ...[{ role: 'assistant', reasoning_content: THOUGHT }, ...deltas].map((delta) => ({
      choices: [{ index: 0, delta }],
    })),
    { choices: [{ index: 0, delta: {}, finish_reason }] },
    { choices: [], usage },
  ].map((chunk) => ({ ...frame, object: 'chat.completion.chunk', ...chunk }));
}

function responses(body, n, wants, stored, context) {
  const status = 'completed';
  const part =
    wants === 'refusal'
      ? { type: 'refusal', refusal: REFUSAL }
      : { type: 'output_text', text: WORDS, annotations: [{ type: 'url_citation', ...LINK }] };
  const output = [
    { type: 'web_search_call', id: `ws_${n}`, status, action: { type: 'search', query: 'A17' } },
    { type: 'reasoning', id: `rs_${n}`, summary: [{ type: 'summary_text', text: THOUGHT }], encrypted_content: SEAL },
    wants === 'call'
      ? { type: 'function_call', id: `fc_${n}`, status, call_id: `call_${n}`, name: 'refund', arguments: ARGUMENTS }
      : { type: 'message', id: `msg_${n}`, status, role: 'assistant', content: [part] },
  ];
  const usage = { input_tokens: 11, output_tokens: 7, total_tokens: 18 };
  const response = { id: `resp_${n}`, object: 'response', created_at: 1, model: 'm', status, output, usage };
  stored.set(body.conversation ?? response.id, [...context, ...output]);
  for (const item of output) stored.set(item.id, item);
  if (body.background) return { ...response, status: 'queued', output: [] };
  if (!body.stream) return response;
  const deltas = (kind, whole, at) => pieces(whole).map((delta) => ({ type: `response.${kind}.delta`, delta, ...at }));
  const inner = {
    web_search_call: [{ type: 'response.web_search_call.completed' }],
    reasoning: [
      { type: 'response.reasoning_summary_part.added', summary_index: 0, part: { type: 'summary_text', text: '' } },
      ...deltas('reasoning_summary_text', THOUGHT, { summary_index: 0 }),
    ],
    function_call: deltas('function_call_arguments', ARGUMENTS, {}),
    message: [
      { type: 'response.content_part.added', content_index: 0, part: { ...part, text: '', refusal: '' } },
      ...deltas(part.type, part.text ?? part.refusal, { content_index: 0 }),
    ],
  };
  const opened = { reasoning: { summary: [] }, function_call: { arguments: '' }, message: { content: [] } };
  return [
    { type: 'response.created', response: { ...response, status: 'in_progress', output: [], usage: null } },
    ...output.flatMap((item, output_index) => [
      { type: 'response.output_item.added', output_index, item: { ...item, ...opened[item.type] } },
      ...inner[item.type].map((event) => ({ ...event, output_index, item_id: item.id })),
      { type: 'response.output_item.done', output_index, item },
    ]),
    { type: 'response.completed', response },
  ].map((event, sequence_number) => ({ ...event, sequence_number }));
}

/** What the model reads: the stored conversation, and then the input with its references looked up. */
function responsesContext(body, stored) {
  const found = (id) => stored.get(id) ?? refuse(`Item with id '${id}' not found.`);
  const input = typeof body.input === 'string' ? [{ role: 'user', content: body.input }] : body.input;
  for (const { id } of input) if (id) found(id);
  const items = [
    ...(body.previous_response_id ? found(body.previous_response_id) : (stored.get(body.conversation) ?? [])),
    ...input.map((item) => (item.type === 'item_reference' ? found(item.id) : item)),
  ];
  const count = (type, id) => items.filter((item) => item.type === type && item.call_id === id).length;
  for (const [at, { type, id, call_id }] of items.entries()) {
    if (type === 'function_call_output' && count('function_call', call_id) !== 1) refuse('No tool call found.');
    if (type === 'function_call' && count('function_call_output', call_id) !== 1) refuse('No tool output found.');
    const next = items[at + 1]?.id ?? items[at + 1]?.call_id;
    if (type === 'reasoning' && next?.split('_')[1] !== id.split('_')[1]) refuse('Reasoning lacks its following item.');
  }
  return items;
}

function messages(body, n, wants) {
  const sent = body.messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
  const calls = sent.filter(({ type }) => type === 'tool_use');
  if (new Set(calls.map(({ id }) => id)).size < calls.length) refuse('tool_use ids must be unique.');
  if (calls.some(({ input }) => input?.constructor !== Object)) refuse('tool_use.input must be a dictionary.');
  if (sent.some((block) => block.type === 'thinking' && block.signature !== SEAL)) refuse('Invalid signature.');

  const citation = {
    type: 'web_search_result_location',
    url,
    title: 'Orders',
    cited_text: 'Sent',
    encrypted_index: SEAL,
  };
  const content = [
    { type: 'thinking', thinking: THOUGHT, signature: SEAL },
    { type: 'server_tool_use', id: `srvtoolu_${n}`, name: 'web_search', input: { query: 'A17' } },
    { type: 'web_search_tool_result', tool_use_id: `srvtoolu_${n}`, content: [] },
    ...{
      call: [{ type: 'tool_use', id: `call_${n}`, name: 'refund', input: JSON.parse(ARGUMENTS) }],
      text: [
        { type: 'text', text: CITED, citations: [citation] },
        { type: 'text', text: WORDS.slice(CITED.length) },
      ],
      refusal: [{ type: 'text', text: REFUSAL }],
    }[wants],
  ];
  const stop = { stop_reason: { call: 'tool_use', text: 'end_turn', refusal: 'refusal' }[wants], stop_sequence: null };
  const usage = { input_tokens: 11, output_tokens: 7 };
  const message = { id: `msg_${n}`, type: 'message', role: 'assistant', model: 'm', content, ...stop, usage };
  if (!body.stream) return message;
  const streamed = ({ thinking, input, text: words, citations = [] }) => {
    if (thinking)
      return [
        { thinking: '', signature: '' },
        { type: 'thinking_delta', thinking },
        { type: 'signature_delta', signature: SEAL },
      ];
    if (input)
      return [
        { input: {} },
        ...pieces(JSON.stringify(input)).map((partial_json) => ({ type: 'input_json_delta', partial_json })),
      ];
    if (!words) return [{}];
    const cited = citations.map((one) => ({ type: 'citations_delta', citation: one }));
    return [
      { text: '', citations: undefined },
      ...cited,
      ...pieces(words).map((piece) => ({ type: 'text_delta', text: piece })),
    ];
  };
  return [
    {
      type: 'message_start',
      message: { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
    },
    { type: 'ping' },
    ...content.flatMap((block, index) => {
      const [empty, ...deltas] = streamed(block);
      return [
        { type: 'content_block_start', index, content_block: { ...block, ...empty } },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      ];
    }),
    { type: 'message_delta', delta: stop, usage: { output_tokens: 7 } },
    { type: 'message_stop' },
  ];
}

function refuse(message: string): never {
  throw new Error(message);
}

/** Its model calls `refund` if it is offered tools, until it has a result that says "refunded". It refuses "Forbidden". */
export async function provider(tls?: { key: string; cert: string }) {
  const requests = [];
  const stored = new Map();
  function answer(path, body, request) {
    request.context = path.endsWith('/responses') ? responsesContext(body, stored) : body.messages;
    const read = JSON.stringify(request.context);
    const wants = read.includes('Forbidden')
      ? 'refusal'
      : body.tools?.length && !read.includes('refunded')
        ? 'call'
        : 'text';
    const api = { completions: chat, responses, messages }[path.split('/').at(-1)];
    const reply = api(body, requests.length, wants, stored, request.context);
    // With spaces that a proxy would lose if it wrote the reply anew.
    if (!body.stream) return JSON.stringify(reply, null, 1);
    const events = reply.map(
      (event) => `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)} \n\n`,
    );
    return events.join('') + (api === chat ? 'data: [DONE]\n\n' : '');
  }
  async function handle(incoming, response) {
    const bytes = await text(incoming);
    const request = { bytes, body: JSON.parse(bytes), headers: incoming.headers };
    requests.push(request);
    try {
      request.answer = answer(incoming.url.split('?')[0], request.body, request);
      response.writeHead(200, { 'content-type': request.body.stream ? 'text/event-stream' : 'application/json' });
      response.end(request.answer);
    } catch ({ message }) {
      response.writeHead(400, { 'content-type': 'application/json' });
      response.end(JSON.stringify({ type: 'error', error: { type: 'invalid_request_error', message } }));
    }
  }
  const listener = (request, response) => void handle(request, response);
  const server = tls ? createTlsServer(tls, listener) : createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `${tls ? 'https' : 'http'}://127.0.0.1:${server.address().port}/v1`, requests };
}
