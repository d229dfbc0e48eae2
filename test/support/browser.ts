import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, join } from 'node:path';
import { type Browser, type BrowserContextOptions, chromium, type Page } from 'playwright-core';
import { afterAll, beforeEach, onTestFinished } from 'vitest';

const NAMES = ['chromium', 'chromium-browser'];
const MISSING = `no ${NAMES.join(' or ')} is on PATH`;
const QUIET = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];

export function onPath(names: string[]) {
  return (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((dir) => names.map((name) => join(dir, name)))
    .find((path) => existsSync(path));
}

const executablePath = onPath(NAMES);

/**
 * One Chromium for the file or the `describe` that calls this. Without one, those tests are skipped, or fail if
 * BELAY_REQUIRE_BROWSER is set, as `.ci/run` sets it.
 */
export function useBrowser() {
  let browser: Promise<Browser> | undefined;
  beforeEach(({ skip, task }) => {
    if (executablePath) return;
    if (process.env.BELAY_REQUIRE_BROWSER) throw new Error(`This test needs a browser, and ${MISSING}.`);
    // The usual reporter counts skipped tests and gives no reason.
    process.stderr.write(`Skipped "${task.name}": ${MISSING}.\n`);
    skip(MISSING);
  });
  afterAll(async () => (await browser)?.close());

  return {
    /** A page with cookies of its own, closed when the test ends. */
    async newPage(options: BrowserContextOptions = {}): Promise<Page> {
      browser ??= chromium.launch({ executablePath, args: QUIET });
      const context = await (await browser).newContext(options);
      onTestFinished(() => context.close());
      // This only ends a hang.
      context.setDefaultTimeout(60_000);
      return context.newPage();
    },
  };
}

/** Fills with the page's uncaught errors, and with what its content security policy blocks. */
export function pageErrors(page: Page): string[] {
  const errors: string[] = [];
  page.on('pageerror', (error) => errors.push(error.message));
  page.on('console', (message) => {
    if (message.text().includes('Content Security Policy')) errors.push(message.text());
  });
  return errors;
}

/** What axe-core finds wrong, one line for each element. */
export async function accessibilityFaults(page: Page): Promise<string[]> {
  // Evaluated, since the content security policy would stop a script tag. Preloading would fetch the stylesheets.
  if (!(await page.evaluate("'axe' in window")))
    await page.evaluate(readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8'));
  const { violations } = await page.evaluate('axe.run({ preload: false })');
  return violations.flatMap(({ id, help, nodes }) => nodes.map(({ target }) => `${id} at ${target}: ${help}`));
}
