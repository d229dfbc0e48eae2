// Finds the results of calls in one logged message.
import { asText, isRecord } from '../../src/values/json.ts';
import { unwrapped } from './log-message.ts';

export interface LoggedResult {
  /** Of its call. */
  id?: string;
  name?: string;
  value: unknown;
  isError: boolean;
}

type Fields = Record<string, unknown>;

const RESULT_TYPE = /^(tool[-_]result|(function|custom_tool)_call_(output|result))$/;

export function resultsIn(item: unknown): LoggedResult[] {
  const message = unwrapped(item);
  if (!message) return [];
  const parts = [message.content, message.parts].flat().filter(isRecord).flatMap(resultInPart);
  if (parts.length > 0) return parts;
  const kind = asText(message.role ?? message.type ?? '');
  return kind === 'tool' || kind === 'function' || RESULT_TYPE.test(kind) ? [resultOf(message)] : [];
}

function resultInPart(part: Fields): LoggedResult[] {
  const nested = part.functionResponse ?? part.function_response ?? part.toolResult;
  if (isRecord(nested)) return [resultOf(nested)];
  const type = asText(part.type ?? '');
  // A UI message keeps a call and its result in one part.
  return RESULT_TYPE.test(type) || part.state === 'output-available' ? [resultOf(part)] : [];
}

function resultOf(fields: Fields): LoggedResult {
  const id =
    fields.tool_call_id ??
    fields.toolCallId ??
    fields.tool_use_id ??
    fields.toolUseId ??
    fields.call_id ??
    fields.callId;
  const name = fields.toolName ?? fields.name;
  const given = fields.output ?? fields.result ?? fields.response ?? fields.content ?? null;
  const isMarked = fields.is_error === true || fields.isError === true || fields.status === 'error';
  return {
    id: typeof id === 'string' ? id : undefined,
    name: typeof name === 'string' ? name : undefined,
    value: contentOf(given),
    isError: isMarked || (isRecord(given) && /^error-|^execution-denied$/.test(asText(given.type ?? ''))),
  };
}

/** Without the wrapper that says what type it has. */
function contentOf(given: unknown): unknown {
  const parts = [given].flat();
  const inside = parts.flatMap((part) => {
    if (!isRecord(part)) return [];
    const isWrapper =
      'type' in part
        ? /^((input_)?text|json|content)$/.test(asText(part.type))
        : Array.isArray(given) && Object.keys(part).length === 1;
    const content = isWrapper ? (part.value ?? part.text ?? part.json) : undefined;
    return content === undefined ? [] : [part.type === 'content' ? contentOf(content) : content];
  });
  if (inside.length === 0) return given;
  return inside.length === 1 ? inside[0] : inside.map(asText).join('\n');
}
