import { useLayoutEffect, useRef } from 'preact/hooks';
import { Store } from '../data/store.ts';

const SETTING = 'belay.shortcuts';

/** Speech input types letters, so they can be turned off. */
export const shortcutsOn = new Store(localStorage.getItem(SETTING) !== 'off');
shortcutsOn.subscribe((isOn) => localStorage.setItem(SETTING, isOn ? 'on' : 'off'));

export const CONFIRM_KEYS = /Mac|iPhone|iPad/.test(navigator.userAgent) ? '⌘ Enter' : 'Ctrl Enter';

/**
 * Someone who types a reason looks at their hands, and may not notice that no form has opened. So a letter that does
 * nothing pauses the shortcuts, until a key or a click that is no part of typing.
 */
export const shortcutsPaused = new Store(false);

type Handlers = Record<string, () => void>;
const bound = new Set<{ current: Handlers }>();

document.addEventListener('pointerdown', ({ target }) => {
  // An outcome takes the place of a review's buttons, so this click may have been meant for one of them.
  if (!(target as Element).closest('.outcome')) shortcutsPaused.set(false);
});

document.addEventListener('keydown', (event) => {
  const { key } = event;
  if (key === 'Escape' || key === 'Tab') shortcutsPaused.set(false);
  if (!shortcutsOn.value || event.ctrlKey || event.metaKey || event.altKey) return;
  if ((event.target as Element).matches('input, textarea, select')) return;
  if (document.querySelector('dialog[open], .decision-form')) return;
  if (shortcutsPaused.value) {
    // These would press the button that has the focus.
    if (key === ' ' || key === 'Enter') event.preventDefault();
    return;
  }
  const takers = [...bound].filter(({ current }) => Object.hasOwn(current, key));
  if (takers.length > 0) event.preventDefault();
  else if (/^\S$/u.test(key)) shortcutsPaused.set(true);
  for (const { current } of takers) current[key]?.();
});

/** Single keys. They are ignored while someone types, and while a dialog or a decision's form is open. */
export function useKeys(handlers: Handlers): void {
  const latest = useRef(handlers);
  latest.current = handlers;
  useLayoutEffect(() => {
    bound.add(latest);
    return () => void bound.delete(latest);
  }, []);
}
