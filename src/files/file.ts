// What users' code has of files: a schema, and a way to their bytes.
import { z } from 'zod';
import type { CallContext } from '../define/context.ts';
import { BelayError } from '../errors/errors.ts';
import { internalsOf } from '../memory/internals.ts';
import { contentOf, type FileContent } from './content.ts';
import { type FileData, type FilePart, idOfReference, isFileData, payloadOf } from './parts.ts';
import { readFiles } from './statements.ts';

const data = z.custom<FileData>(isFileData, 'Expected base64, a data URL or bytes').meta({ type: 'string' });

const filePart = z
  .object({
    type: z.enum(['file', 'image']),
    mediaType: z.string().optional(),
    filename: z.string().optional(),
    data: data.optional(),
    url: data.optional(),
    image: data.optional(),
  })
  .refine(payloadOf, 'Expected a file, such as { type: "file", mediaType, data }')
  .describe('A file. Copy it exactly as you were shown it.');

/** The schema of an image or a PDF, in any of the AI SDK's forms. */
export function file(): z.ZodType<FilePart, FilePart> {
  return filePart;
}

/**
 * Reads a file's bytes. `context` is that of a tool, an action or a function step.
 * Throws `not_found` for a reference that is not to one of this run's files.
 */
export async function openFile(part: FilePart, context: CallContext): Promise<FileContent> {
  const payload = payloadOf(part);
  if (!payload) throw new BelayError('invalid_input', 'openFile was given something other than a file.');
  const id = idOfReference(payload.data);
  // As when a test calls `execute` itself.
  if (!id) return contentOf(payload);
  const internals = internalsOf(context);
  if (!internals) {
    throw new BelayError('invalid_definition', 'openFile needs the context of a tool, an action or a function step.');
  }
  const [found] = await readFiles(internals.db, internals.fileOwners, [id]);
  if (!found) throw new BelayError('not_found', `This run has no file ${id}.`);
  return { mediaType: found.mediaType, bytes: found.bytes };
}
