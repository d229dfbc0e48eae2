import { BelayError } from '../errors/errors.ts';
import { limits } from '../limits.ts';
import { contentOf, idOfContent, isRemote, type StoredFile } from './content.ts';
import { fileIdsIn, idOfReference, mapFileParts, type Payload, REFERENCE_PREFIX } from './parts.ts';

/**
 * Whose value it is, which decides what becomes of a part that cannot be taken. In a `result`, a remote URL may be an
 * ordinary field of a record, and a `receipt` comes too late to be refused. Those parts stay, and say why in `notShown`.
 */
type Source = 'request' | 'result' | 'receipt';

/** Takes the files out of a value, and holds them until they are stored. */
export class Uploads {
  readonly #files = new Map<string, StoredFile>();

  /** The value with a reference in the place of each file's bytes. All else stays, so its schema still describes it. */
  take<Value>(value: Value, source: Source, root = ''): Value {
    // They are those of an attempt that has failed.
    this.#files.clear();
    const change = (part: Record<string, unknown>, payload: Payload, path: string): unknown => {
      if (idOfReference(payload.data) || (source !== 'request' && 'notShown' in part)) return part;
      try {
        return { ...part, [payload.field]: this.#add(payload) };
      } catch (error) {
        if (!(error instanceof BelayError)) throw error;
        const { code, message, fix } = error;
        if (source === 'receipt' || (source === 'result' && isRemote(payload))) return { ...part, notShown: message };
        const blamed = code === 'too_large' || source === 'request' ? code : 'result_invalid';
        throw new BelayError(blamed, `${path || 'The file'}: ${message}`, { fix });
      }
    };
    return mapFileParts(value, change, root);
  }

  /** Those that a value still refers to, after a schema or a policy has dropped parts of it. */
  in(value: unknown): StoredFile[] {
    return this.#files.size === 0 ? [] : fileIdsIn(value).flatMap((id) => this.#files.get(id) ?? []);
  }

  #add(payload: Payload): string {
    const content = contentOf(payload);
    const id = idOfContent(content);
    const others = [...this.#files.values()].filter((file) => file.id !== id);
    if (others.length >= limits.filesAtOnce) {
      throw new BelayError('too_large', `It is one more than the limit of ${limits.filesAtOnce} files at once.`);
    }
    if (others.reduce((sum, { bytes }) => sum + bytes.length, content.bytes.length) > limits.fileBytesAtOnce) {
      throw new BelayError('too_large', `With it, the files are over the limit of ${limits.fileBytesAtOnce} bytes.`);
    }
    this.#files.set(id, { id, ...content });
    const isUrl = payload.data instanceof URL || (typeof payload.data === 'string' && /^data:/i.test(payload.data));
    return `${isUrl ? `data:${content.mediaType};base64,` : ''}${REFERENCE_PREFIX}${id}`;
  }
}
