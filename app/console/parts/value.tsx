import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { count } from '../text/time.ts';
import { fieldLabel, isRecord, isStoredFile, scalar, summary } from '../text/values.ts';
import { Files } from './files.tsx';

// A value can be 8 MiB, which would freeze the page. What is over these opens on request.
const CHARS_SHOWN = 700;
const ITEMS_SHOWN = 25;

/** Any JSON value, as labelled fields. `name` is that of the field that holds it. */
export function Value({ value, name }: { value: unknown; name?: string }): VNode {
  const [isWhole, setWhole] = useState(false);
  const more = (hidden: number, noun: string): VNode | false =>
    !isWhole &&
    hidden > 0 && (
      <button type="button" class="link" onClick={() => setWhole(true)}>
        Show {count(hidden, `more ${noun}`)}
      </button>
    );

  if (isStoredFile(value)) return <Files of={value} />;
  const parts = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  const shown = isWhole ? parts : parts.slice(0, ITEMS_SHOWN);
  if (parts.length === 0) {
    const text = scalar(value, name);
    return (
      <>
        <bdi class="text">{isWhole ? text : text.slice(0, CHARS_SHOWN)}</bdi>{' '}
        {more(text.length - CHARS_SHOWN, 'character')}
      </>
    );
  }
  if (isRecord(value)) {
    return (
      <>
        <dl class="fields">
          {shown.map(([key, field]) => (
            <div key={key} class={isNested(field) ? 'nested' : undefined}>
              <dt title={key}>{fieldLabel(key, field)}</dt>
              <dd>
                <Value value={field} name={key} />
              </dd>
            </div>
          ))}
        </dl>
        {more(parts.length - ITEMS_SHOWN, 'field')}
      </>
    );
  }
  return (
    <>
      <ul class={isNested(value) ? 'items' : 'chips'}>
        {shown.map(([index, item]) => (
          <li key={index}>
            <Value value={item} name={name} />
          </li>
        ))}
      </ul>
      {more(parts.length - ITEMS_SHOWN, 'item')}
    </>
  );
}

function isNested(value: unknown): boolean {
  if (Array.isArray(value)) return value.some((item) => typeof item === 'object' || summary(item).length > 40);
  return isRecord(value) && Object.keys(value).length > 0;
}
