// Puts Belay's tools and outcomes in the forms of MCP.
import type { CallToolResult, ContentBlock, Tool } from '@modelcontextprotocol/sdk/types.js';
import { adviceOn, type OfferedTool, type ReadRecord, toldOf } from '../../src/api/outside.ts';
import type { ActionRecord } from '../../src/api/writes.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import type { FileContent } from '../../src/files/content.ts';
import { type FilePart, filePartsIn, payloadOf, REFERENCE_PREFIX } from '../../src/files/parts.ts';
import { isRecord } from '../../src/values/json.ts';

/** A client may skip its own question for a tool that claims to be harmless, so only a plain read claims it. */
export function listed({ name, kind, description, inputSchema, executes }: OfferedTool): Tool {
  const annotations =
    kind === 'tool' && !executes ? { readOnlyHint: true } : { readOnlyHint: false, destructiveHint: true };
  return { name, description, inputSchema: { ...inputSchema, type: 'object' }, annotations };
}

const text = (words: string): ContentBlock => ({ type: 'text', text: words });

export function notDone(error: unknown): CallToolResult {
  const problem = error instanceof BelayError ? `${error.message}\n${error.fix}` : describeError(error);
  return { isError: true, content: [text(`This call did nothing. ${problem}`)] };
}

/** It is no error, since a model takes an error for a reason to try something else. */
export function unanswered(tool: OfferedTool): CallToolResult {
  const doubt = 'It is not known whether this was done: the gate that it passes has not answered.';
  return {
    content: [text(`${doubt} Do not try it another way. ${adviceOn(tool)}`)],
    _meta: { 'belay/status': 'unknown' },
  };
}

interface Place {
  /** Of the console. */
  url: string;
  openFile: (part: FilePart) => Promise<FileContent>;
}

export async function resultOf(record: ActionRecord | ReadRecord, { url, openFile }: Place): Promise<CallToolResult> {
  const { status, runId, reviewId } = record;
  const { isError, text: told, result } = toldOf(record);
  const write = 'input' in record ? record : undefined;
  const _meta = { 'belay/status': status, 'belay/run': runId, 'belay/action': write?.id, 'belay/review': reviewId };
  if (result === undefined) {
    const link = status === 'in_review' && reviewId ? ` The review is at ${url}/reviews/${reviewId}` : '';
    return { isError, content: [text(told + link)], _meta };
  }

  const files = new Map(filePartsIn(result).flatMap(({ id, part }) => (id ? [[id, part] as const] : [])));
  const opened = await Promise.all([...files].map(([id, part]) => blockOf(id, part, openFile)));
  const blocks = new Map([...files.keys()].map((id, index) => [id, opened[index] as ContentBlock]));
  const parts = write ? undefined : asParts(result, blocks);
  // Some clients show a model only the structured content, which would hide a file, a reviewer's edit or a repeat.
  const saysAll = files.size === 0 && (!write || (status === 'applied' && !write.edited));
  const structuredContent = saysAll && isRecord(result) ? result : undefined;
  return { content: parts ?? [text(told), ...opened], structuredContent, _meta };
}

/** A result that is a file, or a list of texts and files as another MCP server has given it, keeps its parts and their order. */
function asParts(result: unknown, files: ReadonlyMap<string, ContentBlock>): ContentBlock[] | undefined {
  if (files.size === 0) return undefined;
  const parts = [result].flat().map((item) => {
    if (payloadOf(item)) return files.get(filePartsIn(item)[0]?.id ?? '');
    const isText = isRecord(item) && item.type === 'text' && Object.keys(item).length === 2;
    return isText && typeof item.text === 'string' ? text(item.text) : undefined;
  });
  return parts.every((part) => part !== undefined) ? parts : undefined;
}

async function blockOf(id: string, part: object, openFile: Place['openFile']): Promise<ContentBlock> {
  try {
    const { mediaType: mimeType, bytes } = await openFile(part as FilePart);
    const data = bytes.toString('base64');
    if (mimeType.startsWith('image/')) return { type: 'image', mimeType, data };
    return { type: 'resource', resource: { uri: `belay:files/${id}`, mimeType, blob: data } };
  } catch (error) {
    return text(`The file ${REFERENCE_PREFIX}${id} cannot be shown: ${describeError(error)}`);
  }
}
