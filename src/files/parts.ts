// Recognises the AI SDK's file parts, and the reference that stands in one once its bytes are stored.
// The client, the console and users' workflows read this too, so it imports nothing.

export type FileData = string | Uint8Array | ArrayBuffer | URL;

/** An image or a PDF, with one of `data`, `url` and `image`. In a run, that field holds a reference. */
export interface FilePart {
  type: 'file' | 'image';
  mediaType?: string;
  filename?: string;
  data?: FileData;
  url?: FileData;
  image?: FileData;
}

/** With an id, it is 44 characters of base64's alphabet, so a schema that asks for base64 takes it. */
export const REFERENCE_PREFIX = 'belay/files/';
/** An id has no digits, since a number anywhere in a result counts as a source for a write. */
const REFERENCE = /belay\/files\/([a-p]{32})/g;
const ONLY_A_REFERENCE = /^(?:data:[\w/]+;base64,)?belay\/files\/([a-p]{32})$/;

export function idOfReference(text: unknown): string | undefined {
  return typeof text === 'string' ? ONLY_A_REFERENCE.exec(text)?.[1] : undefined;
}

/** Of the files that a value refers to, also from within a text. Each comes once. */
export function fileIdsIn(value: unknown): string[] {
  const matches = (JSON.stringify(value) ?? '').matchAll(REFERENCE);
  return [...new Set(Array.from(matches, ([, id]) => id as string))];
}

/** Where a file part has its bytes. */
export interface Payload {
  field: string;
  data: FileData;
  mediaType: string | undefined;
}

/** The last five are those of a tool's `toModelOutput`. */
const PART_TYPES = ['file', 'image', 'media', 'image-data', 'file-data', 'image-url', 'file-url'];
const LOOKS_LIKE_A_FILE = /^(?:data:|https?:|belay\/files\/|[\w+/]{32})/i;

/**
 * Undefined for anything but a file part. Ordinary records have these types too, such as an entry of a directory or
 * `{ type: 'image', image: 'nginx' }`, so a part must name its media type or plainly hold a file.
 */
export function payloadOf(value: unknown): Payload | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  const part = value as Record<string, unknown>;
  if (!PART_TYPES.includes(part.type as string)) return undefined;
  const mediaType = [part.mediaType, part.mimeType].find((type) => typeof type === 'string');
  for (const field of ['data', 'image', 'url']) {
    const data = untagged(part[field]);
    if (data === undefined) continue;
    const isAddress = field === 'url' && part.type !== 'image-url' && part.type !== 'file-url';
    const text = typeof data === 'string' || data instanceof URL ? String(data) : undefined;
    const isPlainly = text === undefined || (isAddress ? /^data:/i : LOOKS_LIKE_A_FILE).test(text);
    if (isPlainly || typeof part.mediaType === 'string' || (mediaType && !isAddress)) return { field, data, mediaType };
  }
  return undefined;
}

/** AI SDK 7 may wrap it as `{ type: 'data', data }` or `{ type: 'url', url }`, and JSON wraps a Buffer likewise. */
function untagged(given: unknown): FileData | undefined {
  if (isFileData(given)) return given;
  const { type, data, url } = Object(given) as Record<string, unknown>;
  if (type === 'Buffer' && Array.isArray(data)) return Uint8Array.from(data as number[]);
  const inner = type === 'data' ? data : type === 'url' ? url : undefined;
  return isFileData(inner) ? inner : undefined;
}

export function isFileData(data: unknown): data is FileData {
  return typeof data === 'string' || data instanceof Uint8Array || data instanceof ArrayBuffer || data instanceof URL;
}

/** Deeper than any value that can be stored. */
const DEEPEST = 100;

/** A value with each file part changed. What holds none stays the very same object. `path` is for messages. */
export function mapFileParts<Value>(
  value: Value,
  change: (part: Record<string, unknown>, payload: Payload, path: string) => unknown,
  root = '',
): Value {
  const done = new Map<unknown, unknown>();
  function visit(item: unknown, path: string, depth: number): unknown {
    if (typeof item !== 'object' || item === null || ArrayBuffer.isView(item) || depth > DEEPEST) return item;
    if (done.has(item)) return done.get(item);
    const payload = payloadOf(item);
    if (payload) return change(item as Record<string, unknown>, payload, path);
    // A value may hold itself.
    done.set(item, item);
    const isList = Array.isArray(item);
    const fields = Object.entries(item).map(([key, inner]) => {
      const made = visit(inner, isList ? `${path}[${key}]` : path ? `${path}.${key}` : key, depth + 1);
      return { key, made, isSame: Object.is(made, inner) };
    });
    if (fields.every(({ isSame }) => isSame)) return item;
    const copy = isList
      ? fields.map(({ made }) => made)
      : Object.fromEntries(fields.map(({ key, made }) => [key, made]));
    done.set(item, copy);
    return copy;
  }
  return visit(value, root, 0) as Value;
}

export interface FoundPart extends Payload {
  part: Record<string, unknown>;
  path: string;
  /** Set if its bytes are stored. */
  id: string | undefined;
}

export function filePartsIn(value: unknown, root = ''): FoundPart[] {
  const found: FoundPart[] = [];
  const note = (part: Record<string, unknown>, payload: Payload, path: string): unknown => {
    found.push({ ...payload, part, path, id: idOfReference(payload.data) });
    return part;
  };
  mapFileParts(value, note, root);
  return found;
}
