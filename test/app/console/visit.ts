import type { BrowserContextOptions, Page } from 'playwright-core';
import { afterEach, expect } from 'vitest';
import { pageErrors, useBrowser } from '../../support/browser.ts';
import { useStage } from '../../support/stage.ts';
import { office } from './office.ts';

const LAPTOP = { width: 1366, height: 768 };

/** A stage and a browser. A test fails if a page throws, logs an error or breaks its content security policy. */
export function useConsole(stageOptions = {}) {
  const stage = useStage(stageOptions);
  const browser = useBrowser();
  const errors: string[][] = [];
  afterEach(() => {
    expect(errors.splice(0).flat()).toEqual([]);
  });

  let desks = 0;
  /** With an empty queue. */
  async function openOffice() {
    await stage.db.rows("UPDATE belay.reviews SET status = 'cancelled', closed_at = belay.now() WHERE status = 'open'");
    const opened = office();
    await stage.deploy(opened.config);
    const start = (text: string, ...calls: unknown[]) =>
      stage.start(opened.ticket(text, ...calls), { subject: `case-${++desks}` });
    const ask = async (text: string, ...calls: unknown[]) => stage.review(await start(text, ...calls));
    return { ...opened, start, ask };
  }

  /** Follows a link as a stranger, and signs in when asked to. */
  async function visit(
    path: string,
    {
      name = 'reviewer',
      roles = ['finance', 'support', 'operator'],
      ...options
    }: { name?: string; roles?: string[] } & BrowserContextOptions = {},
  ) {
    const page = await browser.newPage({ viewport: LAPTOP, ...options });
    const logged: string[] = [];
    errors.push(pageErrors(page), logged);
    page.on('console', (message) => {
      // The browser logs every refusal by the API, and tests bring those about on purpose.
      const isRefusal =
        message.text().startsWith('Failed to load resource') && /\/v1\/|favicon/.test(message.location().url);
      if (message.type() === 'error' && !isRefusal) logged.push(message.text());
    });
    await page.goto(stage.api.url + path);
    await page.getByLabel('Access token').fill(await stage.tokenFor(name, ...roles));
    await button(page, 'Sign in').click();
    await page.getByRole('navigation', { name: 'Sections' }).waitFor();
    return page;
  }

  return { stage, openOffice, visit };
}

export function button(page: Page, name: string) {
  return page.getByRole('button', { name, exact: true });
}

/** A decision's buttons take no key or click until they have been on the screen for a moment. */
export function ready(page: Page, name: string) {
  return page.getByRole('button', { name, exact: true, disabled: false }).waitFor();
}

/** For another reason than that it has only just appeared. */
export async function isRefused(page: Page, name: string) {
  return (await button(page, name).getAttribute('disabled')) !== null;
}

/** Coming back to a tab makes it read at once, which spares a test the pause. */
export function comeBack(page: Page) {
  return page.evaluate("document.dispatchEvent(new Event('visibilitychange'))");
}

export function sees(page: Page, text: string | RegExp) {
  return page.getByText(text).first().waitFor();
}

export function cardOf(page: Page, title: string) {
  return page.getByRole('heading', { name: title }).waitFor();
}
