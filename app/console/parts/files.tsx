import { FileText } from 'lucide-preact';
import { createContext, type VNode } from 'preact';
import { useContext, useState } from 'preact/hooks';
import { type FoundPart, filePartsIn } from '../../../src/files/parts.ts';
import { pathOf } from '../data/api.ts';
import { fileName } from '../text/values.ts';

/** The id of the run whose values are being shown. */
export const FilesOfRun = createContext('');

/** The stored files that a value holds, at any depth. Each is shown once. */
export function Files({ of }: { of: unknown }): VNode | null {
  const files = new Map(filePartsIn(of).flatMap((found) => (found.id ? [[found.id, found] as const] : [])));
  if (files.size === 0) return null;
  return (
    <div class="files">
      {Array.from(files, ([id, found]) => (
        <FileLink key={id} found={found} />
      ))}
    </div>
  );
}

function FileLink({ found }: { found: FoundPart }): VNode {
  const address = `/v1${pathOf('runs', useContext(FilesOfRun))}/files/${found.id}`;
  const [isPicture, setPicture] = useState(found.mediaType !== 'application/pdf');
  return (
    <a href={address} target="_blank" rel="noreferrer">
      {isPicture ? <img src={address} alt="" loading="lazy" onError={() => setPicture(false)} /> : <FileText />}
      <bdi>{fileName(found.part)}</bdi>
    </a>
  );
}
