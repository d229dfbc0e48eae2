// Stands between an agent and its model in a run whose replies are recorded. A drill's faults are applied around this,
// so they hit a replayed reply too, and what they make of a reply is never recorded.
import type { Scope } from '../../runtime/invoke/invoke.ts';
import { failure } from '../../src/errors/errors.ts';
import type { ModelRequest, PromptMessage } from '../../src/models/model.ts';
import { type Answer, type AnswerPart, LASTING } from '../../src/replies/format.ts';
import type { Placeholders } from '../../src/replies/placeholders.ts';
import { type Asked, Replay } from '../../src/replies/replay.ts';
import { asText, fingerprint, isRecord } from '../../src/values/json.ts';
import { REDACTED, redact, redactText } from '../../src/values/secrets.ts';
import { cleanText } from '../../src/values/text.ts';
import { classify, RecordedFailure } from './classify.ts';
import { readReply } from './read-reply.ts';

interface Asking extends Omit<Asked, 'parts'> {
  request: ModelRequest;
  ask: () => Promise<unknown>;
  onReplay: () => void;
  onText?: (text: string) => void;
}

/** Returns what `ask` would, and calls it only for a request that the recording lacks. */
export async function askOrReplay(
  { runtime, run }: Scope,
  { request, ask, onReplay, onText, ...asked }: Asking,
): Promise<unknown> {
  const replay = new Replay(runtime.db, run, { ...asked, parts: partsOf(request) });
  const { placeholders } = replay;
  const recorded = await replay.find();
  if (recorded) {
    onReplay();
    const returned = returnedFor(recorded, placeholders);
    for (const { type, text } of returned.content) if (type === 'text' && text) onText?.(text);
    return returned;
  }

  let returned: unknown;
  try {
    returned = await ask();
  } catch (thrown) {
    await replay.learn(lastingFailure(thrown, placeholders));
    throw thrown;
  }
  const own = await answerOf(returned, placeholders).catch((thrown: unknown) => lastingFailure(thrown, placeholders));
  const standing = await replay.learn(own);
  // The run has to go on from what a replay will give it. If it can, it keeps the provider's signatures as well.
  if (!standing || (fingerprint(standing) === fingerprint(own) && !asText(own).includes(REDACTED))) return returned;
  return { ...(returned as object), ...returnedFor(standing, placeholders), usage: (returned as Returned).usage };
}

/** All that the model is asked, but for the ids of calls and what a provider wants back of its own reasoning. */
export function partsOf({
  prompt,
  tools,
  responseFormat,
  abortSignal: _signal,
  ...settings
}: ModelRequest): Asked['parts'] {
  const instructions = prompt.flatMap((message) => (message.role === 'system' ? message.content : []));
  return [
    ['instructions', instructions.join('\n')],
    ['tools', fingerprint([tools, responseFormat])],
    ['settings', fingerprint(redact(settings))],
    ...prompt.flatMap(messageParts),
  ];
}

function messageParts(message: PromptMessage): Asked['parts'] {
  if (message.role === 'system') return [];
  if (message.role === 'tool')
    return message.content.map(({ toolName, output }) => [`${toolName}()`, `${output.type}\0${asText(output.value)}`]);
  const texts = message.content.flatMap((part) => {
    if (part.type === 'reasoning') return [];
    return part.type === 'tool-call' ? `${part.toolName}\0${asText(part.input)}` : (part.text ?? fingerprint(part));
  });
  return [[message.role, texts.join('\0')]];
}

/** Throws if it is a refusal, or no reply. Nothing of the provider's is kept but the counts of tokens. */
export async function answerOf(returned: unknown, placeholders: Placeholders): Promise<Answer> {
  const { finishReason, tokens } = await readReply(returned);
  const kept = (text: unknown): string => withoutSecrets(asText(text ?? ''), placeholders);
  const parts = (returned as { content: Record<string, unknown>[] }).content.flatMap((part): AnswerPart[] => {
    if (part.type === 'text') return [{ text: kept(part.text) }];
    if (part.type === 'reasoning') return [{ thought: kept(part.text) }];
    const isCall = part.type === 'tool-call' && !part.providerExecuted;
    return isCall ? [{ call: kept(part.toolName), input: kept(part.input) }] : [];
  });
  return { parts, finishReason, tokens: { input: tokens.input, output: tokens.output, reasoning: tokens.reasoning } };
}

const SECRET_OF_PROMPT = /(\{\{secret \d+\}\})/;

/** Redacts around the placeholders of the prompt's own secrets, since after `password=` one looks like a secret itself. */
function withoutSecrets(text: string, placeholders: Placeholders): string {
  return withoutSecretFields(placeholders.takeOut(cleanText(text)))
    .split(SECRET_OF_PROMPT)
    .map(redactText)
    .join('');
}

/** In JSON, a secret is also known by the name of its field. */
function withoutSecretFields(text: string): string {
  const field = /("([\w-]+)"\s*:\s*)(?:"((?:[^"\\]|\\.)*)"|(\d+)(?=\s*[,}]))/g;
  return text.replace(field, (whole, start: string, name: string, quoted?: string, digits = '') => {
    const value: string = quoted ?? digits;
    const isSecret = redact({ [name]: value })[name] === REDACTED && !SECRET_OF_PROMPT.test(value);
    return isSecret ? `${start}"${REDACTED}"` : whole;
  });
}

function lastingFailure(thrown: unknown, placeholders: Placeholders): Answer | undefined {
  const { error, handling } = classify(thrown, new Date());
  const code = LASTING.find((lasting) => lasting === error.code);
  // A model that its server does not have may be there next time.
  if (!code || handling === 'retry' || (isRecord(thrown) && thrown.statusCode === 404)) return undefined;
  return { error: code, message: withoutSecrets(error.message, placeholders), handling };
}

interface Returned {
  content: { type: string; text?: string }[];
  finishReason: string;
  usage: object;
}

/** In the form in which a provider returns it, or throws. */
export function returnedFor(answer: Answer, placeholders: Placeholders): Returned {
  if ('error' in answer)
    throw new RecordedFailure(failure(answer.error, placeholders.putBack(answer.message)), answer.handling);
  if ('vector' in answer)
    throw new RecordedFailure(failure('not_recorded', 'Its recorded reply is a vector.'), 'give-up');
  const content = answer.parts.map((part) => {
    if ('text' in part) return { type: 'text', text: placeholders.putBack(part.text) };
    if ('thought' in part) return { type: 'reasoning', text: placeholders.putBack(part.thought) };
    const [toolName, input] = [part.call, part.input].map((text) => placeholders.putBack(text));
    // With no id, the call gets one of Belay's.
    return { type: 'tool-call', toolCallId: '', toolName, input };
  });
  const { input, output, reasoning } = answer.tokens;
  const usage = { inputTokens: input, outputTokens: output, reasoningTokens: reasoning };
  return { content, finishReason: answer.finishReason, usage };
}
