import type { VNode } from 'preact';
import { useStore } from '../data/store.ts';
import { Dialog } from '../parts/dialog.tsx';
import { CONFIRM_KEYS, shortcutsOn } from '../parts/keys.ts';
import type { Section } from './pages.ts';

export function Help({ sections, onClose }: { sections: Section[]; onClose: () => void }): VNode {
  const isOn = useStore(shortcutsOn);
  const groups: Record<string, [keys: string[], does: string][]> = {
    Move: [
      [['J'], 'Next review'],
      [['K'], 'Previous review'],
      [['/'], 'Search'],
      [['C'], 'Claim or release'],
      [['T'], 'Open the timeline'],
      [sections.map((_, index) => String(index + 1)), sections.map(({ name }) => name).join(', ')],
      [['?'], 'This list'],
    ],
    Decide: [
      [['A'], 'Approve, answer or retry'],
      [['E'], 'Edit or resolve'],
      [['S'], 'Send back'],
      [['R'], 'Reject'],
      [['Y', 'N'], 'Yes or no'],
      [[CONFIRM_KEYS], 'Confirm'],
      [['Esc'], 'Cancel'],
    ],
  };
  return (
    <Dialog heading="Keyboard shortcuts" onClose={onClose}>
      <p class="muted">No single key decides anything. A letter opens the decision, and you then confirm it.</p>
      <div class="shortcuts">
        {Object.entries(groups).map(([heading, rows]) => (
          <section key={heading}>
            <h3>{heading}</h3>
            <dl>
              {rows.map(([keys, does]) => (
                <div key={does}>
                  <dt>{does}</dt>
                  <dd>
                    {keys.map((key) => (
                      <kbd key={key}>{key}</kbd>
                    ))}
                  </dd>
                </div>
              ))}
            </dl>
          </section>
        ))}
      </div>
      <div class="buttons">
        <label class="check">
          <input type="checkbox" checked={isOn} onChange={() => shortcutsOn.set(!isOn)} /> Use single-key shortcuts
        </label>
        <button type="button" class="button" autofocus onClick={onClose}>
          Close
        </button>
      </div>
    </Dialog>
  );
}
