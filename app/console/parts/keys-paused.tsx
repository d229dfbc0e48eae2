import type { VNode } from 'preact';
import { useStore } from '../data/store.ts';
import { shortcutsOn, shortcutsPaused } from './keys.ts';

export function KeysPaused(): VNode {
  const [isOn, isPaused] = [useStore(shortcutsOn), useStore(shortcutsPaused)];
  return (
    <div class="keys-paused" role="status">
      {isOn && isPaused && (
        <p>
          Shortcuts are paused, in case you are typing. <kbd>Esc</kbd> resumes them.
        </p>
      )}
    </div>
  );
}
