import { randomBytes } from 'node:crypto';

const DOT = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

/** A picture of one dot. Readers ignore the bytes after its end, which make each one differ. */
export function png(extraBytes = 16) {
  return Buffer.concat([Buffer.from(DOT, 'base64'), randomBytes(extraBytes)]);
}

/** Only what Belay looks at of a PDF. */
export function pdf(pages = 1) {
  return Buffer.from(
    `%PDF-1.4\n<< /Type /Pages >>\n${'<< /Type /Page >>\n'.repeat(pages)}%${randomBytes(8).toString('hex')}`,
  );
}

export function filePart(bytes: Buffer, filename?: string) {
  const mediaType = bytes[0] === 0x89 ? 'image/png' : 'application/pdf';
  return { type: 'file' as const, mediaType, data: bytes.toString('base64'), ...(filename && { filename }) };
}

/** The bytes of the files that a model was sent, in their order. */
export function filesSent({ prompt }) {
  const parts = prompt.flatMap(({ role, content }) => (role === 'user' ? content : []));
  return parts.filter(({ type }) => type === 'file').map(({ data }) => Buffer.from(data, 'base64'));
}
