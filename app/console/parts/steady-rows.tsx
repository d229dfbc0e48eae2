import { type ComponentChildren, cloneElement, isValidElement, toChildArray, type VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Store, useStore } from '../data/store.ts';

/** A finger gives no sign before it lands. */
const CAN_HOVER = matchMedia('(hover: hover)');
const USES = ['focusin', 'pointerdown'];

const isPointedAt = new Store(false);

/** For what stands above a list, and would push it down. It keeps its value while the pointer is on the list. */
export function useSteady<T>(value: T): T {
  const kept = useRef(value);
  if (!useStore(isPointedAt)) kept.current = value;
  return kept.current;
}

/** Lets through the changes that would have moved a row. */
export function CatchUp({
  arrived,
  gone,
  onClick,
}: {
  arrived: number;
  gone: number;
  onClick: () => void;
}): VNode | null {
  if (arrived + gone === 0) return null;
  return (
    <button type="button" class={`pill ${arrived > 0 ? '' : 'quiet'}`} onClick={onClick}>
      {arrived > 0 ? `Show ${arrived} new` : 'Tidy up'}
    </button>
  );
}

type Row = VNode<{ 'data-gone'?: boolean }>;

/**
 * A live list whose rows have keys. While someone points at it or works in it, each row changes where it stands, and
 * whatever would move one waits behind a button.
 */
export function SteadyRows(props: { class: string; empty?: VNode; children: ComponentChildren }): VNode {
  const fresh = toChildArray(props.children).filter(isValidElement) as Row[];
  const frame = useRef<HTMLDivElement>(null);
  const shown = useRef<Row[]>([]);
  // A row that was just undone leaves the server's list, and its outcome has yet to be read.
  const isInUse = useRef(false);
  const [, setChanges] = useState(0);
  const renderAgain = (): void => setChanges((count) => count + 1);
  useLayoutEffect(() => {
    function onUse({ target }: Event): void {
      isInUse.current = frame.current?.contains(target as Node) ?? false;
      renderAgain();
    }
    for (const type of USES) document.addEventListener(type, onUse);
    return () => {
      isPointedAt.set(false);
      for (const type of USES) document.removeEventListener(type, onUse);
    };
  }, []);

  const isHeld = useStore(isPointedAt) || isInUse.current || !CAN_HOVER.matches;
  const latest = new Map(fresh.map((row) => [row.key, row]));
  const rows = isHeld && shown.current.length > 0 ? shown.current.map((row) => latest.get(row.key) ?? row) : fresh;
  shown.current = rows;
  const gone = rows.filter(({ key }) => !latest.has(key)).length;
  const arrived = fresh.length - (rows.length - gone);

  function catchUp(): void {
    shown.current = [];
    isInUse.current = false;
    renderAgain();
  }

  return (
    <div
      ref={frame}
      class="steady"
      onPointerEnter={() => isPointedAt.set(true)}
      onPointerLeave={() => isPointedAt.set(false)}
    >
      <div class="steady-news" role="status">
        <CatchUp arrived={arrived} gone={gone} onClick={catchUp} />
      </div>
      {rows.length === 0 && props.empty}
      {rows.length > 0 && (
        <ul class={props.class}>{rows.map((row) => cloneElement(row, { 'data-gone': !latest.has(row.key) }))}</ul>
      )}
    </div>
  );
}
