import { ArrowRight } from 'lucide-preact';
import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Decision, DecisionName, Review } from '../../../src/api/resources.ts';
import { asProblem, newKey, type Problem, pathOf, post } from '../data/api.ts';
import { nameFor, useMe } from '../data/identity.ts';
import { shortcutsPaused, useKeys } from '../parts/keys.ts';
import { useSeen } from '../parts/use-seen.ts';
import { choicesOf, obstacleTo } from './choices.ts';
import { causeOf } from './closed.ts';
import { DecisionForm } from './decision-form.tsx';
import { type Onward, Outcome } from './outcome.tsx';

interface Props extends Onward {
  review: Review;
  onChange: (review: Review) => void;
  onStale: () => void;
}

/** Every decision takes two steps, and the first waits until the card has been seen, so that no stray key or click makes one. */
export function Decide({ review, onChange, onStale, ...onward }: Props): VNode {
  const me = useMe();
  const [chosen, setChosen] = useState<DecisionName>();
  const [isSending, setSending] = useState(false);
  const [problem, setProblem] = useState<Problem>();
  const bar = useRef<HTMLElement>(null);
  const keys = useRef(new Map<string, string>());
  // As of the choice. A message that appears a moment before the second click has not been read.
  const seen = useRef<number | undefined>(undefined);
  const isOpen = review.status === 'open';
  const isSeen = useSeen();
  const choices = choicesOf(review);
  const obstacles = choices.map(({ decision }) => obstacleTo(decision, review, me));

  function choose(decision: DecisionName | undefined): void {
    seen.current = review.context?.messages;
    setChosen(decision);
    setProblem(undefined);
  }
  // The form takes the focus with it when it closes, so the button that opened it gets it back.
  const opener = useRef<DecisionName | undefined>(undefined);
  useLayoutEffect(() => {
    if (opener.current) bar.current?.querySelector<HTMLElement>(`[value=${opener.current}]`)?.focus();
    opener.current = chosen;
  }, [chosen]);
  const possible = isOpen && isSeen ? choices.filter((_, index) => !obstacles[index]) : [];
  useKeys(Object.fromEntries(possible.map(({ key, decision }) => [key, () => choose(decision)])));
  const hasSent = keys.current.size > 0;
  // The reviewer may be about to press a button that has just gone, and to type on.
  const wasOpen = useRef(isOpen);
  useLayoutEffect(() => {
    if (wasOpen.current && !isOpen && !hasSent && !chosen) shortcutsPaused.set(true);
  }, [isOpen]);

  async function send(given: Decision): Promise<void> {
    const decision = { ...given, messagesSeen: seen.current ?? review.context?.messages };
    // The same decision again has the same key, so that a retry after a lost answer is not taken for a second decision.
    const body = JSON.stringify(decision);
    if (!keys.current.has(body)) keys.current.set(body, newKey());
    setSending(true);
    setProblem(undefined);
    try {
      onChange(await post<Review>(`${pathOf('reviews', review.id)}/decision`, decision, keys.current.get(body)));
      setChosen(undefined);
    } catch (error) {
      setProblem(asProblem(error));
      if (asProblem(error).code === 'message_unread') seen.current = undefined;
      onStale();
    } finally {
      setSending(false);
    }
  }

  const choice = choices.find(({ decision }) => decision === chosen);
  const isMine = hasSent && review.decisions.some(({ by, decision }) => by === me.name && decision === chosen);
  if (!isOpen && (!choice || isMine)) return <Outcome review={review} takesFocus={hasSent} {...onward} />;
  // A form stays until the reviewer leaves it, whatever becomes of its review, so that their typing stays in it.
  if (choice) {
    return (
      <DecisionForm
        key={chosen}
        {...{ review, choice, problem, isSending }}
        obstacle={
          isOpen ? obstacleTo(choice.decision, review, me) : `${causeOf(review)} Your decision was not recorded.`
        }
        onSend={(decision) => void send(decision)}
        onCancel={() => choose(undefined)}
      />
    );
  }
  const obstacle = obstacles.find(Boolean);
  const approvers = review.decisions.map(({ by, reason }) => `${nameFor(me, by)}${reason ? ` (“${reason}”)` : ''}`);
  return (
    <footer ref={bar} class="decide">
      <div class="buttons">
        {choices.map(({ decision, name, key, look = '' }, index) => (
          <button
            key={decision}
            type="button"
            class={`button large ${look}`}
            disabled={obstacles[index] !== undefined}
            aria-disabled={!isSeen}
            value={decision}
            aria-keyshortcuts={key}
            onClick={() => isSeen && choose(decision)}
          >
            {name} <kbd aria-hidden="true">{key?.toUpperCase()}</kbd>
          </button>
        ))}
      </div>
      <p role="status">
        {approvers.length > 0 && (
          <strong>
            {approvers.length} of {review.approvals} approvals: <bdi>{approvers.join(', ')}</bdi>.{' '}
          </strong>
        )}
        {obstacle}
      </p>
      {obstacle && onward.hasNext && (
        <button type="button" class="button large" onClick={onward.onNext}>
          Next review <ArrowRight />
        </button>
      )}
    </footer>
  );
}
