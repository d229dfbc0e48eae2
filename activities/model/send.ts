import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe } from 'node:diagnostics_channel';
import { inDialect } from '../../src/models/dialects.ts';
import type { LanguageModel, ModelRequest } from '../../src/models/model.ts';
import { HOUR_MS } from '../../src/time/duration.ts';
import { isRecord, parseJson } from '../../src/values/json.ts';
import type { JsonSchema } from '../../src/values/schema.ts';
import { requireFilesSent } from './files.ts';
import { isPlainObject, portableArguments, portableUnder } from './portable-schema.ts';
import { readStream } from './read-stream.ts';

interface Sending {
  signal: AbortSignal;
  /** With it, the reply is streamed if the model can do that. */
  onText?: (text: string) => void;
}

/** Providers take only an object as a response format, so any other answer is asked for under this field. */
const WRAPPER = 'response';

/** The one place where a model is called. It returns what `doGenerate` does, and never retries. */
export async function send(model: LanguageModel, asked: ModelRequest, { signal, onText }: Sending): Promise<unknown> {
  const isWrapped = asked.responseFormat !== undefined && !isPlainObject(asked.responseFormat.schema as JsonSchema);
  const request = inDialect(model, withPortableSchemas(asked, isWrapped));
  // Half of a wrapped answer cannot be unwrapped, so it is not streamed.
  const returned = await withoutFetchTimeouts(() =>
    onText && model.doStream && !isWrapped
      ? readStream(model, request, { signal, onText })
      : model.doGenerate({ ...request, abortSignal: signal } as never),
  );
  requireFilesSent(request, returned);
  return isWrapped ? unwrapped(returned) : returned;
}

function withPortableSchemas(request: ModelRequest, isWrapped: boolean): ModelRequest {
  const { tools, responseFormat } = request;
  const portable = { ...request };
  if (tools) {
    portable.tools = tools.map((tool) => ({ ...tool, inputSchema: portableArguments(tool.inputSchema as JsonSchema) }));
  }
  if (responseFormat) {
    const schema = responseFormat.schema as JsonSchema;
    portable.responseFormat = {
      ...responseFormat,
      schema: isWrapped ? portableUnder(WRAPPER, schema) : portableArguments(schema),
    };
  }
  return portable;
}

/** Text that is not a whole wrapper stays as it is: a provider may have ignored the format, or cut the reply off. */
function unwrapped(returned: unknown): unknown {
  if (!isRecord(returned) || !Array.isArray(returned.content)) return returned;
  const content = returned.content.map((part: unknown) => {
    if (!isRecord(part) || part.type !== 'text' || typeof part.text !== 'string') return part;
    // Cut out of the text, since parsing would round a long number.
    const inner = new RegExp(`^\\s*\\{\\s*"${WRAPPER}"\\s*:(.*)\\}\\s*$`, 's').exec(part.text)?.[1];
    return inner !== undefined && parseJson(inner) !== undefined ? { ...part, text: inner.trim() } : part;
  });
  return { ...returned, content };
}

// Node's fetch gives up after five minutes of silence, whatever `modelTimeout` allows. A provider package calls it with
// no way to pass options, and the global dispatcher belongs to the application. But fetch announces each request before
// it sends it, and a request's own time-outs come before its dispatcher's.

interface Announcement {
  request: { headersTimeout?: number | null; bodyTimeout?: number | null };
}

const inModelCall = new AsyncLocalStorage<true>();

subscribe('undici:request:create', (announcement) => {
  if (!inModelCall.getStore()) return;
  const { request } = announcement as Announcement;
  // The longest `modelTimeout` there can be.
  request.headersTimeout ??= HOUR_MS;
  request.bodyTimeout ??= HOUR_MS;
});

/** Leaves it to the caller's own signal to end the requests that `call` makes. Other requests are not affected. */
export function withoutFetchTimeouts<T>(call: () => T): T {
  return inModelCall.run(true, call);
}
