// From the reply of an MCP tool to a value.

import { isSupported } from '../../files/content.ts';
import { type FilePart, filePartsIn } from '../../files/parts.ts';
import { withLongNumbersQuoted } from '../../values/exact-numbers.ts';
import { asText, isRecord } from '../../values/json.ts';

export interface Reply {
  content: {
    type: string;
    text?: string;
    data?: string;
    mimeType?: string;
    resource?: { uri: string; mimeType?: string; blob?: string };
  }[];
  structuredContent?: Record<string, unknown>;
}

/** Structured content if there is any. Otherwise text if it is all text, or else the list of parts. */
export function valueOf({ content, structuredContent }: Reply): unknown {
  if (structuredContent) return structuredContent;
  return content.every(({ type }) => type === 'text') ? content.map(({ text }) => text).join('\n') : content;
}

export function errorText({ content, structuredContent }: Reply): string {
  const text = content.flatMap((part) => part.text ?? []).join('\n');
  return text || (structuredContent ? asText(structuredContent) : 'It gave no reason.');
}

/** An image, or a resource that is an image or a PDF, as a file part. */
function asFile(part: unknown): FilePart | undefined {
  const { type, data, mimeType, resource } = Object(part) as Reply['content'][number];
  const [bytes, mediaType] = type === 'resource' ? [resource?.blob, resource?.mimeType] : [data, mimeType];
  if (!['image', 'resource'].includes(type) || typeof bytes !== 'string' || !isSupported(mediaType)) return undefined;
  return { type: 'file', mediaType, data: bytes, ...(resource && { filename: resource.uri }) };
}

/**
 * Images and PDFs become file parts. Other binary data would reach a model as base64, which only costs tokens.
 * Structured content may repeat the parts, and gets those that it lacks as `files`.
 */
export function withFileParts(reply: Reply): unknown {
  const binary = new Set(reply.content.flatMap(({ data, resource }) => (data ?? resource?.blob) || []));
  const strip = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(strip);
    if (isRecord(value))
      return asFile(value) ?? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, strip(item)]));
    const isBinary = typeof value === 'string' && binary.has(value);
    return isBinary ? `[${Buffer.byteLength(value, 'base64')} bytes left out]` : value;
  };
  if (binary.size === 0) return valueOf(reply);
  const value = strip(valueOf(reply));
  const held = new Set(filePartsIn(value).map(({ data }) => data));
  const files = reply.content.flatMap((part) => asFile(part) ?? []).filter(({ data }) => !held.has(data as string));
  if (files.length === 0 || !isRecord(value)) return value;
  return { ...value, ['files' in value ? 'attachedFiles' : 'files']: files };
}

/** Many servers send JSON as text. What does not parse stays text, for the schema to refuse. */
export function parsedIfJson(value: unknown): unknown {
  try {
    return typeof value === 'string' ? JSON.parse(withLongNumbersQuoted(value)) : value;
  } catch {
    return value;
  }
}

/** A message of the server, in which parsing rounds no number of a tool's result. Its schemas' bounds stay numbers. */
export function withExactResult(message: string): string {
  const quoted = withLongNumbersQuoted(message);
  if (quoted === message) return message;
  const { result } = Object(parsedIfJson(message)) as { result?: Partial<Reply> };
  return result?.structuredContent ? quoted : message;
}

/** As the server wrote it, near enough for its own schema, which takes a long id for a number. */
export function withNumbersUnquoted(value: unknown): unknown {
  const isLong = (item: unknown): boolean => typeof item === 'string' && withLongNumbersQuoted(item) === `"${item}"`;
  return JSON.parse(JSON.stringify(value ?? null), (_key, item: unknown) => (isLong(item) ? Number(item) : item));
}
