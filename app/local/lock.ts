import { randomInt, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatIdentity, identify, isRunning, parseIdentity } from './process-identity.ts';

export type LockAttempt = { held: true; release: () => void } | { held: false; holderPid: number };

const MAX_ATTEMPTS = 6;

/**
 * A lock between processes that lapses when its holder dies. Each contender files a claim and then looks for living
 * rivals, so two can never both win. A single lock file would not do: two processes could both find it stale.
 */
export async function tryLock(directory: string): Promise<LockAttempt> {
  for (let attempt = 1; ; attempt++) {
    const claim = fileClaim(directory);
    const release = (): void => rmSync(join(directory, claim), { force: true });
    const holderPid = findClaimant(directory, claim);
    if (holderPid === undefined) return { held: true, release };
    release();
    if (attempt === MAX_ATTEMPTS) return { held: false, holderPid };
    // The rival may have arrived at the same moment, and be stepping back too.
    await sleep(randomInt(10, 80));
  }
}

/** Says that this process uses something, until it ends. Returns the claim's name. */
export function fileClaim(directory: string): string {
  const self = identify(process.pid);
  if (!self) throw new Error('The start time of this process cannot be read.');
  mkdirSync(directory, { recursive: true });
  const claim = `${formatIdentity(self)}.${randomUUID()}`;
  writeFileSync(join(directory, claim), '');
  return claim;
}

/** The pid of a living process that has filed a claim. Those of the dead are cleared away. */
export function findClaimant(directory: string, ownClaim?: string): number | undefined {
  for (const claim of existsSync(directory) ? readdirSync(directory) : []) {
    const claimant = parseIdentity(claim);
    if (claim === ownClaim || !claimant) continue;
    if (isRunning(claimant)) return claimant.pid;
    rmSync(join(directory, claim), { force: true });
  }
  return undefined;
}
