import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Deed, Forecast } from '../../../src/api/forecast.ts';
import { asProblem, get, pathOf, withQuery } from '../data/api.ts';
import { useLoad } from '../data/use-load.ts';
import { Badge } from '../parts/badge.tsx';
import { Dialog, DialogButtons } from '../parts/dialog.tsx';
import { Notice, Pending } from '../parts/states.tsx';
import { fateStatus, refusalOf, sentencesOf, warningOf } from '../text/forecast.ts';
import { plainMessage, plainTitle } from '../text/values.ts';

interface Props {
  runId: string;
  deed: Deed;
  /** For an undo of one write. */
  actionId?: string;
  heading: string;
  /** The buttons. */
  confirm: string;
  decline: string;
  send: () => Promise<unknown>;
  onClose: () => void;
  children?: ComponentChildren;
}

/** Only a change to what will follow counts. */
function gistOf({ prospect, writes, closesReviews, error }: Forecast): string {
  return JSON.stringify([prospect, closesReviews, error?.code, writes.map(({ action, fate }) => [action.id, fate])]);
}

/** Says what will follow, and sends nothing if that has changed by the time of the click. */
export function ForecastDialog(props: Props): VNode {
  const { runId, deed, actionId, send, onClose } = props;
  const path = withQuery(`${pathOf('runs', runId)}/forecast`, { of: deed, action: actionId });
  // It must not change unnoticed while the person reaches for the button.
  const loaded = useLoad<Forecast>(path, async (_, shown) => shown ?? get(path));
  const forecast = loaded.data;
  const [problem, setProblem] = useState<string>();
  const [isSending, setSending] = useState(false);

  async function confirm(shown: Forecast): Promise<void> {
    setSending(true);
    setProblem(undefined);
    try {
      const latest = await get<Forecast>(path);
      loaded.set(latest);
      if (gistOf(latest) === gistOf(shown)) {
        await send();
        onClose();
      } else if (!latest.error) setProblem('The run has moved on, so nothing was done. Read this again.');
    } catch (error) {
      setProblem(refusalOf(asProblem(error)));
    } finally {
      setSending(false);
    }
  }

  return (
    <Dialog heading={props.heading} onClose={onClose}>
      {props.children}
      {forecast ? <WhatFollows {...{ forecast, deed, actionId }} /> : <Pending of={loaded} noun="outcome" />}
      {problem && <Notice tone="bad">{problem}</Notice>}
      <DialogButtons
        decline={props.decline}
        confirm={props.confirm}
        isDanger={deed !== 'retry'}
        isReady={forecast !== undefined && !forecast.error && !isSending}
        about={forecast && deed + gistOf(forecast)}
        onConfirm={() => forecast && void confirm(forecast)}
        onClose={onClose}
      />
    </Dialog>
  );
}

function WhatFollows({ forecast, deed, actionId }: { forecast: Forecast } & Pick<Props, 'deed' | 'actionId'>): VNode {
  const { writes, error } = forecast;
  if (error) {
    return (
      <Notice tone="bad">
        {plainMessage(refusalOf(error))} {error.fix}
      </Notice>
    );
  }
  const warning = warningOf(forecast);
  return (
    <section class="forecast" aria-label="What will follow">
      {warning && <Notice tone="warn">{warning}</Notice>}
      {writes.some(({ action }) => action.id !== actionId) && (
        <ul class="actions">
          {writes.map(({ action, fate, error: why }) => (
            <li key={action.id}>
              <div>
                <bdi>{plainTitle(action)}</bdi>
                {why && <p class="caption">{reasonOf(why, action.status)}</p>}
              </div>
              <Badge status={fateStatus(fate)} />
            </li>
          ))}
        </ul>
      )}
      <p class="muted">{sentencesOf(deed, forecast).join(' ')}</p>
    </section>
  );
}

/** The server's own words repeat the title. */
function reasonOf(error: NonNullable<Forecast['error']>, status: string): string {
  if (status === 'undo_failed') return `An undo has failed. ${plainMessage(error.message)}`;
  if (error.code !== 'not_undoable') return refusalOf(error);
  return status === 'applied' ? 'It cannot be undone.' : 'It cannot be undone until its outcome is known.';
}
